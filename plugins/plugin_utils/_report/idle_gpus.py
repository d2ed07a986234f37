"""How many of the GPUs that a pod holds are idle, by the processes on its node's cards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ...module_utils._base.record import NodeRecord
from .report_types import PodEntry


def idle_gpus(
    pods: Sequence[PodEntry], facts: NodeRecord, name_of_uid: Mapping[str, str]
) -> dict[str, dict[str, int]] | None:
    """By pod and resource, on one node. It is unknown where a card works and does not show for whom."""
    gpus = facts["gpus"]
    at_work = (gpu.get("processes", ()) for gpu in gpus if gpu.get("utilization"))
    if not gpus or not all(any(process.get("pod_uid") for process in processes) for processes in at_work):
        return None
    working: Counter[str] = Counter()  # by pod, the busy cards on which it has a process
    for gpu in gpus:
        names = {name_of_uid.get(process.get("pod_uid") or "", "") for process in gpu.get("processes", ())}
        # A card with MIG on tells no utilisation, so a process there counts as work.
        working.update(() if gpu.get("idle_samples") else names)
    has_mig = any(gpu.get("mig_enabled") for gpu in gpus)
    idle = {}
    for pod in pods:
        busy = working[pod["name"]]
        # Which instance a process uses is not known, so one at work counts for all that its pod has.
        idle[pod["name"]] = {
            name: 0 if busy and has_mig else max(held - busy, 0) for name, held in pod["requests"].items()
        }
    return idle
