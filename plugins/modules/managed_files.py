#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: managed_files
short_description: Write, link and remove several of the collection's files in one call
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - The plan knows the files that differ. One call for all of them saves a round trip to the node for each.
  - Files are replaced atomically. New ones have mode 0644, and missing folders are made.
options:
  files:
    description: The text of each file, by path.
    type: dict
    default: {}
  links:
    description: The target of each symbolic link, by path.
    type: dict
    default: {}
  absent:
    description: Files and folders to remove.
    type: list
    elements: path
    default: []
"""

EXAMPLES = r"""
- name: Load a module at boot
  gpufleet.cluster.managed_files:
    files:
      /etc/modules-load.d/nvidia-uvm.conf: "nvidia-uvm\n"
"""

import os
import shutil

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._base.files import read_file, replace_file


def change(files: dict[str, str], links: dict[str, str], absent: list[str]) -> None:
    for path in (*absent, *links):
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.unlink(path)
    for path, text in files.items():
        replace_file(path, text)
    for path, target in links.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "files": {"type": "dict", "default": {}},
            "links": {"type": "dict", "default": {}},
            "absent": {"type": "list", "elements": "path", "default": []},
        },
        supports_check_mode=True,
    )
    files = {path: text for path, text in module.params["files"].items() if read_file(path) != text}
    links = {
        path: to for path, to in module.params["links"].items() if not os.path.islink(path) or os.readlink(path) != to
    }
    absent = [path for path in module.params["absent"] if os.path.lexists(path)]
    diff = [
        {"before_header": path, "after_header": path, "before": read_file(path) or "", "after": text}
        for path, text in files.items()
        if module._diff and not path.endswith(".py")  # the boot program would bury the rest
    ]
    try:
        if not module.check_mode:
            change(files, links, absent)
    except (GpuError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(files or links or absent), paths=[*files, *links, *absent], diff=diff)


if __name__ == "__main__":
    main()
