"""Whether a manifest's pods fit a cluster, now and when it is empty."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .._k8s.objects import KubeObject, is_active
from .manifest import Group, Workload
from .nodes import Cluster, Node, read_cluster
from .packing import Demand, Placement, Room, SearchLimitError, first_at_risk, pack
from .reasons import gpus_needed, what_would_fit, why_not
from .warnings import warnings_for
from .words import counted, listed


class Answer(NamedTuple):
    placement: Placement | None
    reason: str
    depends_on_order: bool = False


def judge(
    workloads: Sequence[Workload], nodes: Iterable[KubeObject], pods: Iterable[KubeObject]
) -> tuple[dict[str, Any], Cluster]:
    """The workloads are judged together, as they would be applied."""
    own: list[KubeObject] = []
    cluster = read_cluster(nodes, _pods_of_others(workloads, pods, own))
    owned = [(workload, group) for workload in workloads for group in workload.groups if group.replicas]
    groups = [group for _workload, group in owned]
    if len(workloads) > 1:
        groups = [_named(group, workload) for workload, group in owned]
    demands = [Demand(group.replicas, group.pod.requests, _allowed(group, cluster.nodes)) for group in groups]
    free = [node.free for node in cluster.nodes]
    now = _answer(groups, demands, cluster.nodes, free)
    empty = _answer(groups, demands, cluster.nodes, [node.allocatable for node in cluster.nodes])
    fits = now.placement is not None
    would_fit = [] if fits else what_would_fit(groups, demands, free)
    advice = f"; {would_fit[0]} would fit" + "".join(f", or {each}" for each in would_fit[1:]) if would_fit else ""
    warnings = warnings_for(groups, demands, cluster) if groups else []
    if own:
        warnings.append(f"It is already applied, with {counted(len(own), 'pod')}. What it holds is counted as free.")
    return {
        "fits": fits,
        "reason": now.reason + advice,
        "depends_on_order": now.depends_on_order,
        "fits_empty": fits or empty.placement is not None,
        "reason_empty": (now if fits and empty.placement is None else empty).reason,
        "depends_on_order_empty": empty.depends_on_order,
        "needs": dict(gpus_needed(groups)),
        "would_fit": would_fit,
        "held_by": [] if fits else _holders(demands, cluster.nodes),
        "placement": [
            {
                "workload": f"{workload.kind}/{workload.name}",
                "role": group.noun,
                "nodes": {cluster.nodes[index].name: count for index, count in sorted(where.items())},
            }
            for (workload, group), where in zip(owned, now.placement or (), strict=False)
        ],
        "warnings": warnings,
    }, cluster


def _pods_of_others(
    workloads: Sequence[Workload], pods: Iterable[KubeObject], own: list[KubeObject]
) -> Iterator[KubeObject]:
    """People ask about a job that is stuck half placed. Its own pods, put in `own`, must not count twice."""
    for pod in filter(is_active, pods):
        if any(workload.owns(pod) for workload in workloads):
            own.append(pod)
        else:
            yield pod


def _named(group: Group, workload: Workload) -> Group:
    return group._replace(noun=f"{workload.name or workload.kind} {group.noun}")


def _allowed(group: Group, nodes: Sequence[Node]) -> frozenset[int]:
    return frozenset(index for index, node in enumerate(nodes) if not group.pod.constraints.obstacle(node.source))


def _answer(groups: Sequence[Group], demands: Sequence[Demand], nodes: Sequence[Node], rooms: Sequence[Room]) -> Answer:
    try:
        placement = pack(demands, rooms)
    except SearchLimitError:
        return Answer(None, "no placement was found within the search's limit, though some order may give one", True)
    if placement is None:
        return Answer(None, why_not(groups, demands, nodes, rooms))
    if not groups:
        return Answer(placement, "it has no replicas")
    names = sorted({nodes[index].name for where in placement for index in where})
    room = f"there is room for {listed([counted(each.replicas, each.noun) for each in groups])} on {listed(names)}"
    try:
        at_risk = first_at_risk(demands, rooms)
    except SearchLimitError:
        return Answer(placement, f"{room}, but it may depend on the order of placement", True)
    if at_risk is None:
        return Answer(placement, room)
    risk = f"if the others go first, {counted(1, groups[at_risk].noun)} may be left waiting"
    return Answer(placement, f"{room}, but it depends on the order of placement: {risk}", True)


def _holders(demands: Sequence[Demand], nodes: Sequence[Node]) -> list[str]:
    """The pods that hold GPUs which the job could use."""
    return [
        name
        for index, node in enumerate(nodes)
        for name, gpus in node.holders
        if any(index in demand.allowed and gpus.keys() & demand.requests.keys() for demand in demands)
    ]
