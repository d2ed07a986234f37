"""What a Node object alone tells of its GPUs, for when the host cannot be asked."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from ...module_utils._base.record import Gpu, MigDevice, NodeRecord
from .._hostplan.survey import WithoutSsh
from .._k8s.objects import GPU_RESOURCE, KubeObject, gpu_resources, labels_of, name_of
from .._nvidia.plugin_config import GPU, PREFIX
from .node_marks import RELEASE_LABEL

PRESENCE_LABEL = re.compile(r"nvidia\.com/gpu\.present|feature\.node\.kubernetes\.io/pci-(030[02]_)?10de\.present")
MIG_COUNT_LABEL = re.compile(r"nvidia\.com/mig-((\d{1,2}c\.)?\d{1,2}g\..*)\.count")
MAX_DEVICES = 1024  # a label may say anything


def is_gpu_node(node: KubeObject) -> bool:
    labels = labels_of(node)
    if labels.get(f"{GPU}.workload.config", "").startswith("vm-"):  # the GPU Operator gives its cards to VMs
        return False
    return (
        RELEASE_LABEL in labels
        or f"{GPU}.count" in labels
        or any(map(GPU_RESOURCE.fullmatch, node.get("status", {}).get("capacity") or ()))
        or any(value == "true" and PRESENCE_LABEL.fullmatch(key) for key, value in labels.items())
    )


def match_by_name(surveys: Iterable[WithoutSsh], nodes: Iterable[KubeObject]) -> dict[str, KubeObject]:
    """By host. With no facts there is no boot id to go by."""
    index: dict[str, list[KubeObject]] = defaultdict(list)
    for node in nodes:
        addresses = (each["address"] for each in node.get("status", {}).get("addresses") or ())
        for name in {name_of(node), name_of(node).split(".")[0], *addresses}:
            index[name].append(node)
    matched = {}
    for survey in surveys:
        host = survey["host"].lower()
        names = [survey["node_name"]] if survey["node_name"] else [host, survey["address"], host.split(".")[0]]
        if found := next((index[name] for name in names if name and len(index[name]) == 1), None):
            matched[survey["host"]] = found[0]
    return matched


def labelled_cards(node: KubeObject) -> int | None:
    """Under the single strategy GFD counts instances, not cards."""
    is_single = "-MIG-" in labels_of(node).get(f"{GPU}.product", "")
    return None if is_single else _number(node, f"{GPU}.count") or None


def record_from_labels(node: KubeObject) -> NodeRecord | None:
    """Enough to predict resources from. Labels do not say which card has which instance, so one card gets all."""
    labels, count = labels_of(node), _number(node, f"{GPU}.count")
    if not count:
        return None
    model, __, single = labels.get(f"{GPU}.product", "").removesuffix("-SHARED").partition("-MIG-")
    major, minor = (_number(node, f"{GPU}.compute.{part}") for part in ("major", "minor"))
    card: Gpu = {"name": model or None, "compute_capability": f"{major}.{minor}" if major else None}
    instances: list[MigDevice] = [
        {"profile": match[1]}
        for match in filter(None, map(MIG_COUNT_LABEL.fullmatch, labels))
        for __ in range(_number(node, match[0]))
    ]
    if single:
        instances, whole = [MigDevice(profile=single)] * count, 0
    elif labels.get(f"{GPU}.replicas") == "0":
        whole = 0
    elif instances:
        # No label says how many cards are left whole, only that some are.
        offered = gpu_resources(node, "capacity")
        shares = offered.get(f"{GPU}.shared" if f"{GPU}.shared" in gpu_resources(node, "allocatable") else GPU, 0)
        whole = max(1, min(count, shares // (_number(node, f"{GPU}.replicas") or 1)))
    else:
        whole = count
    partitioned: list[Gpu] = [{**card, "mig_enabled": True, "mig_devices": instances}] if instances else []
    if not instances and not whole:
        is_blind = f"{PREFIX}mig.strategy" not in labels  # under the strategy none, GFD lists no instances
        partitioned = [{**card, "mig_enabled": True, "mig_devices": [{}] if is_blind else []}] * count
    whole_card: Gpu = {**card, "mig_enabled": False}
    return {"gpus": [whole_card] * whole + partitioned}


def _number(node: KubeObject, label: str) -> int:
    value = labels_of(node).get(label, "")
    return min(int(value), MAX_DEVICES) if value.isdecimal() else 0
