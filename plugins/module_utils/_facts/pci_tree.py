"""Which devices share a PCIe switch with a GPU, and whether that switch lets them reach each other directly."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from pathlib import Path

PCI_DEVICES = Path("/sys/bus/pci/devices")
BUS_ID = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
FIRST_EXTENDED_CAPABILITY, ACS_CAPABILITY = 0x100, 0x000D
ACS_REDIRECTS = 0b1100  # of requests and of completions


def bridges_above(device: Path) -> list[str]:
    """From the CPU's root port down."""
    return [part for part in device.resolve().parent.parts if BUS_ID.fullmatch(part)]


def share_a_switch(one: list[str], other: list[str]) -> bool:
    """Of two devices, given their bridges. Below a root port, the next bridge is a switch's way up."""
    return len(one) > 1 and one[:2] == other[:2]


def read_acs_redirects(gpus: Iterable[str], adapters: Iterable[str], devices: Path = PCI_DEVICES) -> list[str]:
    """The switch ports at which Access Control Services send a GPU's traffic with a neighbour through the CPU."""
    above_gpus = {bus_id: bridges_above(devices / bus_id) for bus_id in gpus}
    above_all = {bus_id: bridges_above(devices / bus_id) for bus_id in adapters} | above_gpus
    ports = set()
    for gpu, gpu_bridges in above_gpus.items():
        for neighbour, bridges in above_all.items():
            if neighbour != gpu and share_a_switch(gpu_bridges, bridges):
                ports |= set(gpu_bridges) ^ set(bridges)
    return sorted(port for port in ports if _redirects(devices / port))


def _redirects(bridge: Path) -> bool:
    """Only root can read this part of a device's configuration."""
    try:
        with (bridge / "config").open("rb", buffering=0) as config:
            offset, seen = FIRST_EXTENDED_CAPABILITY, set()
            while offset >= FIRST_EXTENDED_CAPABILITY and offset not in seen:
                seen.add(offset)
                config.seek(offset)
                header, _abilities, control = struct.unpack("<IHH", config.read(8))
                if header & 0xFFFF == ACS_CAPABILITY:
                    return bool(control & ACS_REDIRECTS)
                offset = header >> 20 & 0xFFC
    except (OSError, struct.error):
        pass
    return False
