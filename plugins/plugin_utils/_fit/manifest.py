"""From a manifest's documents to its workloads, and the policies that come with them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from .._intent.documents import load_documents
from .._nvidia.plugin_config import DNS_NAME, GPU
from .custom_objects import KAI, KUEUE, VOLCANO
from .dra.objects import DRA_KINDS
from .fields import Field, api_group_of
from .kinds import batch, core, ray, serving, train_job
from .misplaced import DECIDING, GPU_REQUEST, check_places
from .policies import POLICY_KINDS, Policies, read_policies
from .workload import Kind, Workload, gpus_needed

KINDS = (*core.KINDS, *batch.KINDS, *train_job.KINDS, *ray.KINDS, *serving.KINDS)
COUNTED = ", ".join(dict.fromkeys(kind.name for kind in KINDS if kind.name != "Service")) + " and Knative's Service"
MAX_GROUPS = 50
# These may name GPUs or containers, and run no pod.
IDLE_KINDS = (
    *POLICY_KINDS,
    *DRA_KINDS,
    *train_job.RUNTIMES,
    "ConfigMap",
    "Secret",
    "Node",
    "Namespace",
    "Event",
    "CustomResourceDefinition",
)
IDLE_GROUPS = (KUEUE, VOLCANO, KAI, "scheduling.x-k8s.io", "monitoring.coreos.com")
RUNTIME_KINDS = ("ServingRuntime", "ClusterServingRuntime")
OWN_GROUPS = ("", "apps", "batch", "policy", "autoscaling")
NVIDIA_DEVICE_CLASSES = ("gpu.nvidia.com", "mig.nvidia.com")


class Manifest(NamedTuple):
    workloads: list[Workload]
    policies: Policies
    warnings: list[str]
    not_checked: list[str]
    others: list[Field]  # the objects that run no pods


class _Object(NamedTuple):
    api_group: str | None  # None if it has no apiVersion
    kind: str
    item: Field

    def metadata(self, key: str) -> str:
        return self.item.at("metadata", key).text()

    @property
    def counted_as(self) -> Kind | None:
        for kind in KINDS:
            # With no apiVersion, a Job is Kubernetes's own, and so is a Service.
            is_in_group = kind.name != "Service" if self.api_group is None else self.api_group == kind.api_group
            if is_in_group and kind.name.lower() == self.kind.lower():
                return kind
        return None


def load_manifest(text: str | bytes) -> list[object]:
    """A key that is set twice hides its first value, which may be the GPU request."""
    return load_documents(text, unrepeatable={*DECIDING, "kind", GPU})


def parse_manifest(documents: object) -> Manifest:
    """Objects that run no pods, such as a Service, are passed over."""
    objects = list(_without_offspring(list(_objects(Field(documents, "manifest")))))
    others = [found for found in objects if not found.counted_as]
    not_checked = list(dict.fromkeys(filter(None, map(_pass_over, others))))
    workloads, warnings = [], []
    for found in objects:
        if kind := found.counted_as:
            workload, unknown_keys = _workload(kind, found, others)
            workloads.append(workload)
            warnings += unknown_keys
    if not workloads:
        kinds = ", ".join(sorted({found.kind for found in others}))
        state = f"holds only the kind {kinds:.200}" if kinds else "is empty"
        raise GpuError(f"The manifest {state}. It needs one of {COUNTED}.")
    if (templates := sum(len(workload.shape.groups) for workload in workloads)) > MAX_GROUPS:
        raise GpuError(f"The manifest has {templates} pod templates, and the limit is {MAX_GROUPS}. Split it.")
    policies = read_policies((found.kind, found.item) for found in others)
    return Manifest(workloads, policies, warnings, not_checked, [found.item for found in others])


def _objects(field: Field, list_kind: str = "", list_version: str = "") -> Iterator[_Object]:
    """The items of a PodList leave out their kind and their apiVersion."""
    if isinstance(field.value, list):
        for element in field.elements():
            yield from _objects(element, list_kind, list_version)
    elif field.value is not None:
        kind, version = field.at("kind").text() or list_kind, field.at("apiVersion").text() or list_version
        if not kind:
            raise field.error("has no kind, so it is not a Kubernetes object")
        if kind.lower().endswith("list") and "items" in field.mapping():
            yield from _objects(field.at("items"), kind[:-4], version if kind[:-4] else "")
        else:
            yield _Object(api_group_of(version) if version else None, kind, field)


def _without_offspring(objects: list[_Object]) -> Iterator[_Object]:
    """`kubectl get all` lists a Deployment, its ReplicaSets and their Pods, which are the same pods thrice."""
    listed = {
        (found.metadata("namespace"), found.kind, found.metadata("name")) for found in objects if found.counted_as
    }
    for found in objects:
        metadata = found.item.at("metadata")
        references = [entry for entry in metadata.at("ownerReferences").elements() if entry.at("controller").value]
        makers = [(reference.at("kind").text(), reference.at("name").text()) for reference in references]
        if makers:
            labels = metadata.at("labels")
            # A Deployment's ReplicaSet is named after it, and need not be listed.
            suffix = f"-{labels.child('pod-template-hash').text()}"
            makers += [("Deployment", name.removesuffix(suffix)) for _maker, name in makers if name.endswith(suffix)]
            makers += [(kind.name, labels.child(kind.label).text()) for kind in KINDS if kind.label in labels.mapping()]
        makers = [maker for maker in makers if maker != (found.kind, found.metadata("name"))]
        if not any((found.metadata("namespace"), *maker) in listed for maker in makers):
            yield found


def _pass_over(found: _Object) -> str | None:
    """Raise if an object that is not counted would take room. Return what cannot be known of it."""
    if found.kind in IDLE_KINDS or found.api_group in IDLE_GROUPS:
        return None
    body = {key: value for key, value in found.item.mapping().items() if key not in ("metadata", "status")}
    has_pods = _has_containers(body) and found.kind not in RUNTIME_KINDS  # a runtime's pods are a workload's
    if has_pods or _names_gpus(body):
        of_group = "" if found.api_group is None else f" of the API group {found.api_group or 'v1':.100}"
        namesakes = [kind.api_group or "v1" for kind in KINDS if kind.name.lower() == found.kind.lower()]
        counted = f"It is counted in {' and '.join(namesakes)}: check its apiVersion" if namesakes else ""
        raise GpuError(
            f"The kind {found.kind:.60}{of_group} is not one whose pods can be counted, and it names "
            f"{'containers' if has_pods else 'GPUs'}. {counted or f'Take it out, or ask about one of {COUNTED}'}."
        )
    if found.api_group is None or found.api_group in OWN_GROUPS or found.api_group.endswith(".k8s.io"):
        return None
    return f"any pods that the kind {found.kind:.60} makes or changes"


def _has_containers(value: object) -> bool:
    if isinstance(value, Mapping):
        return isinstance(value.get("containers"), list) or any(map(_has_containers, value.values()))
    return isinstance(value, list) and any(map(_has_containers, value))


def _names_gpus(value: object) -> bool:
    """In any form: as a resource, inside a patch or Helm values that are text, or as a count such as `gpus: 2`."""
    if isinstance(value, Mapping):
        counts = (key for key, count in value.items() if str(count).isdecimal() and str(count) != "0")
        return any("gpu" in key.lower() for key in counts) or any(map(_names_gpus, (*value, *value.values())))
    if isinstance(value, str):
        return bool(GPU_REQUEST.search(value)) or value in NVIDIA_DEVICE_CLASSES
    return isinstance(value, list) and any(map(_names_gpus, value))


def _workload(kind: Kind, found: _Object, others: list[_Object]) -> tuple[Workload, list[str]]:
    name = found.metadata("name") or found.metadata("generateName")
    namespace = found.metadata("namespace") or "default"
    item = Field(found.item.value, f"{kind.name} {name:.100}".strip() + ":")
    item.has_no_keys_but("apiVersion kind")
    item.pass_over("status")
    metadata = item.at("metadata")
    if metadata.at("namespace").value is not None and not DNS_NAME.fullmatch(namespace):
        raise metadata.at("namespace").error(f"is {namespace!r:.60}. Use lower case letters, digits and hyphens")
    metadata.pass_over("managedFields")
    notes = _follow_autoscaler(item, found, others)
    shape = kind.read(item)
    shape.notes += notes
    if any(key.endswith("exclusive-topology") for key in metadata.at("annotations").mapping()):
        shape.not_checked.append("exclusive placement by topology")
    unknown_keys = check_places(item, asks_for_gpus=bool(gpus_needed(shape.groups)))
    return Workload(kind, namespace, name, found.metadata("uid"), shape, metadata.at("labels").mapping()), unknown_keys


def _follow_autoscaler(item: Field, found: _Object, others: list[_Object]) -> list[str]:
    """Raise the replicas to the least that a HorizontalPodAutoscaler in the manifest keeps."""
    for scaler in others:
        if scaler.kind != "HorizontalPodAutoscaler" or scaler.metadata("namespace") != found.metadata("namespace"):
            continue
        spec = scaler.item.at("spec")
        target = spec.at("scaleTargetRef", "kind").text(), spec.at("scaleTargetRef", "name").text()
        if target == (found.kind, found.metadata("name")):
            replicas = max(item.at("spec", "replicas").replicas(1), spec.at("minReplicas").replicas(1))
            item.value["spec"] = {**item.at("spec").mapping(), "replicas": replicas}
            if (most := spec.at("maxReplicas").ceiling()) > replicas:
                return [f"may be scaled up to {most} replicas by its autoscaler, past the {replicas} counted"]
    return []
