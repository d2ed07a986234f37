#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_layout
short_description: Give GPUs their MIG mode and instances
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Placements are solved from the profiles that the card itself lists, and the result is read back.
  - A GPU that has its layout is not touched. One that only lacks instances keeps those it has.
  - A GPU that some process has open is refused, and the process is named.
  - The layout does not survive a reboot. The role C(nvidia_mig) sees to that.
options:
  layouts:
    description:
      - By PCI bus id, C(all-disabled), C(all-enabled), C(all-balanced), C(all-PROFILE) or a map of profile to count.
    type: dict
    required: true
  allow_disruption:
    description: Whether instances may be destroyed.
    type: bool
    default: false
  timeout:
    description: Seconds that each call of nvidia-smi may take.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Partition two cards
  gpufleet.cluster.mig_layout:
    layouts:
      "0000:1a:00.0": all-balanced
      "0000:1b:00.0": {1g.5gb: 2, 2g.10gb: 1, 3g.20gb: 1}
  become: true
"""

RETURN = r"""
changed_gpus:
  description: The bus ids of the GPUs that needed a change.
  returned: success
  type: list
reboot_needed:
  description: The bus ids of the GPUs whose mode stays pending until a reboot. Run the module again after it.
  returned: success
  type: list
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._mig.apply import Card, apply_layouts
from ..module_utils._mig.intent import parse_layout
from ..module_utils._smi.command import Smi


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "layouts": {"type": "dict", "required": True},
            "allow_disruption": {"type": "bool", "default": False},
            "timeout": {"type": "int", "default": 120},
        },
        supports_check_mode=True,
    )
    module.get_bin_path("nvidia-smi", required=True)
    smi, layouts = Smi(module.params["timeout"]), {}
    try:
        layouts = {Card(smi, bus_id): parse_layout(layout) for bus_id, layout in module.params["layouts"].items()}
        outcome = apply_layouts(layouts, module.params["allow_disruption"], module.check_mode)
    except GpuError as error:
        module.fail_json(msg=str(error), changed=any(card.touched for card in layouts))
    module.exit_json(changed=bool(outcome.changed), changed_gpus=outcome.changed, reboot_needed=outcome.reboot_needed)


if __name__ == "__main__":
    main()
