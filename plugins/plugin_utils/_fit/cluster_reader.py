"""What job fit asks of the API server beside Nodes and pods. A user may lack the right to any of it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial

from ...module_utils._base.errors import GpuError
from .._cluster.node_marks import CONFIG_LABEL
from .._k8s.client import ApiError, Kube, permission
from .._k8s.dra_api import read_objects
from .._k8s.objects import KubeObject, labels_of, name_of
from .._nvidia.plugin_config import DNS_NAME
from .custom_objects import CustomKind, Listing
from .dra.objects import PLURALS, DraObjects, dra_objects
from .fields import Field
from .policies import Policies, read_policies
from .words import listed

RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
LOG_BYTES = 1 << 17


def read_cluster_policies(kube: Kube, namespaces: Iterable[str]) -> Policies:
    paths = [("RuntimeClass", RUNTIME_CLASSES)]
    for namespace in namespaces:
        paths.append(("ResourceQuota", _in_namespace(namespace, "resourcequotas")))
        paths.append(("LimitRange", _in_namespace(namespace, "limitranges")))
    found: list[tuple[str, Field]] = []
    unread = {}
    for kind, path in paths:
        try:
            found += [(kind, Field(item, f"{kind} {name_of(item)}:")) for item in kube.items(path)]
        except ApiError as error:
            unread[kind] = _why_unread(error, path)
    policies = read_policies(found)
    policies.unread, policies.custom = unread, partial(read_custom_objects, kube)
    return policies


def read_custom_objects(kube: Kube, kind: CustomKind, namespace: str) -> Listing:
    """Any account may ask which APIs there are, so a cluster without the controller needs no permission for it."""
    path = f"/apis/{kind.api_group}"
    try:
        for version in _versions(kube, kind.api_group):
            path = f"{version}/namespaces/{namespace}/{kind.plural}" if namespace else f"{version}/{kind.plural}"
            if (items := _unless_not_served(kube, path)) is not None:
                return Listing({name_of(item): Field(item, f"{kind.name} {name_of(item)}:") for item in items})
    except ApiError as error:
        return Listing({}, _why_unread(error, path), is_refused=True)
    return Listing({}, f"the cluster has no {kind.plural}.{kind.api_group}")


def _versions(kube: Kube, api_group: str) -> list[str]:
    if not api_group:
        return ["/api/v1"]
    return [f"/apis/{each['groupVersion']}" for each in (kube.get(f"/apis/{api_group}") or {}).get("versions") or ()]


def _unless_not_served(kube: Kube, path: str) -> list[KubeObject] | None:
    try:
        return list(kube.items(path))
    except ApiError as error:
        if error.status != 404:
            raise
    return None


def read_dra_objects(kube: Kube, for_claims: bool) -> DraObjects:
    """Without `for_claims`, a cluster that has no devices is asked only once."""
    items: list[tuple[str, Field]] = []
    for kind, plural in PLURALS.items():
        found = read_objects(kube, plural)
        if found is None:
            return DraObjects(unread=f"that needs the permission to list {plural}.resource.k8s.io")
        if not found and not items and not for_claims:
            break
        items += [(kind, Field(item, f"{kind} {item['metadata']['name']}:")) for item in found]
    return dra_objects(items)


def parse_pod_name(text: str) -> tuple[str, str]:
    """A bare name is in the namespace default, as it is for kubectl."""
    match = re.fullmatch(r"(?:([^/\s]+) */ *)?([^/\s]+)", text.strip().lower())
    if not match or not all(DNS_NAME.fullmatch(part) for part in match.groups("default")):
        raise GpuError(f"gpu_fit_pod is {text!r:.100}. Set it to NAMESPACE/NAME, such as default/train-0.")
    return match[1] or "default", match[2]


def find_pod(kube: Kube, namespace: str, name: str) -> KubeObject:
    """By a list, which needs no permission beyond that for the table of free GPUs."""
    path = _in_namespace(namespace, "pods")
    for pod in kube.items(path, fieldSelector=f"metadata.name={name}"):
        return pod
    names = [name_of(pod) for pod in kube.items(path)]
    alike = [other for other in names if other.startswith(name)] or get_close_matches(name, names)
    hint = f"It has {listed(alike)}." if alike else "Write it as NAMESPACE/NAME."
    raise GpuError(
        f"gpu_fit_pod: the namespace {namespace} has no pod {name}. {hint} If a job's pods are never created, as when "
        "a quota refuses them, give its manifest to gpu_fit_manifest."
    )


class ClusterEvidence:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.unread: list[str] = []

    def log(self, pod: KubeObject, container: str, is_previous: bool) -> str:
        """Its start, where a program looks for its cards, and its end."""
        path = _in_namespace(pod["metadata"]["namespace"], f"pods/{name_of(pod)}/log")
        query = {"container": container, "previous": str(is_previous).lower(), "limitBytes": LOG_BYTES}
        try:
            start = self._kube.text("GET", path, None, False, **query)
            if len(start.encode()) < LOG_BYTES:
                return start
            return f"{start}\n{self._kube.text('GET', path, None, False, tailLines=200, **query)}"
        except GpuError as error:  # a log comes from kubelet, which may be away
            why = _why_unread(error, path) if isinstance(error, ApiError) else "it did not arrive"
            self.unread.append(f"the pod's log, as {why}")
            return ""

    def warning_event(self, pod: KubeObject) -> str:
        """The latest, apart from the scheduler's, which are over once the pod has a node."""
        path = _in_namespace(pod["metadata"]["namespace"], "events")
        selector = f"type=Warning,involvedObject.name={name_of(pod)},reason!=FailedScheduling"
        events = [
            event
            for event in self._list("the pod's events", path, fieldSelector=selector)
            if event["involvedObject"].get("uid") in (None, pod["metadata"]["uid"])
        ]
        latest = max(events, key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "", default={})
        return str(latest.get("message", ""))

    def cdi_strategies(self, plugin_pod: KubeObject, node: KubeObject) -> str:
        """The CDI strategies in the config that the node's label names, or else in any config."""
        files: dict[str, str] = {}
        for volume in plugin_pod["spec"].get("volumes") or ():
            if name := (volume.get("configMap") or {}).get("name"):
                path = _in_namespace(plugin_pod["metadata"]["namespace"], f"configmaps/{name}")
                try:
                    files.update((self._kube.get(path) or {}).get("data") or {})
                except ApiError as error:
                    self.unread.append(f"whether the plugin uses CDI, as {_why_unread(error, path)}")
        chosen = labels_of(node).get(CONFIG_LABEL, "")
        texts = [files[chosen]] if chosen in files else files.values()
        return " ".join(strategy for text in texts for strategy in re.findall(r"cdi-(?:cri|annotations)", text))

    def runtime_classes(self) -> dict[str, str]:
        """Their handlers, by name."""
        return {name_of(item): item["handler"] for item in self._list("the RuntimeClasses", RUNTIME_CLASSES)}

    def _list(self, what: str, path: str, **query: object) -> list[KubeObject]:
        try:
            return list(self._kube.items(path, **query))
        except ApiError as error:
            self.unread.append(f"{what}, as {_why_unread(error, path)}")
            return []


def _in_namespace(namespace: str, rest: str) -> str:
    return f"/api/v1/namespaces/{namespace}/{rest}"


def _why_unread(error: ApiError, path: str) -> str:
    if error.status == 403:
        return f"that needs the permission to {permission('GET', path)}"
    return f"the API server answered {error.status}"
