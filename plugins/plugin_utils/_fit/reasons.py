"""Why a job does not fit, and what would."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from .._k8s.objects import only_gpus
from .manifest import Group
from .nodes import Node
from .packing import Demand, Room, pack_greedily, shortage, slots, total_slots
from .words import amount, counted, listed

MAX_CAUSES = 5


def gpus_needed(groups: Sequence[Group]) -> Counter[str]:
    needed: Counter[str] = Counter()
    for group in groups:
        needed.update({name: count * group.replicas for name, count in only_gpus(group.pod.requests).items()})
    return needed


def why_not(groups: Sequence[Group], demands: Sequence[Demand], nodes: Sequence[Node], rooms: Sequence[Room]) -> str:
    for resource, needed in gpus_needed(groups).items():
        if needed > (offered := sum(node.allocatable[resource] for node in nodes)):
            return f"{resource}: needs {needed}, the cluster has {offered}"
    for group, demand in zip(groups, demands, strict=False):
        for resource, asked in only_gpus(demand.requests).items():
            if asked > (most := max(node.allocatable[resource] for node in nodes)):
                return f"{resource}: {counted(1, group.noun)} needs {asked} on one node, the largest has {most}"
        if (room_for := total_slots(demand, rooms)) < group.replicas:
            return f"{_describe(group)}: there is room for {room_for or 'none'} ({_causes(group, nodes, rooms)})"
    if short := shortage(demands, rooms):
        resource, needed, free = short
        return f"{resource}: needs {amount(resource, needed)}, the nodes it may use have {amount(resource, free)} free"
    return f"there is room for each of {listed([_describe(group) for group in groups])}, but not for all at once"


def what_would_fit(groups: Sequence[Group], demands: Sequence[Demand], rooms: Sequence[Room]) -> list[str]:
    """Smaller forms of the job that fit now. They change one group: the hungriest that can make the difference."""
    gpu_groups = [number for number, group in enumerate(groups) if len(only_gpus(group.pod.requests)) == 1]
    for number in sorted(gpu_groups, key=lambda each: (-sum(gpus_needed([groups[each]]).values()), -each)):
        others = [counted(group.replicas, group.noun) for other, group in enumerate(groups) if other != number]
        # A job has one master, and a Pod has no replicas to raise.
        can_grow = groups[number].noun == "worker" or groups[number].replicas > 1
        if shapes := dict.fromkeys(filter(all, _smaller_shapes(number, demands, rooms, can_grow))):
            changed = (f"{counted(replicas, groups[number].noun)} of {size}" for replicas, size in shapes)
            return [listed([*(others if len(others) < 4 else ["the other pods"]), each], 4) for each in changed]
    return []


def _smaller_shapes(
    number: int, demands: Sequence[Demand], rooms: Sequence[Room], can_grow: bool
) -> Iterator[tuple[int, int]]:
    """Replicas and GPUs for each: pods of one GPU, fewer pods, and smaller pods. A 0 means that none fits."""
    demand = demands[number]
    ((resource, size),) = only_gpus(demand.requests).items()

    def fits(replicas: int, gpus: int) -> bool:
        changed = Demand(replicas, {**demand.requests, resource: gpus}, demand.allowed)
        return pack_greedily([*demands[:number], changed, *demands[number + 1 :]], rooms) is not None

    if not fits(1, 1):
        return
    if can_grow:
        yield _largest(lambda replicas: fits(replicas, 1), demand.replicas * size), 1
    yield _largest(lambda replicas: fits(replicas, size), demand.replicas - 1), size
    yield demand.replicas, _largest(lambda gpus: fits(demand.replicas, gpus), size - 1)


def _largest(holds: Callable[[int], bool], most: int) -> int:
    least = 0
    while least < most:
        middle = (least + most + 1) // 2
        least, most = (middle, most) if holds(middle) else (least, middle - 1)
    return least


def _describe(group: Group) -> str:
    gpus = listed([f"{count} {name}" for name, count in only_gpus(group.pod.requests).items()])
    return counted(group.replicas, group.noun) + (f" of {gpus}" if gpus else "")


def _causes(group: Group, nodes: Sequence[Node], rooms: Sequence[Room]) -> str:
    """What limits each node that has the group's kind of GPU. Nodes with one cause make one entry."""
    requests, gpus = group.pod.requests, only_gpus(group.pod.requests)
    causes: dict[str, list[str]] = {}
    for node, room in zip(nodes, rooms, strict=False):
        if gpus and not any(node.allocatable[name] for name in gpus):
            continue
        scarcest = min((*gpus, *requests), key=lambda name: slots(room, {name: requests[name]}))
        free, offered, asked = (amount(scarcest, each.get(scarcest, 0)) for each in (room, node.allocatable, requests))
        lack = f"{free} of {offered} {scarcest} free" + ("" if scarcest in gpus else f" and a pod asks for {asked}")
        causes.setdefault(group.pod.constraints.obstacle(node.source) or lack, []).append(node.name)
    entries = [f"{listed(names)}: {cause}" for cause, names in sorted(causes.items(), key=lambda each: -len(each[1]))]
    more = [f"{len(entries) - MAX_CAUSES} more causes"] if len(entries) > MAX_CAUSES else []
    return "; ".join(entries[:MAX_CAUSES] + more) or "the cluster has no node"
