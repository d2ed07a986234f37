"""Read what validation needs of a cluster: only with get and list, and never a Secret."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from ...module_utils._base.errors import GpuError
from .._cluster.installation import RUNTIME_CLASSES
from .._cluster.nvidia_workloads import VALIDATOR, Workload, workload_of
from .._intent.documents import load_yaml
from .._intent.intent import plugin_version
from .._intent.setting_types import ClusterSettings
from .._k8s.client import ApiError, Kube
from .._k8s.dra_api import read_gpu_pools
from .._k8s.objects import KubeObject, labels_of, name_of, owner
from .._k8s.trimmed_pods import trimmed
from .cluster_view import CUDA_TEST, PLUGIN_TEST, ClusterView

COMBINED = "(combined from similar events): "
ECHOES = ("Error: ErrImagePull", "Error: ImagePullBackOff")  # they follow the event that says why
REVISION_LABEL = "controller-revision-hash"
MAX_LOGS = 100
MAX_SILENT_NODES = 2  # each costs a wait
LOG_LIMITS = {"tailLines": 100, "limitBytes": 1 << 16}
LOG_REFUSED = "its log needs the permission to get pods/log"


def read_view(
    kube: Kube, settings: ClusterSettings, listed: Iterable[KubeObject] | None, only_node: str | None = None
) -> ClusterView:
    """Without logs, which a poll has no use for. With no pods `listed`, it asks for those of the DaemonSets."""
    daemonsets = _workloads(kube, "daemonsets")
    pods = _by_node_and_owner(_pods_of(kube, daemonsets) if listed is None else listed, daemonsets)

    @cache
    def configs(namespace: str, name: str) -> dict[str, object] | None:
        found = kube.get(f"/api/v1/namespaces/{namespace}/configmaps/{name}")
        return None if found is None else {key: _document(text) for key, text in found.get("data", {}).items()}

    @cache
    def warnings(namespace: str) -> dict[str, str]:
        """By the object's uid, or by its name where the event gives no uid."""
        events = kube.items(f"/api/v1/namespaces/{namespace}/events", fieldSelector="type=Warning")
        latest = {}
        for event in sorted(events, key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or ""):
            subject, message = event["involvedObject"], event.get("message", "").removeprefix(COMBINED)
            if message not in ECHOES:
                latest[subject.get("uid") or subject.get("name")] = message
        return latest

    def warning(item: KubeObject) -> str:
        latest = warnings(item["metadata"]["namespace"])
        return latest.get(item["metadata"]["uid"]) or latest.get(name_of(item), "")

    revisions = cache(lambda namespace: _current_revisions(kube, namespace))
    return ClusterView(
        release=settings["nvidia_device_plugin_release"],
        version=plugin_version(settings),
        handlers={name_of(runtime_class): runtime_class["handler"] for runtime_class in kube.items(RUNTIME_CLASSES)},
        now=kube.now,
        daemonsets=daemonsets,
        pods=pods,
        configs=configs,
        warning=warning,
        deployments=cache(lambda: _workloads(kube, "deployments")),
        current_revision=lambda daemonset: revisions(daemonset.namespace).get(daemonset.item["metadata"]["uid"]),
        gpu_pools=cache(lambda: read_gpu_pools(kube, only_node)),
        log=lambda _pod, _container, _previous: "",
        wants_exporter=bool(settings["dcgm_exporter_enabled"]),
    )


class LogReader:
    """A log only adds to a finding, so one that cannot be had stops nothing."""

    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        self.logs: dict[tuple[str, str, bool], str] = {}
        self.silent_nodes: set[str] = set()  # whose kubelets the API server cannot reach

    def __call__(self, pod: KubeObject, container: str, is_previous: bool) -> str:
        key, node = (pod["metadata"]["uid"], container, is_previous), _node_name(pod)
        is_worth_asking = node not in self.silent_nodes and len(self.silent_nodes) < MAX_SILENT_NODES
        if key not in self.logs and len(self.logs) < MAX_LOGS and is_worth_asking:
            self.logs[key] = self._read(pod, container, is_previous)
        return self.logs.get(key, "")

    def _read(self, pod: KubeObject, container: str, is_previous: bool) -> str:
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name_of(pod)}/log"
        previous = "true" if is_previous else "false"
        try:
            text = self.kube.text("GET", path, None, False, container=container, previous=previous, **LOG_LIMITS)
        except GpuError as error:
            status = error.status if isinstance(error, ApiError) else 0
            if status in (401, 403):
                return LOG_REFUSED
            if status not in (400, 404):
                self.silent_nodes.add(_node_name(pod))
            return ""
        return "" if text.startswith("unable to retrieve container logs") else text


