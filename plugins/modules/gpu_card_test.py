#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_card_test
short_description: Internal step to fill each card's memory and time its copies
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - It takes most of each card's memory, and does not check that the cards are idle. It judges nothing.
  - It is skipped in check mode.
options:
  memory_share:
    description: The part of each card's free memory that is tested.
    type: float
    default: 0.9
  timeout:
    description: Seconds without progress, after which the test of a card has hung.
    type: int
    default: 90
  dcgm_level:
    description: The level of C(dcgmi diag) to run afterwards, if it is installed. With V(0) it is not run.
    type: int
    choices: [0, 1, 2, 3, 4]
    default: 0
"""

EXAMPLES = r"""
# Do not call gpufleet.cluster.gpu_card_test yourself. This playbook runs it.
- name: Test the idle cards
  ansible.builtin.import_playbook: gpufleet.cluster.burn_in
"""

RETURN = r"""
readings:
  description: The figures of each card or MIG instance under C(devices), and the output of dcgmi under C(dcgm).
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._burn_in.dcgm import run_diagnostic
from ..module_utils._burn_in.placement import read_placement
from ..module_utils._burn_in.quick_test import parse_devices, run_quick_test
from ..module_utils._burn_in.readings import Readings
from ..module_utils._facts.virtualization import is_virtual_machine
from ..module_utils._smi.command import Smi, driver_root
from ..module_utils._smi.query import query_numbers


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "memory_share": {"type": "float", "default": 0.9},
            "timeout": {"type": "int", "default": 90},
            "dcgm_level": {"type": "int", "choices": [0, 1, 2, 3, 4], "default": 0},
        }
    )
    seconds, level, root = module.params["timeout"], module.params["dcgm_level"], driver_root()
    try:
        if root is None:
            raise GpuError("nvidia-smi is not installed")
        devices = parse_devices(Smi(seconds).ask("-L").text)
        indexes, is_virtual = query_numbers(Smi(seconds), "index"), is_virtual_machine()
    except GpuError as error:
        module.fail_json(msg=str(error))
    placements = {int(index): read_placement(bus_id, is_virtual) for bus_id, index in indexes.items()}
    tested = run_quick_test(devices, root, module.params["memory_share"], seconds, placements)
    # DCGM would only hang on the same card, and for far longer.
    has_hung = any(reading["stop"] and reading["stop"]["kind"] == "hung" for reading in tested)
    readings: Readings = {"devices": tested, "dcgm": run_diagnostic(level) if level and not has_hung else None}
    module.exit_json(changed=False, readings=readings)


if __name__ == "__main__":
    main()
