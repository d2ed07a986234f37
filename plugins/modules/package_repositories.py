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
# Do not call gpufleet.cluster.package_repositories yourself. This playbook runs it.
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

import http.client
import os
import re
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.urls import open_url

from ..module_utils._base.files import read_file, replace_file
from ..module_utils._packages.installed import package_manager
from ..module_utils._packages.repositories import definition, paths_of

MAX_KEY_BYTES = 1 << 20


def fetch_key(module: AnsibleModule, url: str, variable: str) -> str:
    try:
        key = open_url(url, timeout=20).read(MAX_KEY_BYTES).decode(errors="replace")
        problem = "" if "BEGIN PGP PUBLIC KEY" in key else "it is not an ASCII-armoured key"
    except (OSError, ValueError, http.client.HTTPException) as error:
        problem = str(error)
    if problem:
        module.fail_json(
            msg=f"The node cannot get a signing key from {re.sub('//[^/]*@', '//', url)}: {problem}. "
            f"Point {variable} at a mirror that it reaches, or set gpu_proxy."
        )
    return str(key)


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
    manager = str(package_manager())
    files: dict[str, Any] = {}
    for planned, repository in zip(module.params["planned"], module.params["resolved"]):
        path, key_path = paths_of(repository["name"], manager)
        if text := definition(repository, manager):
            files[key_path] = fetch_key(module, repository["key_url"], planned["key_variable"])
        files[path] = text
    changes = {path: text for path, text in files.items() if read_file(path) != text and not module.params["probe"]}
    if not module.check_mode:
        for path, text in changes.items():
            replace_file(path, text)
    module.exit_json(changed=bool(changes), paths=list(changes))


if __name__ == "__main__":
    main()
