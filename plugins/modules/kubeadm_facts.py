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
"""

EXAMPLES = r"""
- name: Read the host
  gpufleet.cluster.kubeadm_facts:
  become: true
"""

RETURN = r"""
record:
  description: Whether it C(is_member), its cluster's C(authority), any C(other_cluster), and its programs.
  returned: always
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._facts.kubeadm import read_membership


def main() -> None:
    module = AnsibleModule(
        argument_spec={"image_archives": {"type": "list", "elements": "str", "default": []}}, supports_check_mode=True
    )
    module.exit_json(changed=False, record=read_membership(module.params["image_archives"]))


if __name__ == "__main__":
    main()
