"""The node record: all that gpu_facts reads of a node."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Facts = Mapping[str, Any]
Record = Mapping[str, Any]


def usable_cards(facts: Facts) -> list[Mapping[str, Any]]:
    """Cards bound to vfio belong to virtual machines."""
    return [card for card in facts["pci"] if card["driver"] != "vfio-pci"]


def empty_gpus(gpus: list[Record]) -> list[Record]:
    return [gpu for gpu in gpus if gpu.get("mig_enabled") and not gpu.get("mig_devices")]
