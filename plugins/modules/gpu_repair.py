#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_repair
short_description: Internal step to fence sick nodes and choose their next remedy
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - It changes only the taints, annotations and Events of Nodes. The roll carries out the remedies.
options:
  state:
    description:
      - V(judged) validates all hosts, moves their fences, writes the reports, and returns the work for a roll.
      - V(tried) notes on one host's Node that its remedy has been tried.
    type: str
    choices: [judged, tried]
    required: true
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_repair yourself. This playbook runs it.
- name: Fence and repair the nodes that have a sick card
  ansible.builtin.import_playbook: gpufleet.cluster.repair
"""
