#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_roll
short_description: Internal step to take a node out of service for a change, and put it back
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - The Node carries an annotation while it is out, from which a later run finishes the work.
options:
  state:
    description:
      - V(cordoned) cordons the node, unless C(gpu_roll_batch) others are out of service.
      - V(out) stops the plugin. On a node that the plan rolls, it first cordons, and evicts the GPU pods.
        Without the host's consent, it fails if there is one.
      - V(emptied) evicts all other pods, before a reboot.
      - V(rebooted) waits until the API server answers.
      - V(partitioned) has the GPU Operator's MIG manager apply the node's layout.
      - V(assigned) starts the plugin with the node's config.
      - V(in) uncordons the node, unless someone else had cordoned it.
      - V(kept) leaves the node out of service, in maintenance.
      - V(stopped) leaves the node cordoned, with O(reason) on it, or uncordons it if its change had not begun.
    type: str
    choices: [cordoned, out, emptied, rebooted, partitioned, assigned, in, kept, stopped]
    required: true
  reason:
    description: What stopped the change.
    type: str
    default: ""
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_roll yourself. This playbook runs it.
- name: Provision the GPU nodes
  ansible.builtin.import_playbook: gpufleet.cluster.site
"""
