#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_fit
short_description: Internal step to list the free GPUs of a cluster, and say whether a manifest fits
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Lists Nodes and pods, prints what is free, and changes nothing.
  - With C(gpu_fit_manifest) it also prints and returns the verdict of P(gpufleet.cluster.gpu_fit#filter).
  - With C(gpu_fit_pod) it says why that pod is Pending, or why it sees no GPU.
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_fit yourself. This playbook runs it.
- name: List the free GPUs
  hosts: localhost
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_fit
"""

RETURN = r"""
free:
  description: Each with C(node), C(resource), C(allocatable), C(free), C(held_by), C(sharing) and C(obstacles).
  returned: success
  type: list
largest:
  description: By C(resource) and C(is_shared), the C(count) that one pod with no toleration can get, and its C(node).
  returned: success
  type: list
fits:
  description:
    - Whether the manifest fits now. The filter's other keys come with it.
    - For a pod, whether nothing was found wrong with it. C(reason) comes with it.
  returned: when there is a manifest or a pod
  type: bool
pod:
  description:
    - Its C(name), C(state), C(node), C(summary), C(warnings) and C(not_checked).
    - Its C(causes), each with a C(cause) and a C(cure).
  returned: when there is a pod
  type: dict
is_refused:
  description: Whether C(fits) is false while C(gpu_fit_required) is true.
  returned: success
  type: bool
"""
