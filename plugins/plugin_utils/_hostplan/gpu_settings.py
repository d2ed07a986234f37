"""Each GPU's compute mode and power limit, now and at every boot."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, NodeRecord
from ...module_utils._base.system_facts import digest
from .._intent.driver_intent import EVERY_GPU, DriverIntent
from .boot_units import unit_paths, unit_text
from .work import ACTIVATIONS, DriverWork

UNIT, UNIT_LINK = unit_paths("gpufleet-settings")


def plan_settings(work: DriverWork, facts: NodeRecord, intent: DriverIntent, cards: int) -> None:
    for name, asked in (("compute_mode", intent.compute_modes), ("power_limit", intent.power_limits)):
        if max(asked, default=0) >= cards:
            raise GpuError(f"nvidia_driver_{name} names GPU {max(asked)}, and the node has GPUs 0 to {cards - 1}.")
    if not intent.compute_modes and not intent.power_limits:
        if absent := [path for path in (UNIT_LINK, UNIT) if path in facts["files"]]:
            work["steps"]["settings"] = "stop setting compute modes and power limits at boot"
            work["details"]["settings"] = {"commands": [], "files": {}, "links": {}, "absent": absent}
        return
    settings = [setting for gpu in facts["gpus"] for setting in _settings(gpu, intent)]
    # With a leading hyphen, a card that has left does not cost the others their settings.
    lines = [f"ExecStart=-{' '.join(command)}" for command, _is_set in settings]
    text = unit_text("Set compute modes and power limits", *lines)
    is_kept = facts["files"].get(UNIT) == digest(text) and UNIT_LINK in facts["files"]
    commands = [command for command, is_set in settings if not is_set]
    if commands or not is_kept or work["steps"].keys() & ACTIVATIONS:
        work["steps"]["settings"] = "set compute modes and power limits, now and at every boot"
        work["details"]["settings"] = {
            "commands": commands,
            "files": {UNIT: text},
            "links": {UNIT_LINK: UNIT},
            "absent": [],
        }


def _settings(gpu: Gpu, intent: DriverIntent) -> Iterator[tuple[list[str], bool]]:
    """Each command, and whether the card has what it sets."""
    command = ["nvidia-smi", "-i", gpu["uuid"]]
    if mode := intent.compute_modes.get(gpu["index"], intent.compute_modes.get(EVERY_GPU)):
        mode = mode.upper().replace("-", "_")
        yield [*command, f"--compute-mode={mode}"], (gpu["compute_mode"] or "").upper() == mode
    if watts := intent.power_limits.get(gpu["index"], intent.power_limits.get(EVERY_GPU)):
        least, most = gpu["power"]["min"], gpu["power"]["max"]
        if not most or not (least or 0) <= watts <= most:
            takes = f"takes {least} to {most} W" if most else "has no limit that can be set"
            raise GpuError(f"nvidia_driver_power_limit is {watts} W, and GPU {gpu['index']} ({gpu['name']}) {takes}.")
        yield [*command, f"--power-limit={watts}"], gpu["power"]["limit"] == watts
