"""The pods that a manifest would run at the same time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from .._k8s.objects import GPU_RESOURCE, KubeObject, labels_of, owner
from .fields import Field
from .pod import Pod, parse_pod

REPLICA_SPECS = {"PyTorchJob": "pytorchReplicaSpecs", "TFJob": "tfReplicaSpecs", "MPIJob": "mpiReplicaSpecs"}
KINDS = ("Pod", "Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob", *REPLICA_SPECS)
MAX_GROUPS = 50


class Group(NamedTuple):
    """Pods that are alike, such as a job's workers."""

    noun: str
    replicas: int
    pod: Pod


class Workload(NamedTuple):
    kind: str
    namespace: str
    name: str
    uid: str
    groups: list[Group]

    def owns(self, pod: KubeObject) -> bool:
        metadata = pod.get("metadata") or {}
        if not metadata or metadata.get("namespace", "default") != self.namespace:
            return False
        if self.kind == "Pod":
            is_waiting = metadata.get("name") == self.name and not pod["spec"].get("nodeName")
            return is_waiting or metadata.get("uid") == self.uid
        controller = owner(pod).get("kind"), owner(pod).get("name")
        if self.kind == "Deployment":
            return controller == ("ReplicaSet", f"{self.name}-{labels_of(pod).get('pod-template-hash')}")
        return controller == (self.kind, self.name)


def parse_manifest(manifest: object) -> list[Workload]:
    """Objects that run no pods, such as a Service, are passed over."""
    workloads, other_kinds = [], set()
    for kind, item in _without_offspring(list(_objects(Field(manifest, "manifest")))):
        if known := next((each for each in KINDS if each.lower() == kind.lower()), None):
            workloads.append(_workload(known, item))
        elif _takes_room(item.at("spec").value):
            raise GpuError(f"The kind {kind:.60} is not one whose pods can be counted: {', '.join(KINDS)}.")
        else:
            other_kinds.add(kind)
    if not workloads:
        found = f"holds only the kind {', '.join(sorted(other_kinds)):.200}" if other_kinds else "is empty"
        raise GpuError(f"The manifest {found}. It needs one of {', '.join(KINDS)}.")
    if (templates := sum(len(each.groups) for each in workloads)) > MAX_GROUPS:
        raise GpuError(f"The manifest has {templates} pod templates, and the limit is {MAX_GROUPS}. Split it.")
    return workloads


def _objects(field: Field, implied_kind: str = "") -> Iterator[tuple[str, Field]]:
    """Each with its kind, which the items of a PodList leave out."""
    if isinstance(field.value, list):
        for each in field.elements():
            yield from _objects(each, implied_kind)
    elif field.value is not None:
        kind = field.at("kind").text() or implied_kind
        if not kind:
            raise field.error("has no kind, so it is not a Kubernetes object")
        yield from _objects(field.at("items"), kind[:-4]) if kind.lower().endswith("list") else [(kind, field)]


def _without_offspring(objects: list[tuple[str, Field]]) -> Iterator[tuple[str, Field]]:
    """`kubectl get all` lists a Deployment, its ReplicaSets and their Pods, which are the same pods thrice."""
    workloads = {
        (item.at("metadata", "namespace").text(), kind, item.at("metadata", "name").text())
        for kind, item in objects
        if kind in KINDS
    }
    for kind, item in objects:
        metadata = item.at("metadata")
        references = metadata.at("ownerReferences").elements()
        makers = [
            (each.at("kind").text(), each.at("name").text()) for each in references if each.at("controller").value
        ]
        # A Deployment's ReplicaSet is named after it, and need not be listed.
        suffix = f"-{metadata.at('labels', 'pod-template-hash').text()}" if makers else ""
        makers += [("Deployment", name.removesuffix(suffix)) for _maker, name in makers if name.endswith(suffix)]
        if not any((metadata.at("namespace").text(), *maker) in workloads for maker in makers):
            yield kind, item


def _takes_room(value: object) -> bool:
    if isinstance(value, dict):
        names_a_gpu = any(GPU_RESOURCE.fullmatch(str(key)) for key in value)
        return names_a_gpu or isinstance(value.get("containers"), list) or any(map(_takes_room, value.values()))
    return isinstance(value, list) and any(map(_takes_room, value))


def _workload(kind: str, item: Field) -> Workload:
    namespace, name, uid = (item.at("metadata", key).text() for key in ("namespace", "name", "uid"))
    spec = Field(item.at("spec").value, f"{kind} {name}".strip() + ": spec")
    return Workload(kind, namespace or "default", name, uid, _groups(kind, spec))


def _groups(kind: str, spec: Field) -> list[Group]:
    if kind == "Pod":
        return [Group("pod", 1, parse_pod(spec))]
    if kind == "CronJob":
        return _groups("Job", spec.at("jobTemplate", "spec"))
    if kind == "Job":
        at_once = spec.at("parallelism").replicas(1)
        return [_group("pod", min(at_once, spec.at("completions").replicas(at_once)), spec)]
    if kind not in REPLICA_SPECS:
        return [_group("pod", spec.at("replicas").replicas(1), spec)]
    roles = {role.lower(): field for role, field in spec.at(REPLICA_SPECS[kind]).entries().items()}
    if not roles:
        raise spec.at(REPLICA_SPECS[kind]).error("is missing or empty. Check its spelling and indentation")
    return [
        _group(
            "parameter server" if role == "ps" else role,
            # The MPI operator alone starts no worker unless told how many.
            field.at("replicas").replicas(0 if (kind, role) == ("MPIJob", "worker") else 1),
            field,
        )
        for role, field in roles.items()
    ]


def _group(noun: str, replicas: int, holder: Field) -> Group:
    return Group(noun, replicas, parse_pod(holder.at("template", "spec")))
