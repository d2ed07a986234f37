"""What each node offers, and what the pods on it hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .._k8s.objects import KubeObject, amounts, is_active, labels_of, name_of, only_gpus, pod_requests

SHARED = ".shared"
# kubelet always reports these. A Node that was written without one sets no limit on it.
UNLIMITED = dict.fromkeys(("cpu", "memory", "ephemeral-storage", "pods"), 1 << 62)


class Sharing(NamedTuple):
    method: str
    replicas: int | None
    memory_mib: int | None


@dataclass
class Node:
    name: str
    source: KubeObject
    allocatable: Counter[str]
    used: Counter[str] = field(default_factory=Counter)
    holders: list[tuple[str, dict[str, int]]] = field(default_factory=list)

    @property
    def free(self) -> Counter[str]:
        return self.allocatable - self.used

    def sharing(self, resource: str) -> Sharing | None:
        """From GFD's labels, which name a renamed resource without its suffix."""
        if not self.allocatable[resource] or self.allocatable[resource + SHARED]:
            return None
        labels, prefix = labels_of(self.source), resource.removesuffix(SHARED)
        replicas, memory = (_number(labels.get(f"{prefix}.{key}", "")) for key in ("replicas", "memory"))
        is_marked = resource.endswith(SHARED) or labels.get(f"{prefix}.product", "").endswith("-SHARED")
        if replicas < 2 and not is_marked:
            return None
        method = "mps" if labels.get(f"{prefix}.sharing-strategy") == "mps" else "time-slicing"
        return Sharing(method, replicas if replicas > 1 else None, memory or None)


class Cluster(NamedTuple):
    nodes: list[Node]
    waiting: Counter[str]  # the GPUs asked for by pods that have no node yet


def read_cluster(nodes: Iterable[KubeObject], pods: Iterable[KubeObject]) -> Cluster:
    """Pods are read one by one and not kept, as a large cluster has over a hundred thousand."""
    by_name = {name_of(node): Node(name_of(node), node, _allocatable(node)) for node in nodes}
    waiting: Counter[str] = Counter()
    for pod in filter(is_active, pods):
        requests, node_name = pod_requests(pod["spec"]), pod["spec"].get("nodeName")
        gpus = only_gpus(requests)
        if not node_name:
            waiting.update(gpus)
        elif node := by_name.get(node_name):
            node.used.update(requests, pods=1)
            if gpus:
                metadata = pod.get("metadata") or {}
                node.holders.append((f"{metadata.get('namespace', 'default')}/{metadata.get('name')}", gpus))
    return Cluster([by_name[name] for name in sorted(by_name)], waiting)


def _allocatable(node: KubeObject) -> Counter[str]:
    status = node.get("status") or {}
    return Counter({**UNLIMITED, **amounts(status.get("allocatable", status.get("capacity")))})


def _number(label: str) -> int:
    return int(label) if label.isdecimal() else 0
