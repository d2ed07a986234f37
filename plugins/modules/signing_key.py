#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: signing_key
short_description: Internal step to give DKMS a signing key, or to stage a key's enrolment for Secure Boot
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - An enrolment takes effect only when somebody confirms it at the machine's console, during its next boot.
options:
  state:
    description:
      - V(installed) has DKMS sign with the site's key.
      - V(staged) asks the firmware to enrol the site's certificate, or else DKMS's own, and then fails the host.
    type: str
    choices: [installed, staged]
    required: true
  key:
    description: Set by the action plugin, from C(nvidia_driver_signing_key). Not for playbooks.
    type: str
  certificate:
    description: Set by the action plugin, from C(nvidia_driver_signing_certificate). Not for playbooks.
    type: str
  proxies:
    description: Set by the action plugin, from C(gpu_proxy) and C(gpu_no_proxy). Not for playbooks.
    type: dict
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.signing_key yourself. This playbook runs it where Secure Boot is on.
- name: Provision the GPU nodes
  ansible.builtin.import_playbook: gpufleet.cluster.site
"""

import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.enrolment import install_key, stage
from ..module_utils._packages.managers import require_manager


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["installed", "staged"], "required": True},
            "key": {"type": "str", "no_log": True},
            "certificate": {"type": "str"},
            "proxies": {"type": "dict"},
        },
        supports_check_mode=True,
    )
    os.environ.update(module.params["proxies"] or {})
    if module.check_mode:
        module.exit_json(changed=True)  # the plan calls it only where it has work
    try:
        if module.params["state"] == "staged":
            module.exit_json(changed=stage(require_manager(), module.params["certificate"]))
        install_key(module.params["key"], module.params["certificate"])
    except (GpuError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
