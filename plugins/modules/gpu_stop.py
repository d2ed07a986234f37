#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_stop
short_description: Internal step to fail a host with a message that is printed once
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - It differs from C(ansible.builtin.fail) only in that the collection's playbooks print the message once.
options:
  msg:
    description: Why the host fails.
    type: str
    required: true
  is_shown:
    description: An earlier task has printed the message.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_stop yourself. This playbook runs it.
- name: Prepare the hosts, and leave the cluster for later
  hosts: gpu_nodes
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_node
"""

RETURN = r"""
msg:
  description: The message.
  returned: always
  type: str
"""
