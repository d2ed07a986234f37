#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_burn_in
short_description: Internal step to test the idle cards of a host, and judge them beside their peers
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - No card is tested in check mode, or while a process or a pod uses a card of its host.
options:
  state:
    description:
      - V(planned) says for each host whether it is tested now, in the roll, or not at all.
      - V(tested) tests one host, and returns its figures.
      - V(judged) compares all hosts' figures, prints them and writes the reports.
    type: str
    choices: [planned, tested, judged]
    required: true
  node:
    description: The host's Node, which is cordoned during the test. Unset for a host that is drained, or is no Node.
    type: str
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_burn_in yourself. This playbook runs it.
- name: Test the idle cards
  ansible.builtin.import_playbook: gpufleet.cluster.burn_in
"""
