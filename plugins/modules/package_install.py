#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: package_install
short_description: Internal step to install and hold the packages of a plan
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Adds the plan's repositories, has apt or dnf simulate the installation, carries it out and holds the result.
  - Refuses a transaction that would bring in a kernel, or remove a package that is not the part's own.
  - Waits for the package lock, keeps needrestart from restarting services, and puts the holds back after a failure.
  - Proves that a driver's module is there for the kernels that will load it, and else puts the old driver back.
  - Check mode simulates with scratch copies of the node's sources, and so shows whether the installation would work.
options:
  part:
    description: Whose packages these are.
    type: str
    choices: [driver, toolkit, rdma, kubernetes]
    required: true
  job:
    description: The packages and repositories, as a plan gives them. Without it, installed packages are only held.
    type: dict
  resolved:
    description: Set by the action plugin, from the variables that the repositories name. Not for playbooks.
    type: list
    elements: dict
  proxies:
    description: Set by the action plugin, from C(gpu_proxy) and C(gpu_no_proxy). Not for playbooks.
    type: dict
  probe:
    description: Set by the plan, to simulate only. Not for playbooks.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.package_install yourself. This playbook runs it.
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
from ..module_utils._packages.driver_change import change_driver
from ..module_utils._packages.holds import hold
from ..module_utils._packages.manager import Address
from ..module_utils._packages.managers import require_manager
from ..module_utils._packages.repositories import fetch_keys
from ..module_utils._packages.transactions import install, rehearse


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "part": {"type": "str", "choices": ["driver", "toolkit", "rdma", "kubernetes"], "required": True},
            "job": {"type": "dict"},
            "resolved": {"type": "list", "elements": "dict"},
            "proxies": {"type": "dict"},
            "probe": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    os.environ.update(module.params["proxies"] or {})
    part, job = module.params["part"], module.params["job"]
    try:
        manager = require_manager()
        if job is None:
            module.exit_json(changed=bool(hold(manager, part, module.check_mode)), notes=[])
        keys = fetch_keys(manager, [Address(**fields) for fields in module.params["resolved"]], open_url)
        if module.check_mode or module.params["probe"]:
            resolution = rehearse(manager, part, job, keys)
            versions = resolution.request.exact
            module.exit_json(changed=bool(resolution.outcome.added), notes=resolution.warnings, versions=versions)
        has_changed = change_driver(manager, job, keys) if part == "driver" else install(manager, part, job, keys)
        module.exit_json(changed=has_changed, notes=[])
    except GpuError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
