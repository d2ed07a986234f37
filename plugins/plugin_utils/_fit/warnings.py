"""Where a job would get something else than its author expects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._k8s.objects import only_gpus, pod_requests
from .._k8s.runtime_class import misses_runtime_class
from .admission import with_resource_tolerations
from .lost_devices import lost_network
from .nodes import Cluster, Node
from .packing import Demand
from .pod import Pod
from .suggestions import labels_meant, resources_meant
from .words import listed, sentence
from .workload import Group, gpus_needed

NOT_CHECKED = "Not checked, and may still keep a pod waiting"
ASKS_FOR_NO_GPU = "The manifest asks for no GPU. Put nvidia.com/gpu under resources.limits of a container."


def warnings_for(groups: Sequence[Group], demands: Sequence[Demand], cluster: Cluster) -> list[str]:
    needed = gpus_needed(groups)
    found: list[str] = []
    for resource in dict.fromkeys(
        name for group in groups for name in pod_requests(group.pod.spec) if _is_a_device(name)
    ):
        found += resources_meant(resource, cluster.nodes)
        found += [f"{sentence(each['cause'])} {each['cure']}" for each in lost_network(resource, cluster.nodes)]
    if not any(group.pod.asks_for_gpus for group in groups):
        found.append(ASKS_FOR_NO_GPU)
    for resource, count in needed.items():
        users = [(group, demand) for group, demand in zip(groups, demands, strict=True) if resource in demand.requests]
        for group, demand in users:
            found += _shares_as_cards(resource, group.pod, [cluster.nodes[index] for index in sorted(demand.allowed)])
        usable = [
            cluster.nodes[index] for index in sorted({index for _user, demand in users for index in demand.allowed})
        ]
        found += _shared_memory(resource, count, usable)
        found += _mixed_units(resource, usable)
        if waiting := cluster.waiting[resource]:
            found.append(f"Pods that wait for a node ask for {waiting} {resource}, and may be placed first.")
    for group, demand in zip(groups, demands, strict=True):
        gpus = only_gpus(group.pod.requests)
        offering = {
            index: node for index, node in enumerate(cluster.nodes) if all(node.allocatable[name] for name in gpus)
        }
        found += labels_meant(group.pod.constraints, list(offering.values()))
        found += _tolerations(group.pod, list(offering.values()), cluster)
        found += _runtime_class(group.pod, [node for index, node in offering.items() if index in demand.allowed])
        if group.pod.has_gpus_only_at_its_start:
            found.append("Only an init container asks for a GPU. The pod holds it, but its other containers get none.")
    return list(dict.fromkeys(found))


def _is_a_device(resource: str) -> bool:
    return "/" in resource or "gpu" in resource.lower()


def _tolerations(pod: Pod, nodes: Sequence[Node], cluster: Cluster) -> Iterator[str]:
    """For a taint named after the GPUs, which some API servers tolerate by themselves."""
    tolerant = with_resource_tolerations(pod).constraints
    barred = [node for node in nodes if pod.constraints.obstacle(node.source) and not tolerant.obstacle(node.source)]
    if not barred:
        return
    key = pod.constraints.untolerated_taints(barred[0].source)[0].key
    advice = f"To run on {listed([node.name for node in barred])}, add a toleration for {key} with operator Exists."
    if cluster.adds_tolerations is None:
        advice += (
            " An API server with the plugin ExtendedResourceToleration adds it by itself, as those of GKE, EKS and "
            "AKS do. Nothing shows that this one has it."
        )
    yield advice


def _runtime_class(pod: Pod, nodes: Sequence[Node]) -> Iterator[str]:
    by_class: dict[str | None, list[str]] = {}
    for node in nodes:
        by_class.setdefault(node.needed_runtime_class(), []).append(node.name)
    for needed, names in by_class.items():
        if misses_runtime_class({"spec": pod.spec}, needed):
            yield (
                f"On {listed(names)}, a pod without runtimeClassName: {needed} starts but sees no GPU, unless NVIDIA's "
                "runtime is the node's default or the plugin uses CDI. Set it in the pod's spec."
            )


def _mixed_units(resource: str, nodes: Sequence[Node]) -> Iterator[str]:
    by_unit: dict[str, list[str]] = {}
    for node in nodes:
        if node.allocatable[resource]:
            by_unit.setdefault(node.unit(resource), []).append(node.name)
    if len(by_unit) > 1:
        meanings = "; ".join(f"a {unit} on {listed(names)}" for unit, names in sorted(by_unit.items(), reverse=True))
        yield f"One {resource} is not the same everywhere: it is {meanings}. Select nodes by nvidia.com/gpu.product."


def _shares_as_cards(resource: str, pod: Pod, nodes: Sequence[Node]) -> Iterator[str]:
    asked = pod.largest_request(resource)
    if asked < 2:
        return
    for method, shares, refusal in (
        ("time-slicing", "time-slices", "With failRequestsGreaterThanOne"),
        ("mps", "MPS shares", "By default"),
    ):
        names = [node.name for node in nodes if (sharing := node.sharing(resource)) and sharing["method"] == method]
        if names:
            yield (
                f"On {listed(names)}, {asked} of {resource} are {asked} {shares}, not {asked} cards: they may all be "
                f"of one card. {refusal} the plugin refuses such a container. Ask for 1, or select unshared nodes."
            )


def _shared_memory(resource: str, asked: int, nodes: Sequence[Node]) -> Iterator[str]:
    """Where there would be more time-slices in use than cards."""
    names, cards, in_use, even_shares = [], 0, asked, []
    for node in nodes:
        sharing = node.sharing(resource)
        if not sharing or sharing["method"] != "time-slicing":
            continue
        names.append(node.name)
        cards += node.allocatable[resource] // (sharing["replicas"] or 1)
        in_use += node.used[resource]
        if sharing["memory_mib"] and sharing["replicas"]:
            even_shares.append(sharing["memory_mib"] // sharing["replicas"])
    if names and in_use > cards:
        share = f" An even share is {min(even_shares)} MiB." if even_shares else ""
        yield (
            f"On {listed(names)}, pods would share a card's memory, and no limit is enforced.{share} "
            "Cap it in the job; TensorFlow takes it all unless TF_FORCE_GPU_ALLOW_GROWTH is true."
        )
