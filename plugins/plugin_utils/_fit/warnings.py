"""Where a job would get something else than its author expects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._k8s.objects import only_gpus
from .manifest import Group
from .nodes import SHARED, Cluster, Node
from .packing import Demand
from .reasons import gpus_needed
from .words import listed


def warnings_for(groups: Sequence[Group], demands: Sequence[Demand], cluster: Cluster) -> list[str]:
    needed = gpus_needed(groups)
    found = (
        [] if needed else ["The manifest asks for no GPU. Put nvidia.com/gpu under resources.limits of a container."]
    )
    for resource, count in needed.items():
        found += _other_names(resource, cluster.nodes)
        users = [(group, demand) for group, demand in zip(groups, demands, strict=False) if resource in demand.requests]
        for group, demand in users:
            found += _shares_as_cards(resource, group, [cluster.nodes[index] for index in sorted(demand.allowed)])
        usable = sorted({index for _group, demand in users for index in demand.allowed})
        found += _shared_memory(resource, count, [cluster.nodes[index] for index in usable])
        if waiting := cluster.waiting[resource]:
            found.append(f"Pods that wait for a node ask for {waiting} {resource}, and may be placed first.")
    return list(dict.fromkeys(found + [warning for group in groups for warning in group.pod.warnings]))


def _other_names(resource: str, nodes: Sequence[Node]) -> Iterator[str]:
    twin = resource.removesuffix(SHARED) if resource.endswith(SHARED) else resource + SHARED
    renamed = [node.name for node in nodes if node.allocatable[twin] and not node.allocatable[resource]]
    is_offered = any(node.allocatable[resource] for node in nodes)
    if renamed and twin.endswith(SHARED):
        yield f"On {listed(renamed)}, {resource} is shared and was renamed. Ask for {twin} to run there."
    elif renamed and not is_offered:
        yield f"On {listed(renamed)}, {twin} is not renamed to {resource}. Ask for {twin} to run there."
    elif not is_offered:
        offered = sorted({name for node in nodes for name in only_gpus(node.allocatable)})
        advice = f"The nodes offer {listed(offered, 8)}." if offered else "None offers any GPU: run validate.yml."
        yield f"No node offers {resource}. {advice}"


def _shares_as_cards(resource: str, group: Group, nodes: Sequence[Node]) -> Iterator[str]:
    asked = group.pod.largest_container[resource]
    for method, shares, refusal in (
        ("time-slicing", "time-slices", "With failRequestsGreaterThanOne"),
        ("mps", "MPS shares", "By default"),
    ):
        names = [node.name for node in nodes if (sharing := node.sharing(resource)) and sharing.method == method]
        if asked > 1 and names:
            yield (
                f"On {listed(names)}, {asked} of {resource} are {asked} {shares}, not {asked} cards: they may all be "
                f"of one card. {refusal} the plugin refuses such a container. Ask for 1, or select unshared nodes."
            )


def _shared_memory(resource: str, asked: int, nodes: Sequence[Node]) -> Iterator[str]:
    """Where there would be more time-slices in use than cards."""
    sliced = [(node, each) for node in nodes if (each := node.sharing(resource)) and each.method == "time-slicing"]
    cards = sum(node.allocatable[resource] // (sharing.replicas or 1) for node, sharing in sliced)
    if sliced and asked + sum(node.used[resource] for node, _sharing in sliced) > cards:
        even = [each.memory_mib // each.replicas for _node, each in sliced if each.memory_mib and each.replicas]
        share = f" An even share is {min(even)} MiB." if even else ""
        yield (
            f"On {listed([node.name for node, _sharing in sliced])}, pods would share a card's memory, and no limit is "
            f"enforced.{share} Cap it in the job; TensorFlow takes it all unless TF_FORCE_GPU_ALLOW_GROWTH is true."
        )
