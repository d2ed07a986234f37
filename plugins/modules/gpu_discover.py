#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_discover
short_description: Internal step to show what the hosts have, and write an inventory for them
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: [gpufleet.cluster.role_step]
description:
  - It changes no host and no cluster. It writes the file C(gpu_discover_output), if that is set and does not exist.
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_discover yourself. This playbook runs it.
- name: Show what the hosts have
  ansible.builtin.import_playbook: gpufleet.cluster.discover
"""

RETURN = r"""
hosts:
  description: Each host that has cards, with its cards, driver, MIG choices and variables.
  returned: success
  type: list
  elements: dict
left_out:
  description: The other hosts, each with the reason.
  returned: success
  type: list
  elements: dict
path:
  description: The inventory's file.
  returned: when C(gpu_discover_output) is set
  type: str
"""
