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

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.apt import Apt


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "path", "required": True},
            "components": {"type": "list", "elements": "str", "required": True},
        },
        supports_check_mode=True,
    )
    try:
        changed = Apt().enable_components(module.params["components"], Path(module.params["path"]), module.check_mode)
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
