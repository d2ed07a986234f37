#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_kubeconfig
short_description: Borrow a control plane's kubeconfig for this run
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Copies C(/etc/kubernetes/admin.conf) to a private file on the controller, which goes when the run ends.
"""

EXAMPLES = r"""
- name: Borrow the kubeconfig
  gpufleet.cluster.gpu_kubeconfig:
  delegate_to: "{{ groups.control_plane[0] }}"
  run_once: true
  register: __gpu_kubeconfig
"""

RETURN = r"""
path:
  description: The file on the controller.
  returned: success
  type: str
"""
