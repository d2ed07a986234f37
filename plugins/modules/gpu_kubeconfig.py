#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_kubeconfig
short_description: Internal step to borrow a control plane's kubeconfig for this run
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Copies C(/etc/kubernetes/admin.conf) to a private file on the controller, which goes when the run ends.
options:
  required:
    description: Fail if the host has no kubeconfig.
    type: bool
    default: true
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_kubeconfig yourself. This playbook runs it.
- name: Check each node, and run a CUDA pod on it
  hosts: gpu_nodes
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_validate
      vars:
        gpu_validate_smoke_test: true
"""

RETURN = r"""
path:
  description: The file on the controller.
  returned: success
  type: str
"""
