"""Read what validation needs of a cluster: only with get and list, and never a Secret."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from ...module_utils._base.errors import GpuError
from .._cluster.installation import RUNTIME_CLASSES
from .._cluster.nvidia_workloads import Workload, workload_of
from .._intent.documents import load_yaml
from .._intent.intent import plugin_version
from .._intent.setting_types import ClusterSettings
from .._k8s.client import ApiError, Kube
from .._k8s.objects import KubeObject, name_of, only, owner
from .cluster_view import ClusterView

COMBINED = "(combined from similar events): "
MAX_LOGS = 50
LOG_LIMITS = {"tailLines": 100, "limitBytes": 1 << 16}
KEPT_OF_A_CONTAINER = ("name", "ready", "state", "lastState")


def read_view(kube: Kube, settings: ClusterSettings, listed: Iterable[KubeObject] | None) -> ClusterView:
    """Without logs, which a poll has no use for. With no pods `listed`, it asks for those of the DaemonSets."""
    daemonsets = _workloads(kube, "daemonsets")
    owners = {each.item["metadata"]["uid"] for each in daemonsets}
    pods = defaultdict(list)
    for pod in _pods_of(kube, daemonsets) if listed is None else listed:
        if (uid := owner(pod).get("uid", "")) in owners and not pod["metadata"].get("deletionTimestamp"):
            pods[_node_name(pod), uid].append(_essentials(pod))

    @cache
    def configs(namespace: str, name: str) -> dict[str, Any] | None:
        found = kube.get(f"/api/v1/namespaces/{namespace}/configmaps/{name}")
        return None if found is None else {key: _document(text) for key, text in found.get("data", {}).items()}

    @cache
    def warnings(namespace: str) -> dict[str, str]:
        events = kube.items(f"/api/v1/namespaces/{namespace}/events", fieldSelector="type=Warning")
        in_order = sorted(events, key=lambda event: event.get("lastTimestamp") or "")
        return {
            event["involvedObject"].get("uid"): event.get("message", "").removeprefix(COMBINED) for event in in_order
        }

    return ClusterView(
        release=settings["nvidia_device_plugin_release"],
        version=plugin_version(settings),
        handlers={name_of(each): each["handler"] for each in kube.items(RUNTIME_CLASSES)},
        now=kube.now,
        daemonsets=daemonsets,
        pods=pods,
        configs=configs,
        warning=lambda item: warnings(item["metadata"]["namespace"]).get(item["metadata"]["uid"], ""),
        deployments=cache(lambda: _workloads(kube, "deployments")),
        log=lambda _pod, _container, _previous: "",
        wants_exporter=bool(settings["dcgm_exporter_enabled"]),
    )


class LogReader:
    """A log only adds to a finding, so one that cannot be had stops nothing."""

    def __init__(self, kube: Kube) -> None:
        self.kube, self.left = kube, MAX_LOGS

    def __call__(self, pod: KubeObject, container: str, is_previous: bool) -> str:
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name_of(pod)}/log"
        # The container may have started or ended again since the pod was read.
        for previous in (is_previous, not is_previous):
            if self.left <= 0:
                break
            self.left -= 1
            try:
                text = self.kube.text("GET", path, None, False, container=container, previous=previous, **LOG_LIMITS)
            except GpuError as error:
                status = error.status if isinstance(error, ApiError) else 0
                if status in (401, 403):
                    return "its log needs the permission to get pods/log"
                if status not in (400, 404):
                    self.left = 0  # kubelets are out of reach, and each try would wait
            else:
                if text.strip() and not text.startswith("unable to retrieve container logs"):
                    return text
        return ""


def _workloads(kube: Kube, kind: str) -> list[Workload]:
    return list(filter(None, map(workload_of, kube.items(f"/apis/apps/v1/{kind}"))))


def _pods_of(kube: Kube, daemonsets: Iterable[Workload]) -> Iterator[KubeObject]:
    seen = set()
    for namespace, selector in sorted({(each.namespace, _selector(each.item)) for each in daemonsets}):
        for pod in kube.items(f"/api/v1/namespaces/{namespace}/pods", labelSelector=selector):
            if pod["metadata"]["uid"] not in seen:
                seen.add(pod["metadata"]["uid"])
                yield pod


def _selector(daemonset: KubeObject) -> str:
    return ",".join(f"{key}={value}" for key, value in daemonset["spec"]["selector"].get("matchLabels", {}).items())


def _node_name(pod: KubeObject) -> str:
    """Until it is scheduled, a DaemonSet's pod names its node only in its affinity."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", ())
    names = (name for term in terms for field in term.get("matchFields", ()) for name in field.get("values", ()))
    return str(pod["spec"].get("nodeName") or next(names, ""))


def _essentials(pod: KubeObject) -> KubeObject:
    """Whole, the pods of 5,000 nodes would take gigabytes."""
    status = pod.get("status", {})
    return {
        "metadata": only(pod["metadata"], "name", "namespace", "uid", "labels"),
        "spec": {
            kind: [only(each, "name", "image") for each in pod["spec"].get(kind, ())]
            for kind in ("initContainers", "containers")
        },
        "status": {
            **only(status, "phase"),
            "conditions": [each for each in status.get("conditions", ()) if each["type"] in ("Ready", "PodScheduled")],
            **{
                kind: [only(each, *KEPT_OF_A_CONTAINER) for each in status.get(kind, ())]
                for kind in ("initContainerStatuses", "containerStatuses")
            },
        },
    }


def _document(text: str) -> Any:
    try:
        return load_yaml(text)
    except GpuError as error:
        return error
