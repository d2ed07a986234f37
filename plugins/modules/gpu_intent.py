#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_intent
short_description: Internal step to read a host's intent without connecting to it
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Takes the place of M(gpufleet.cluster.gpu_survey) in a validation without SSH.
options:
  every_gpu_node:
    description: Let this host stand for each Node that shows a sign of a GPU.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_intent yourself. This playbook runs it.
- name: Check each node, and run a CUDA pod on it
  hosts: gpu_nodes
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_validate
      vars:
        gpu_validate_smoke_test: true
"""

RETURN = r"""
survey:
  description: A survey with no facts.
  returned: success
  type: dict
"""
