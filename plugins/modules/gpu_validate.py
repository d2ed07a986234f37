#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_validate
short_description: Internal step to compare each Node's GPU resources and labels with what its hardware and intent imply
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Polls the cluster until every host passes or C(gpu_validate_timeout) is over, then prints a table and the findings.
  - A fault on the host itself is reported at once. Each host gets one error at most, that of its first broken layer.
  - Writes the files that the variables C(gpu_validate_report_*) name, except in check mode. It reports a change when
    one is new, or differs in more than the time of the run.
options:
  rolling:
    description: Judge this host alone, while it is out of service, and fail on an error. No report is written.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_validate yourself. This playbook runs it.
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
nodes:
  description: The rows of the table.
  returned: success
  type: list
findings:
  description: Each with C(node), C(id), C(layer), C(severity), C(message), C(expected), C(found) and C(next).
  returned: success
  type: list
errors:
  description: The message of each host that failed.
  returned: success
  type: dict
passed:
  description: The hosts that passed.
  returned: success
  type: list
reports:
  description: The path of each report, by format.
  returned: when a report is asked for
  type: dict
"""
