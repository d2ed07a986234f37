"""Counting claims as resources, so that one packing serves them and the plugins' GPUs alike.

Each set of devices that a request would accept becomes a resource. Sets may overlap, so each union of them becomes one
too, which every request inside it draws on. By Hall's theorem the devices can be shared out just when all of these fit.
Requests that a constraint binds together become one more resource, of which a node has as many as it can serve.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._k8s.objects import KubeObject, full_name
from ..._k8s.resource_slices import Device, DeviceId, held_devices, holding_pods
from ..._nvidia.dra import DRA_DRIVER
from ..custom_objects import UnknownError
from ..nodes import Cluster
from ..workload import Group
from .bundles import Bundle
from .claims import ClaimReader, ImpossibleError, PodClaims, Request
from .objects import CLASS, DraObjects

MAX_SETS = 40
Sets = dict[frozenset[DeviceId], str]  # with the name of each as a resource


class Claimed(NamedTuple):
    groups: list[Group]  # whose pods ask for the new resources
    impossible: list[str]
    unknown: list[str]
    depends_on_choice: bool  # the scheduler may give one pod the very device that another needs


def add_gpu_devices(cluster: Cluster, objects: DraObjects, own_pods: Collection[str] = ()) -> None:
    """Under the names that the table of free GPUs shows."""
    by_resource: dict[str, set[DeviceId]] = {}
    for pool in objects.pools:
        for device in pool.devices:
            if pool.driver == DRA_DRIVER and not device.taints and not device.is_divided_on_demand:
                by_resource.setdefault(device.resource, set()).add(device.id)
    _add_resources(cluster, objects, {frozenset(ids): name for name, ids in by_resource.items()}, own_pods)


def count_claims(
    groups: Sequence[tuple[str, Group]], cluster: Cluster, objects: DraObjects, own_pods: Collection[str] = ()
) -> Claimed:
    """Each group comes with its namespace. The cluster's nodes gain the resources. What `own_pods` hold is free."""
    reader, impossible, unknown = ClaimReader(objects), [], []
    claims = [PodClaims([], [], None, []) for _group in groups]
    for number, (namespace, group) in enumerate(groups):
        try:
            if group.pod.spec.get("resourceClaims") and group.replicas:
                claims[number] = reader.claims_of(group.pod, namespace)
        except ImpossibleError as error:
            impossible.append(str(error))
        except UnknownError as error:
            unknown.append(str(error))
    users: Counter[str] = Counter()
    for (_namespace, group), of_pod in zip(groups, claims, strict=True):
        users.update(dict.fromkeys(of_pod.unallocated, group.replicas))
    if shared := sorted(name for name, pods in users.items() if pods > 1):
        unknown.append(f"several pods share the ResourceClaim {shared[0]} and so one node, which is not counted")
    requests = [request for of_pod in claims for request in of_pod.requests]
    sets = _with_unions(requests)
    if len(sets) > MAX_SETS:
        unknown.append("the claims' selectors overlap in too many ways")
    if unknown:
        return Claimed([group for _namespace, group in groups], impossible, unknown, False)
    _add_resources(cluster, objects, sets, own_pods)
    bundles = _add_bundles(cluster, objects, [bundle for of_pod in claims for bundle in of_pod.bundles], own_pods)
    changed = []
    for (_namespace, group), of_pod in zip(groups, claims, strict=True):
        claimed = {
            **group.pod.claimed,
            **_demand(of_pod.requests, sets),
            **Counter(map(bundles.__getitem__, of_pod.bundles)),
        }
        changed.append(group._replace(pod=replace(group.pod, claimed=claimed, nodes=of_pod.nodes)))
    # The counts then still prove a no, and no longer a yes.
    if any(request.bundle != bundle and request.devices & bundle.devices for bundle in bundles for request in requests):
        unknown.append("devices that a constraint binds could also serve another request, which is not counted")
    wanted = {request.devices for request in requests}
    overlap = any(one != other and one & other for one in wanted for other in wanted)
    pods = sum(group.replicas for group in changed if group.pod.claimed)
    return Claimed(changed, impossible, unknown, overlap and pods > 1)


def resources_from_claims(objects: DraObjects) -> set[str]:
    """The names, such as nvidia.com/gpu, that Kubernetes may serve from a DeviceClass where no plugin offers them."""
    classes = [item for key, item in objects.named.items() if key[0] == CLASS] if objects.pools else []
    return {name for item in classes if (name := item.at("spec", "extendedResourceName").text())}


def _with_unions(requests: Iterable[Request]) -> Sets:
    """A union of sets that do not overlap adds no limit. It stops once it is past MAX_SETS."""
    sets: Sets = {}
    for request in requests:
        is_taken = request.title in sets.values()  # long selectors are cut
        sets.setdefault(request.devices, f"{request.title} ({len(sets) + 1})" if is_taken else request.title)
    asked_for, waiting = dict(sets), list(sets)
    while waiting and len(sets) <= MAX_SETS:
        one = waiting.pop()
        for other, name in asked_for.items():
            if one & other and one | other not in sets:
                sets[one | other] = f"{sets[one]} or {name}"
                waiting.append(one | other)
    return sets


def _demand(requests: Iterable[Request], sets: Sets) -> Mapping[str, int]:
    demand: Counter[str] = Counter()
    for request in requests:
        for devices, name in sets.items():
            if request.devices <= devices:
                demand[name] += request.amount
    return demand


def _add_resources(cluster: Cluster, objects: DraObjects, sets: Sets, own_pods: Collection[str]) -> None:
    nodes = {node.name: node for node in cluster.nodes}
    node_of = {device.id: nodes[pool.node] for pool in objects.pools if pool.node in nodes for device in pool.devices}
    holder_of = _holders(objects, own_pods)
    for devices, name in sets.items():
        held: Counter[tuple[str, str]] = Counter()
        for device in devices & node_of.keys():
            node_of[device].allocatable[name] += 1
            if device in holder_of:
                node_of[device].used[name] += 1
                held[node_of[device].name, holder_of[device]] += 1
        for (node, holder), count in sorted(held.items()):
            nodes[node].holders.append((holder, {name: count}))


def _add_bundles(
    cluster: Cluster, objects: DraObjects, bundles: Iterable[Bundle], own_pods: Collection[str]
) -> dict[Bundle, str]:
    """Return the name of each as a resource."""
    names: dict[Bundle, str] = {}
    for bundle in dict.fromkeys(bundles):
        name = f"sets of devices with one {' and '.join(bundle.attributes):.120}"
        names[bundle] = f"{name} ({len(names) + 1})" if name in names.values() else name
    if not names:
        return names
    held = _holders(objects, own_pods)
    on_node: dict[str | None, list[Device]] = defaultdict(list)
    for pool in objects.pools:
        on_node[pool.node] += pool.devices
    for node in cluster.nodes:
        free = [device for device in on_node[node.name] if device.id not in held]
        for bundle, name in names.items():
            node.allocatable[name] = bundle.times_in(on_node[node.name])
            node.used[name] = node.allocatable[name] - bundle.times_in(free)
    return names


def _holders(objects: DraObjects, own_pods: Collection[str]) -> dict[DeviceId, str]:
    return {
        device: _holder(claim)
        for claim in objects.claims
        if not holding_pods(claim) or not set(holding_pods(claim)) <= set(own_pods)
        for device in held_devices(claim)
    }


def _holder(claim: KubeObject) -> str:
    return next(iter(holding_pods(claim)), f"the claim {full_name(claim)}")
