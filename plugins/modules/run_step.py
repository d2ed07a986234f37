#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: run_step
short_description: Internal step of a run, such as its plan or the drain of one node
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Opens a run, or takes one step of the run that is open. The run keeps all its state in Ansible's temporary folder.
options:
  step:
    description: What to do.
    type: str
    required: true
  goal:
    description: What a new run is for.
    type: str
  tags:
    description: The parts that a new run works on.
    type: list
    elements: str
    default: []
  is_planned:
    description: Whether the step is the next of the host's turn, and not one that the host's own tasks call.
    type: bool
    default: false
  reason:
    description: Why the host's turn has stopped.
    type: str
    default: ""
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.run_step yourself. This playbook runs it.
- name: Set up the GPU nodes
  ansible.builtin.import_playbook: gpufleet.cluster.site
"""

RETURN = r"""
errors:
  description: Why each host failed validation. The step that concludes a run also returns its C(nodes) and C(findings).
  returned: when the run has validated
  type: dict
"""
