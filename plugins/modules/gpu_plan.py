#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_plan
short_description: Internal step to print what a run will change, or refuse it
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - Fails, before any change, on bad input, on an intent that the hardware cannot meet, on disruption without consent,
    on a drain that cannot succeed and while another run changes the cluster. In check mode, missing consent and a
    drain's obstacles are only printed.
options:
  cluster:
    description: Whether to consult the cluster. A host role on its own does not.
    type: bool
    default: true
  tags:
    description: The tags of C(site.yml) that are selected. With V(validate) alone, nothing is planned.
    type: list
    elements: str
    choices: [driver, toolkit, mig, plugin, validate]
    default: [driver, toolkit, mig, plugin]
  extra_work:
    description: For each host, the work of a playbook other than C(site.yml). Only those hosts are then planned.
    type: dict
  finish_rolls:
    description: With O(extra_work), also plan to finish the nodes that a stopped roll left out of service.
    type: bool
    default: true
  return_refusals:
    description: Return RV(refusals) in place of failing, so that the next task can fail the hosts that they are about.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_plan yourself. This playbook runs it.
- name: Provision the GPU nodes
  ansible.builtin.import_playbook: gpufleet.cluster.site
"""

RETURN = r"""
has_work:
  description: Whether anything is to change.
  returned: success
  type: bool
lines:
  description: The plan as it is printed.
  returned: success
  type: list
hosts:
  description: For each host with work, its steps, the pods to evict, and its resources before and after.
  returned: success
  type: dict
rolling:
  description: The hosts that go out of service, in order.
  returned: success
  type: list
in_service:
  description: The hosts that are changed while they stay in service.
  returned: success
  type: list
held:
  description: The hosts that are left as they are, for lack of consent, or as they are busy or in maintenance.
  returned: success
  type: list
left_out:
  description: With O(extra_work), the hosts that could not be read or are no Nodes of the cluster, and why.
  returned: success
  type: dict
gated:
  description: The hosts that take no jobs until they have passed validation.
  returned: success
  type: list
refusals:
  description: For each host that stops the run, the message.
  returned: with O(return_refusals)
  type: dict
cluster:
  description: The changes to the cluster.
  returned: success
  type: list
batch:
  description: How many hosts go out of service at a time, beside the nodes that are out already.
  returned: success
  type: int
"""
