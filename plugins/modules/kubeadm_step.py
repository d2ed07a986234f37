#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_step
short_description: Internal step to take a planned step of forming a kubeadm cluster
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - No token or kubeconfig reaches a log, at any verbosity.
  - It does not run in check mode. The role prints its plan instead.
options:
  step:
    description: Edit containerd's config, start the cluster, apply its pod network, join it, or save its kubeconfig.
    type: str
    choices: [runtime, init, network, join, kubeconfig]
    required: true
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.kubeadm_step yourself. This playbook runs it.
- name: Form the cluster
  hosts: all
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.kubeadm_cluster
"""
