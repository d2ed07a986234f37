#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_survey
short_description: Internal step to read a host's intent and facts, and work out what it needs
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Runs M(gpufleet.cluster.gpu_facts) and changes nothing. Bad input and refusals are returned, so that
    M(gpufleet.cluster.gpu_plan) can report those of all hosts together.
options:
  parts:
    description: The parts to plan.
    type: list
    elements: str
    choices: [driver, toolkit, mig, plugin]
    default: [driver, toolkit, mig, plugin]
  add_needed_parts:
    description: Also plan MIG and the plugin where the work of another part would undo them.
    type: bool
    default: false
  again:
    description: The run has just changed the node, and reads it once more.
    type: bool
    default: false
  probe:
    description: Where a change is planned, also try its repositories and the edit of the runtime's config.
    type: bool
    default: false
  tolerate_failure:
    description: Keep an unreachable host in the play, so that validation reports it.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_survey yourself. This playbook runs it.
- name: Prepare the hosts, and leave the cluster for later
  hosts: gpu_nodes
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_node
"""

RETURN = r"""
survey:
  description: The facts, the work of each part, and the plugin config and capacity that result.
  returned: success
  type: dict
"""
