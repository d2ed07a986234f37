#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: apt_components
short_description: Enable components of Debian's or Ubuntu's own archive
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Adds what the node lacks, through the node's own mirror, in one file of its own. No other is edited.
options:
  path:
    description: The deb822 file to keep.
    type: path
    required: true
  components:
    description: The components.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Enable Debian's non-free packages
  gpufleet.cluster.apt_components:
    path: /etc/apt/sources.list.d/non-free.sources
    components: [contrib, non-free, non-free-firmware]
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.files import read_file, replace_file
from ..module_utils._base.system_facts import read_os_release
from ..module_utils._packages.apt_sources import missing_components, read_sources, render


def own_archives(module: AnsibleModule) -> set[str]:
    """Only an archive's index says whose it is, and a fresh image may have none yet."""
    listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Origin: {read_os_release()['ID'].title()}"]
    if not module.run_command(listing, check_rc=True)[1].split() and not module.check_mode:
        module.run_command(["apt-get", "update"], check_rc=True)
    return {uri.rstrip("/") for uri in module.run_command(listing, check_rc=True)[1].split()}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "path", "required": True},
            "components": {"type": "list", "elements": "str", "required": True},
        },
        supports_check_mode=True,
    )
    path = module.params["path"]
    sources = read_sources(Path("/etc/apt"), skip=Path(path))
    text = render(missing_components(sources, own_archives(module), module.params["components"])) or None
    changed = text != read_file(path)
    if changed and not module.check_mode:
        replace_file(path, text)
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
