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
  - Runs M(gpufleet.cluster.gpu_facts) and changes nothing. The run keeps what it finds, with any bad input, so that
    the plan can report those of all hosts together.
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
