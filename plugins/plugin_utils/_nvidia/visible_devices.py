"""How CUDA reads CUDA_VISIBLE_DEVICES, and how the container toolkit reads NVIDIA_VISIBLE_DEVICES."""

from __future__ import annotations

import re

from ...module_utils._base.record import NodeRecord


def hidden_devices(value: str, count: int, record: NodeRecord, wants_all: bool = False) -> str | None:
    """What is wrong with this value where there are `count` devices. CUDA stops at the first entry that names none."""
    uuids = [gpu.get("uuid") for gpu in record["gpus"]]
    entries = [entry.strip() for entry in value.rstrip(", ").split(",")]
    for seen, entry in enumerate(entries):
        is_index = re.fullmatch(r"[0-9]{1,6}", entry) and int(entry) < count
        is_uuid = entry.startswith("GPU-") and any(not uuid or uuid.startswith(entry) for uuid in uuids)
        if not (is_index or is_uuid or entry.startswith("MIG-")):
            sight = f"only {seen} of {count} GPUs" if seen else "no GPU"
            reason = f": the indexes there end at {count - 1}" if entry.isdigit() else ""
            # Spare entries after every device, as in 0,1,2,3 for two GPUs, hide nothing.
            return f"CUDA sees {sight}{reason}" if seen < count else None
    return f"CUDA sees only {len(entries)} of {count} GPUs" if wants_all and len(entries) < count else None


def device_count(record: NodeRecord) -> int:
    return sum(len(gpu.get("mig_devices") or ()) or 1 for gpu in record["gpus"])


def listed_devices(value: str) -> list[str] | None:
    """The entries of NVIDIA_VISIBLE_DEVICES, or None if it limits nothing.

    With none or void the toolkit stays out, and a plugin that works all the same has the whole driver from elsewhere.
    """
    entries = list(dict.fromkeys(entry.strip().rpartition("=")[2] for entry in value.split(",") if entry.strip()))
    return None if not entries or {"all", "none", "void"} & set(entries) else entries


def listed_cards(entries: list[str], record: NodeRecord) -> NodeRecord | None:
    """The record with only the cards that are listed. None where the list cannot be followed."""
    gpus = record["gpus"]
    if not all(re.fullmatch(r"[0-9]{1,6}|GPU-\S+", entry) for entry in entries):  # MIG instances
        return None
    if all("index" in gpu for gpu in gpus):
        return {**record, "gpus": [gpu for gpu in gpus if str(gpu["index"]) in entries or gpu.get("uuid") in entries]}
    # Labels do not say which card is which, and so tell enough only if all are alike.
    return None if any(gpu.get("mig_enabled") for gpu in gpus) else {**record, "gpus": gpus[: len(entries)]}