def _workloads(kube: Kube, kind: str) -> list[Workload]:
    return list(filter(None, map(workload_of, kube.items(f"/apis/apps/v1/{kind}"))))


def _pods_of(kube: Kube, daemonsets: Sequence[Workload]) -> Iterator[KubeObject]:
    queries = {(daemonset.namespace, _selector(daemonset.item)) for daemonset in daemonsets}
    for daemonset in daemonsets:
        if daemonset.program == VALIDATOR:
            queries |= {(daemonset.namespace, f"app={test}") for test in (CUDA_TEST, PLUGIN_TEST)}
    seen = set()
    for namespace, selector in sorted(queries):
        for pod in kube.items(f"/api/v1/namespaces/{namespace}/pods", labelSelector=selector):
            if pod["metadata"]["uid"] not in seen:
                seen.add(pod["metadata"]["uid"])
                yield pod


def _selector(daemonset: KubeObject) -> str:
    return ",".join(f"{key}={value}" for key, value in daemonset["spec"]["selector"].get("matchLabels", {}).items())


def _by_node_and_owner(
    pods: Iterable[KubeObject], daemonsets: Sequence[Workload]
) -> dict[tuple[str, str], list[KubeObject]]:
    uids = {daemonset.item["metadata"]["uid"] for daemonset in daemonsets}
    namespaces = {daemonset.namespace for daemonset in daemonsets}
    found = defaultdict(list)
    for pod in pods:
        if pod["metadata"].get("namespace") not in namespaces or pod["metadata"].get("deletionTimestamp"):
            continue
        if owner(pod).get("uid") in uids:
            found[_node_name(pod), owner(pod)["uid"]].append(trimmed(pod))
        elif (test := labels_of(pod).get("app")) in (CUDA_TEST, PLUGIN_TEST):
            found[_node_name(pod), test].append(trimmed(pod))
        elif adopter := next((daemonset for daemonset in daemonsets if _would_adopt(daemonset, pod)), None):
            found[_node_name(pod), adopter.item["metadata"]["uid"]].append(trimmed(pod))
    return found


def _would_adopt(daemonset: Workload, pod: KubeObject) -> bool:
    """A pod has no owner for a while after `kubectl delete --cascade=orphan`, or a restore from a backup."""
    selector = daemonset.item["spec"]["selector"].get("matchLabels")
    return (
        not owner(pod)
        and pod["metadata"]["namespace"] == daemonset.namespace
        and bool(selector)
        and selector.items() <= labels_of(pod).items()
        and any(container["name"] == daemonset.container["name"] for container in pod["spec"]["containers"])
    )


def _node_name(pod: KubeObject) -> str:
    """Until it is scheduled, a DaemonSet's pod names its node only in its affinity."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", ())
    names = (name for term in terms for field in term.get("matchFields", ()) for name in field.get("values", ()))
    return str(pod["spec"].get("nodeName") or next(names, ""))


def _current_revisions(kube: Kube, namespace: str) -> dict[str, str]:
    """By DaemonSet uid. Going back to an earlier template gives its revision the highest number again."""
    try:
        revisions = list(kube.items(f"/apis/apps/v1/namespaces/{namespace}/controllerrevisions"))
    except ApiError as error:
        if error.status != 403:
            raise
        return {}
    revisions.sort(key=lambda revision: revision["revision"])
    return {owner(revision).get("uid", ""): labels_of(revision).get(REVISION_LABEL, "") for revision in revisions}


def _document(text: str) -> object:
    try:
        return load_yaml(text)
    except GpuError as error:
        return error
