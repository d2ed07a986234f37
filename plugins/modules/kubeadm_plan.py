#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_plan
short_description: Internal step to plan the hosts' way into a kubeadm cluster
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - A host that belongs to another cluster is refused before any host changes.
options:
  scope:
    description: V(host) reads one host and works out its steps. V(cluster) then refuses or prints them all.
    type: str
    choices: [host, cluster]
    required: true
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.kubeadm_plan yourself. This playbook runs it.
- name: Form the cluster
  hosts: all
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.kubeadm_cluster
"""
