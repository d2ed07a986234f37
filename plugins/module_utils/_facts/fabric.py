"""The NVLink switches of a node, and the Fabric Manager that CUDA waits for on them."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from .._base.record import FabricFacts, FabricKind
from .._base.system_facts import command_lines, read_text
from .._smi.command import run_within
from .node import NVIDIA

MELLANOX, BRIDGE = "0x15b3", "0x0680"
NVSWITCH_IDS = re.compile(r"0x(1ac2|1ae8|1af.|22a.)")
B200_BOARDS = ("0x2901", "0x3182")
RACK_TRAYS = ("0x2941", "0x31c2", "0x31c3")  # GB200 and GB300: the switches are elsewhere in the rack
MANAGED = ("nvswitch", "nvlink5")
PROGRAM, SERVICE = "nv-fabricmanager", "nvidia-fabricmanager"


def read_fabric(devices: Path = Path("/sys/bus/pci/devices"), seconds: float = 30) -> FabricFacts:
    fabric: FabricFacts = {"kind": _kind(devices), "is_running": False, "version": None, "has_umad": False}
    if fabric["kind"] in MANAGED:
        # By process, as the GPU Operator runs it in a container.
        fabric["is_running"] = bool(command_lines(PROGRAM))
        fabric["has_umad"] = Path("/sys/module/ib_umad").exists()
        if shutil.which(PROGRAM) and (answer := run_within(seconds, [PROGRAM, "--version"])):
            fabric["version"] = next(iter(re.findall(r"\d{3}(?:\.\d+)+", answer.text)), None)
    return fabric


def _kind(devices: Path) -> FabricKind | None:
    vendors = {device: read_text(device / "vendor") for device in devices.glob("*")}
    ids = {device: read_text(device / "device") for device, vendor in vendors.items() if vendor == NVIDIA}
    if any(NVSWITCH_IDS.fullmatch(ids[device]) and read_text(device / "class").startswith(BRIDGE) for device in ids):
        return "nvswitch"
    # These boards show their switches only as marked network cards, and a guest with a few GPUs has none.
    bridges = (device for device, vendor in vendors.items() if vendor == MELLANOX)
    if set(ids.values()).intersection(B200_BOARDS) and any("SW_MNG" in read_text(card / "vpd") for card in bridges):
        return "nvlink5"
    return "imex" if set(ids.values()).intersection(RACK_TRAYS) else None
