#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_uninstall
short_description: Internal step to take the collection's objects and labels out of the cluster
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - The releases, configs, RuntimeClass and namespace go when no node uses them, and only if the collection made them.
options:
  state:
    description:
      - V(withdrawn) prints the plan, asks for consent, evicts GPU pods and stops the plugin on the play's nodes.
      - V(removed) removes what is no longer used, and prints what remains.
    type: str
    choices: [withdrawn, removed]
    required: true
  return_refusals:
    description: Return RV(refusals) in place of failing, so that the next task can fail the hosts that they are about.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_uninstall yourself. This playbook runs it.
- name: Remove what the collection added
  ansible.builtin.import_playbook: gpufleet.cluster.uninstall
"""

RETURN = r"""
refusals:
  description: For each host that stops the run, the message.
  returned: with O(return_refusals)
  type: dict
"""
