#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: package_versions
short_description: Find the newest version that a set of packages all have
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Fabric Manager starts only beside its own version of the driver, so both are resolved before either is installed.
  - Fails, naming what the repositories do have, if there is none. Changes nothing.
options:
  versioned:
    description: The packages that must have one version.
    type: list
    elements: str
    required: true
  version:
    description: That version, or its first parts.
    type: str
    required: true
  others:
    description: Packages of any version. Each must exist.
    type: list
    elements: str
    default: []
  pin:
    description: Also find the package with which NVIDIA's apt repository pins that driver.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Find one version for Debian's driver and its tools
  gpufleet.cluster.package_versions:
    versioned: [nvidia-kernel-dkms, nvidia-smi]
    version: "535"
"""

RETURN = r"""
packages:
  description: All the packages, as the apt or the dnf module takes them.
  returned: success
  type: list
pin:
  description: With O(pin), the pinning package.
  returned: success
  type: list
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.installed import PIN
from ..module_utils._packages.managers import require_manager
from ..module_utils._packages.versions import common_versions, upstream_version


def resolve(versioned: list[str], version: str, others: list[str], pin: bool) -> dict[str, list[str]]:
    manager = require_manager()
    versions = common_versions(manager.offered(versioned), versioned, version)[0]
    if missing := [name for name in others if not manager.has_package(name)]:
        raise GpuError(f"The node's repositories lack {', '.join(missing)}. Add them to the mirror.")
    exact = upstream_version(versions[versioned[0]])
    pins = [PIN + exact, PIN + exact.split(".")[0]] if pin else []
    return {
        "packages": [*manager.name_versions(versions), *others],
        "pin": [name for name in pins if manager.has_package(name)][:1],
    }


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "versioned": {"type": "list", "elements": "str", "required": True},
            "version": {"type": "str", "required": True},
            "others": {"type": "list", "elements": "str", "default": []},
            "pin": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    try:
        module.exit_json(changed=False, **resolve(**module.params))
    except GpuError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
