#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_reset
short_description: Internal step to reset idle cards
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - It stops the persistence daemon meanwhile. Afterwards it brings back the cards' settings and MIG instances.
  - It fails if a process holds one of the cards. A card that the driver refuses to reset is only reported.
  - It is skipped in check mode.
options:
  cards:
    description: Their bus ids.
    type: list
    elements: str
    required: true
  timeout:
    description: Seconds after which nvidia-smi counts as hung.
    type: int
    default: 180
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_reset yourself. This playbook runs it.
- name: Fence and repair the nodes that have a sick card
  ansible.builtin.import_playbook: gpufleet.cluster.repair
"""

RETURN = r"""
refused:
  description: What nvidia-smi said of each card that it did not reset, by bus id.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._repair.reset import reset_cards
from ..module_utils._smi.command import Smi


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "cards": {"type": "list", "elements": "str", "required": True},
            "timeout": {"type": "int", "default": 180},
        }
    )
    try:
        refused = reset_cards(module.params["cards"], Smi(module.params["timeout"]))
    except GpuError as error:
        module.fail_json(msg=str(error))
    for bus_id, said in refused.items():
        module.warn(f"The GPU at {bus_id} was not reset: {said}")
    module.exit_json(changed=len(refused) < len(module.params["cards"]), refused=refused)


if __name__ == "__main__":
    main()
