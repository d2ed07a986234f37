"""Devices that a node has had, and no longer offers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._cluster.nvidia_workloads import RDMA
from .._k8s.objects import GPU_RESOURCE
from .kubelet_refusals import VALIDATE
from .nodes import Node, pod_name
from .packing import Demand, slots
from .results import Cause
from .words import listed


def losses_in_the_way(demand: Demand, nodes: Sequence[Node]) -> Iterator[Cause]:
    """On the nodes that would have room for the pod, but for what they have lost."""
    hopeful = []
    for node in (nodes[index] for index in sorted(demand.allowed)):
        restored = {
            name: count if _is_gone(name, node) else node.free[name] + node.lost(name)
            for name, count in demand.requests.items()
        }
        if slots(restored, demand.requests):
            hopeful.append(node)
    for resource, count in demand.requests.items():
        short = [node for node in hopeful if node.free[resource] < count]
        if short and GPU_RESOURCE.fullmatch(resource):
            yield {"cause": _has_lost(resource, short), "cure": VALIDATE}
        elif short:
            yield _restart_plugin(resource, short)


def lost_network(resource: str, nodes: Sequence[Node]) -> Iterator[Cause]:
    """For a device other than a GPU, which is most often a network card."""
    sick = [node for node in nodes if node.lost(resource) or _is_gone(resource, node)]
    if sick and not GPU_RESOURCE.fullmatch(resource):
        yield _restart_plugin(resource, sick)


def _is_gone(resource: str, node: Node) -> bool:
    """Minutes after a plugin has died, kubelet sets the capacity to 0 too. A GPU's is also 0 after a change of MIG."""
    is_listed = resource in ((node.source.get("status") or {}).get("capacity") or {})
    is_device = "/" in resource and not GPU_RESOURCE.fullmatch(resource)
    return is_device and is_listed and not node.allocatable[resource]


def _has_lost(resource: str, nodes: Sequence[Node]) -> str:
    extent = "some of " if any(node.allocatable[resource] for node in nodes) else ""
    names = listed([node.name for node in nodes])
    return (
        f"the node {names} has lost {extent}its {resource}"
        if len(nodes) == 1
        else f"the nodes {names} have lost {extent}their {resource}"
    )


def _restart_plugin(resource: str, nodes: Sequence[Node]) -> Cause:
    pods = [pod_name(node.programs[RDMA]) for node in nodes if RDMA in node.programs]
    return {
        "cause": _has_lost(resource, nodes),
        "cure": f"Restart the device plugin for {resource} on {listed([node.name for node in nodes])}, by deleting its "
        f"pod{f' {listed(pods)}' if pods else ''}. If the resource stays away, read that pod's log.",
    }
