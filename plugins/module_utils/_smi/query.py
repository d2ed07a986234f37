"""One number for each GPU, from `nvidia-smi --query-gpu`."""

from __future__ import annotations

import re

from .command import Smi
from .xml_report import sysfs_bus_id

NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")


def query_numbers(smi: Smi, field: str) -> dict[str, str]:
    """By bus id. A GPU or a driver that lacks the field gives no entry."""
    rows = smi.ask(f"--query-gpu=pci.bus_id,{field}", "--format=csv,noheader,nounits").text.splitlines()
    pairs = (row.partition(", ") for row in rows)
    return {sysfs_bus_id(bus_id): value for bus_id, __, value in pairs if NUMBER.fullmatch(value)}
