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
    description: Packages of any version. Under apt, each must exist.
    type: list
    elements: str
    default: []
  pin:
    description: Also find the package with which NVIDIA's apt repository pins that driver.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Resolve a driver with its Fabric Manager
  gpufleet.cluster.package_versions:
    versioned: [nvidia-utils-580-server, nvidia-fabricmanager-580]
    version: "580"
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
from ..module_utils._packages.installed import PIN, package_manager, read_installed, upstream_version
from ..module_utils._packages.versions import Offered, common_version, parse_pairs, parse_policy


def offered(module: AnsibleModule, names: list[str]) -> Offered:
    if package_manager() == "apt":
        listing = ["apt-cache", "-o", "APT::Cmd::Pattern-Only=true", "policy", *names]
        return parse_policy(module.run_command(listing, check_rc=True, environ_update={"LC_ALL": "C"})[1])
    query = ["dnf", "-qy", "--disableplugin=versionlock", "repoquery", "--qf", "%{name}\t%{version}-%{release}\n"]
    installed = "".join(f"{name}\t{each['version']}\n" for name, each in read_installed().items())
    return parse_pairs(installed + module.run_command([*query, *names], check_rc=True)[1])


def resolve(
    module: AnsibleModule, versioned: list[str], version: str, others: list[str], pin: bool
) -> dict[str, object]:
    is_apt = package_manager() == "apt"
    found = offered(module, versioned + others * is_apt)
    versions = common_version(found, versioned, version)
    if missing := [name for name in others if is_apt and not found.get(name)]:
        raise GpuError(
            f"The node's repositories lack {', '.join(missing)}. If that is for the running kernel, which may have "
            "left the archive, upgrade the kernel and reboot. Otherwise add it to the mirror."
        )
    exact = upstream_version(versions[versioned[0]])
    pins = [PIN + exact, PIN + exact.split(".")[0]] * pin
    offered_pins = offered(module, pins) if pins else {}
    return {
        "packages": [f"{name}{'=' if is_apt else '-'}{full}" for name, full in versions.items()] + others,
        "pin": [name for name in pins if offered_pins.get(name)][:1],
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
        module.exit_json(changed=False, **resolve(module, **module.params))
    except GpuError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
