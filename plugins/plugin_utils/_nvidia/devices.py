"""The GPUs and MIG devices of a node record, as a version of the plugin sees them."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, MigDevice, NodeRecord
from .plugin_config import FIRST_WITH_MPS, Version

DISPLAY_CARDS = ("NVIDIA DGX Display", "DGX Display")
FIRST_TO_ALLOW_NO_MEMORY = (0, 17, 4)
SUFFIXES_UNKNOWN_TO_0_14 = ("+gfx", "+me.all", "-me")


def compute_gpus(record: NodeRecord) -> list[Gpu]:
    if not isinstance(record, Mapping) or not isinstance(record.get("gpus"), list):
        raise GpuError("A node record is a mapping with a list of gpus, as gpu_facts and from_nvidia_smi return it.")
    return [gpu for gpu in record["gpus"] if gpu.get("name") not in DISPLAY_CARDS]


def has_card_without_memory_size(gpus: list[Gpu]) -> bool:
    """Such a card shares the system's memory."""
    return any("memory_mib" in gpu and gpu["memory_mib"] is None for gpu in gpus)


def mig_devices(gpus: list[Gpu], version: Version) -> list[tuple[Gpu, MigDevice]]:
    """Each MIG device, after its GPU."""
    pairs = [(gpu, device) for gpu in gpus if gpu.get("mig_enabled") for device in gpu.get("mig_devices") or ()]
    for _gpu, device in pairs:
        if version < FIRST_WITH_MPS and (device.get("profile") or "").endswith(SUFFIXES_UNKNOWN_TO_0_14):
            raise GpuError(f"Version 0.14 does not know the MIG profile {device['profile']}. Use 0.20.0 or later.")
    return pairs
