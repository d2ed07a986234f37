#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: package_removal
short_description: Remove the packages that the collection installed
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Fails, having changed nothing, if a package that the collection did not install would go with them.
  - Keeps the toolkit, with a warning, while containers that its runtime started still run.
  - Waits for the package lock, and keeps needrestart from restarting services.
options:
  parts:
    description: Whose packages to remove.
    type: list
    elements: str
    choices: [driver, toolkit, rdma]
    default: [driver, toolkit, rdma]
notes:
  - To remove the driver, run the playbook C(gpufleet.cluster.uninstall) with C(gpu_uninstall_packages=true).
"""

EXAMPLES = r"""
- name: See whether the toolkit can be removed
  gpufleet.cluster.package_removal:
    parts: [toolkit]
  check_mode: true
"""

RETURN = r"""
packages:
  description: The packages that were removed.
  returned: success
  type: list
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.managers import find_manager
from ..module_utils._packages.transactions import remove
from ..module_utils._runtime import started_containers

SECONDS_FOR_PODS_TO_STOP = 40


def main() -> None:
    parts = ["driver", "toolkit", "rdma"]
    module = AnsibleModule(
        argument_spec={"parts": {"type": "list", "elements": "str", "choices": parts, "default": parts}},
        supports_check_mode=True,
    )
    asked = module.params["parts"]
    if "toolkit" in asked and not module.check_mode and started_containers.outlast(SECONDS_FOR_PODS_TO_STOP):
        asked.remove("toolkit")
        module.warn("The toolkit stays, as running containers need it. Reboot the node, and then remove it again.")
    try:
        manager = find_manager()
        packages = remove(manager, asked, module.check_mode) if manager else []
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(packages), packages=packages)


if __name__ == "__main__":
    main()
