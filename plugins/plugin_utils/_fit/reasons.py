"""Why a job does not fit, and what would."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from .._k8s.objects import GPU_RESOURCE, only_gpus
from .nodes import Node
from .packing import Demand, Room, pack_greedily, shortage, slots, total_slots
from .words import amount, counted, listed
from .workload import Group, gpus_needed

MAX_CAUSES = 5


def why_not(groups: Sequence[Group], demands: Sequence[Demand], nodes: Sequence[Node], rooms: Sequence[Room]) -> str:
    for resource, needed in gpus_needed(groups).items():
        if needed > sum(node.allocatable[resource] for node in nodes):
            offered = _supply(resource, [(node, node.allocatable[resource]) for node in nodes])
            return f"{resource}: needs {needed}, the cluster has {offered}"
    for group, demand in zip(groups, demands, strict=True):
        for resource, asked in only_gpus(demand.requests).items():
            most, index = max((node.allocatable[resource], index) for index, node in enumerate(nodes))
            if asked > most:
                largest = _supply(resource, [(nodes[index], most)])
                return f"{resource}: {counted(1, group.noun)} needs {asked} on one node, the largest has {largest}"
        if (room_for := total_slots(demand, rooms)) < group.replicas:
            return f"{_describe(group)}: there is room for {room_for or 'none'} ({_causes(group, nodes, rooms)})"
    if short := shortage(demands, rooms):
        resource, needed, _free = short
        usable = sorted({index for demand in demands if resource in demand.requests for index in demand.allowed})
        free = _supply(resource, [(nodes[index], rooms[index].get(resource, 0)) for index in usable])
        return f"{resource}: needs {amount(resource, needed)}, the nodes it may use have {free} free"
    return f"there is room for each of {listed([_describe(group) for group in groups])}, but not for all at once"


def what_would_fit(groups: Sequence[Group], demands: Sequence[Demand], rooms: Sequence[Room]) -> list[str]:
    """Smaller forms of the job that fit now. They change one group: the hungriest that can make the difference."""
    gpu_groups = [number for number, group in enumerate(groups) if len(only_gpus(group.pod.requests)) == 1]
    for number in sorted(gpu_groups, key=lambda number: (-gpus_needed([groups[number]]).total(), -number)):
        others = [counted(group.replicas, group.noun) for other, group in enumerate(groups) if other != number]
        # A job has one master, and a Pod has no replicas to raise.
        can_grow = groups[number].noun.endswith("worker") or groups[number].replicas > 1
        if shapes := dict.fromkeys(filter(all, _smaller_shapes(number, demands, rooms, can_grow))):
            changed = (f"{counted(replicas, groups[number].noun)} of {size}" for replicas, size in shapes)
            return [listed([*(others if len(others) < 4 else ["the other pods"]), shape], 4) for shape in changed]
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
    """From 1 to `most`, or 0 if it holds for none."""
    return bisect_left(range(1, most + 1), True, key=lambda number: not holds(number))


def _supply(resource: str, counts: Sequence[tuple[Node, int]]) -> str:
    """Whole cards, MIG instances and shares go by one name, and are never added together."""
    if not GPU_RESOURCE.fullmatch(resource):
        return amount(resource, sum(count for _node, count in counts))
    totals: Counter[str] = Counter()
    for node, count in counts:
        if count:
            totals[node.unit(resource)] += count
    if len(totals) < 2 and "share" not in totals:
        return str(totals.total())
    return listed(
        [f"{count} {unit}{'' if count == 1 else 's'}" for unit, count in sorted(totals.items(), reverse=True)]
    )


def _describe(group: Group) -> str:
    gpus = listed([f"{count} {name}" for name, count in _devices(group).items()])
    return counted(group.replicas, group.noun) + (f" of {gpus}" if gpus else "")


def _devices(group: Group) -> dict[str, int]:
    return {**only_gpus(group.pod.requests), **group.pod.claimed}


def _causes(group: Group, nodes: Sequence[Node], rooms: Sequence[Room]) -> str:
    """What limits each node that has the group's kind of GPU. Nodes with one cause make one entry."""
    requests, gpus = group.pod.requests, _devices(group)
    causes: dict[str, list[str]] = {}
    for node, room in zip(nodes, rooms, strict=False):
        if gpus and not any(node.allocatable[name] for name in gpus):
            continue
        scarcest = min((*gpus, *requests), key=lambda name: slots(room, {name: requests[name]}))
        free, offered = amount(scarcest, room.get(scarcest, 0)), amount(scarcest, node.allocatable[scarcest])
        lack = f"{free} of {offered} {scarcest} free"
        if scarcest not in gpus:
            lack += f" and a pod asks for {amount(scarcest, requests[scarcest])}"
        causes.setdefault(group.pod.obstacle(node.source) or lack, []).append(node.name)
    commonest_first = sorted(causes, key=lambda cause: -len(causes[cause]))
    entries = [f"{listed(causes[cause])}: {cause}" for cause in commonest_first]
    more = [f"{len(entries) - MAX_CAUSES} more causes"] if len(entries) > MAX_CAUSES else []
    return "; ".join(entries[:MAX_CAUSES] + more) or (
        "no node has such devices" if nodes else "the cluster has no node"
    )
