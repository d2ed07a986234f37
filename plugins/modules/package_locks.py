#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: package_locks
short_description: Wait until no other program is changing packages
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Waits for the locks of apt and dpkg, or of dnf and rpm, and takes none of them. Check mode does not wait.
options:
  timeout:
    description: The seconds after which it fails, naming the program that has the lock.
    type: int
    default: 900
notes:
  - The playbook C(gpufleet.cluster.site) waits by itself before it drains a node.
"""

EXAMPLES = r"""
- name: Let unattended-upgrades finish
  gpufleet.cluster.package_locks:
    timeout: 600
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.manager import LOCK_SECONDS
from ..module_utils._packages.managers import find_manager


def main() -> None:
    module = AnsibleModule(
        argument_spec={"timeout": {"type": "int", "default": LOCK_SECONDS}}, supports_check_mode=True
    )
    manager = find_manager()
    try:
        if manager and not module.check_mode:
            manager.wait_for_locks(module.params["timeout"])
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False)


if __name__ == "__main__":
    main()
