#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: package_upgrade
short_description: Internal step to upgrade a node's packages and kernel around its driver
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - The driver, the container toolkit and Kubernetes keep their versions, whether or not they are held.
  - A new kernel that gets no module of the driver is removed again. In check mode every state is V(previewed).
options:
  state:
    description:
      - V(previewed) says what would be upgraded.
      - V(prepared) installs only a new kernel, and proves that it has the driver's module.
      - V(upgraded) does that too, and then upgrades all else.
    type: str
    choices: [previewed, prepared, upgraded]
    required: true
  job:
    description: Set by the action plugin, from the host's survey. Not for playbooks.
    type: dict
  proxies:
    description: Set by the action plugin, from C(gpu_proxy) and C(gpu_no_proxy). Not for playbooks.
    type: dict
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.package_upgrade yourself. This playbook runs it, with gpu_maintenance=patch.
- name: Maintain the GPU nodes
  ansible.builtin.import_playbook: gpufleet.cluster.maintain
"""

RETURN = r"""
upgrade:
  description: The C(packages) that would be upgraded, the new C(kernel), and any C(obstacle) to giving it a module.
  returned: for a preview
  type: dict
"""

import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.urls import open_url

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.managers import require_manager
from ..module_utils._packages.repositories import renewed_keys
from ..module_utils._packages.upgrade import Upgrader


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["previewed", "prepared", "upgraded"], "required": True},
            "job": {"type": "dict"},
            "proxies": {"type": "dict"},
        },
        supports_check_mode=True,
    )
    os.environ.update(module.params["proxies"] or {})
    state = module.params["state"]
    try:
        manager = require_manager()
        upgrader = Upgrader(manager, module.params["job"], renewed_keys(manager, open_url))
        if module.check_mode or state == "previewed":
            module.exit_json(changed=False, upgrade=upgrader.preview())
        module.exit_json(changed=upgrader.prepare_kernel() if state == "prepared" else upgrader.upgrade())
    except GpuError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
