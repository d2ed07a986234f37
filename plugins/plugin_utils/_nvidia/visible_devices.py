"""How CUDA reads CUDA_VISIBLE_DEVICES."""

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
