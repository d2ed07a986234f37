"""Where a card sits: beside which CPUs, and behind how quick a PCIe link."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from .._base.system_facts import read_text
from .._facts.pci_tree import BUS_ID, PCI_DEVICES

NUMA_NODES = Path("/sys/devices/system/node")
FIRST_WITH_LEAN_CODING = 8  # GT/s. Below it a byte takes ten bits.


class Placement(NamedTuple):
    cpus: frozenset[int] = frozenset()  # those beside the card; empty where that is not known
    link: float | None = None  # the most that the way to them carries, in GB/s


def read_placement(bus_id: str, is_virtual: bool, devices: Path = PCI_DEVICES, nodes: Path = NUMA_NODES) -> Placement:
    """A virtual machine's links are made up, and one that shows no NUMA node may span several."""
    card = devices / bus_id
    has_one_node = not is_virtual and len(list(nodes.glob("node[0-9]*"))) <= 1
    if not (read_text(card / "numa_node").isdecimal() or has_one_node):
        return Placement()
    ranges = re.findall(r"(\d+)(?:-(\d+))?", read_text(card / "local_cpulist"))
    cpus = frozenset(cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1))
    return Placement(cpus & os.sched_getaffinity(0), None if is_virtual else _slowest_link(card.resolve()))


def _slowest_link(card: Path) -> float | None:
    rates = []
    for device in (card, *card.parents):
        if BUS_ID.fullmatch(device.name):
            speed = re.match(r"[\d.]+(?= GT/s)", read_text(device / "max_link_speed"))
            lanes = read_text(device / "max_link_width")
            if not speed or not lanes.isdecimal():
                return None
            rates.append(int(lanes) * float(speed[0]) / (8.125 if float(speed[0]) >= FIRST_WITH_LEAN_CODING else 10))
    return round(min(rates), 1) if len(rates) > 1 else None
