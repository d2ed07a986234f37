#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_facts
short_description: Read which cluster a host belongs to, and what it lacks to join one
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Changes nothing. Run it as root.
options:
  image_archives:
    description: Paths of image archives to look for, with wildcards.
    type: list
    elements: str
    default: []
  names:
    description: Host names to try to resolve.
    type: list
    elements: str
    default: []
  containerd_config:
    description: Return containerd's config in place of the record. It may hold a registry's password.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Read the host
  gpufleet.cluster.kubeadm_facts:
  become: true
"""

RETURN = r"""
record:
  description: Whether it C(is_member), its cluster's C(authority), any C(other_cluster), and its programs.
  returned: unless O(containerd_config=true)
  type: dict
containerd_config:
  description: The C(path) and C(text) of the file that holds containerd's CRI settings, and its C(surroundings).
  returned: if O(containerd_config=true)
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._facts.kubeadm import read_containerd_config, read_membership


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "image_archives": {"type": "list", "elements": "str", "default": []},
            "names": {"type": "list", "elements": "str", "default": []},
            "containerd_config": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    try:
        if module.params["containerd_config"]:
            module.exit_json(changed=False, containerd_config=read_containerd_config())
        module.exit_json(changed=False, record=read_membership(module.params["image_archives"], module.params["names"]))
    except GpuError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
