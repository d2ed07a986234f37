"""Which driver branches and kernel modules can serve a card, from its PCI device id alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import word

# Device ids rise with the generation, and the cut-offs that matter are clean.
KEPLER = (range(0x0FA0, 0x1040), range(0x1180, 0x1200), range(0x1280, 0x130C))
MAXWELL, TURING, BLACKWELL = 0x1340, 0x1E00, 0x2900
MINING_CARDS = (0x1E09, 0x1F0B, 0x2189)
GRACE_HOPPER = (0x2342, 0x2348)
HOPPER_OR_ADA = (range(0x2300, 0x2400), range(0x2600, 0x2900))
FIRST_OPEN, LAST_PROPRIETARY = 515, 610
# 580 is the one supported branch that spans Maxwell to Blackwell.
DEFAULTS = (("580", "open"), ("580", "proprietary"), ("470", "proprietary"))


class Needs(NamedTuple):
    first_branch: int
    last_branch: int
    modules: str | None  # None where either kind will do


def driver_choice(pci_devices: object) -> dict[str, str]:
    listed = pci_devices if isinstance(pci_devices, (list, tuple)) else [pci_devices]
    devices = sorted(set(map(_device_id, listed)))
    if not devices:
        raise GpuError("There is no card to choose a driver for.")
    for branch, modules in DEFAULTS:
        if serves(branch, modules, devices):
            return {"branch": branch, "modules": modules}
    raise GpuError(f"No driver serves all these cards: {describe_needs(devices)}.")


def serves(branch: str, modules: str, pci_devices: Iterable[str]) -> bool:
    exists = int(branch) >= FIRST_OPEN if modules == "open" else int(branch) <= LAST_PROPRIETARY
    return exists and all(
        first <= int(branch) <= last and only in (None, modules) for first, last, only in map(needs, pci_devices)
    )


def describe_needs(pci_devices: Iterable[str]) -> str:
    def describe(device: str) -> str:
        first, last, only = needs(device)
        if not last:
            return f"{device} is older than Kepler, and no maintained driver serves it"
        branches = f"branch {last} at most" if last < 999 else f"branch {first} or later"
        return f"{device} needs {branches}" + (f", with {only} modules" if only else "")

    return "; ".join(map(describe, sorted(set(pci_devices))))


def needs(pci_device: str) -> Needs:
    device = int(pci_device, 16)
    if device < MAXWELL:
        return Needs(470, 470 if any(device in ids for ids in KEPLER) else 0, "proprietary")
    if device < TURING:
        return Needs(470, 580, "proprietary")
    if device >= BLACKWELL:
        return Needs(570, 999, "open")
    if device in GRACE_HOPPER:
        return Needs(535, 999, "open")
    first = 525 if any(device in ids for ids in HOPPER_OR_ADA) else 470
    return Needs(first, 999, "proprietary" if device in MINING_CARDS else None)


def _device_id(value: object) -> str:
    """As lspci, sysfs or nvidia-smi writes it."""
    if not isinstance(value, str):
        raise GpuError(f"{value!r:.60} is not text. Put a PCI device id in quotes, like '2330'.")
    match = re.fullmatch(r"(?:10de:|0x)?([0-9a-f]{4})(?:10de)?", word(value))
    if not match:
        raise GpuError(f"{value!r:.60} is not the PCI device id of an NVIDIA card, like 1db4.")
    return match[1]
