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
  tagged_parts:
    description: In place of O(parts), plan those that the tags of site.yml select.
    type: bool
    default: false
  if_validated_over_ssh:
    description: With C(gpu_validate_ssh) off, read only the host's variables.
    type: bool
    default: false
  again:
    description: Read a node that the run has just changed, and fail if it does not fit the inventory.
    type: bool
    default: false
  needs_driver:
    description: With O(again), also fail if the driver does not work.
    type: bool
    default: false
  brief:
    description: Return only the fields that the roles' tasks read.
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
