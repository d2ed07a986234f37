#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: package_holds
short_description: Hold a family of packages against upgrades
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Uses apt-mark or dnf versionlock.
  - Records the holds that it adds, so that releasing them leaves anyone else's in place.
options:
  part:
    description: Whose packages to hold.
    type: str
    choices: [driver, toolkit, kubernetes]
    required: true
  state:
    description: V(released) takes away the recorded holds.
    type: str
    choices: [held, released]
    default: held
"""

EXAMPLES = r"""
- name: Hold the toolkit
  gpufleet.cluster.package_holds:
    part: toolkit
"""

RETURN = r"""
packages:
  description: The packages whose hold changed.
  returned: success
  type: list
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.holds import hold, release
from ..module_utils._packages.managers import require_manager


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "part": {"type": "str", "choices": ["driver", "toolkit", "kubernetes"], "required": True},
            "state": {"type": "str", "choices": ["held", "released"], "default": "held"},
        },
        supports_check_mode=True,
    )
    change = hold if module.params["state"] == "held" else release
    try:
        packages = change(require_manager(), module.params["part"], module.check_mode)
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(packages), packages=packages)


if __name__ == "__main__":
    main()
