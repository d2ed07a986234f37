#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: package_repositories
short_description: Internal step to add signed apt or dnf repositories
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Each gets a file and a key of its own, and no other file is edited.
  - apt fails when two entries give one repository different keys, so one that the node already has is not repeated.
  - Check mode fetches the keys too, and so shows whether the node reaches them.
options:
  planned:
    description: The repositories of a plan, whose addresses the action plugin takes from the variables that they name.
    type: list
    elements: dict
    required: true
  resolved:
    description: Set by the action plugin. Not for playbooks.
    type: list
    elements: dict
  proxies:
    description: Set by the action plugin, from C(gpu_proxy) and C(gpu_no_proxy). Not for playbooks.
    type: dict
  probe:
    description: Only fetch the keys.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.package_repositories yourself. This playbook adds a repository as it does.
- name: Install one version of the toolkit, as the default runtime
  hosts: gpu_nodes
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_container_toolkit
      vars:
        nvidia_container_toolkit_version: 1.19.1
        nvidia_container_toolkit_default_runtime: true
"""

import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.urls import open_url

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.manager import Address
from ..module_utils._packages.managers import require_manager
from ..module_utils._packages.repositories import fetch_keys, write_repositories


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "planned": {"type": "list", "elements": "dict", "required": True},
            "resolved": {"type": "list", "elements": "dict"},
            "proxies": {"type": "dict"},
            "probe": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    os.environ.update(module.params["proxies"] or {})
    try:
        manager = require_manager()
        keys = fetch_keys(manager, [Address(**fields) for fields in module.params["resolved"]], open_url)
        paths = [] if module.params["probe"] else write_repositories(manager, keys, module.check_mode)
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(paths), paths=paths)


if __name__ == "__main__":
    main()
