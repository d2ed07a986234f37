#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_plugin
short_description: Internal step to keep the device plugin's objects, and each node's choice of config
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Works through the Kubernetes API and the helm program on the controller.
options:
  state:
    description:
      - V(prepared) keeps the namespace, the RuntimeClass and the configs.
      - V(assigned) keeps the releases and labels the nodes. It restarts the plugin where that is needed, on one node
        first, and takes the change back if a node loses its GPUs.
      - V(tidied) removes the configs and releases that no node uses.
      - V(finished) opens the gate of the hosts in O(passed), and gives up the run's claim on the cluster.
      - V(exporter) keeps dcgm-exporter's release alone.
    type: str
    choices: [prepared, assigned, tidied, finished, exporter]
    required: true
  passed:
    description: The hosts that passed validation.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_plugin yourself. This playbook runs it.
- name: Offer each card as three shares, named nvidia.com/gpu.shared
  hosts: gpu_nodes
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_device_plugin
      vars:
        gpu_replicas: 3
        nvidia_device_plugin_rename_by_default: true
"""
