#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_maintain
short_description: Internal step to work out the maintenance that each host needs
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Changes nothing. M(gpufleet.cluster.gpu_plan) makes a roll of its result.
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_maintain yourself. This playbook runs it.
- name: Maintain the GPU nodes
  ansible.builtin.import_playbook: gpufleet.cluster.maintain
"""

RETURN = r"""
work:
  description: The work of each host that has any.
  returned: success
  type: dict
"""
