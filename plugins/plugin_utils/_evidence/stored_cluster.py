"""A cluster as a bundle holds it. It answers validation's requests as the API server did."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, TypedDict

from ...module_utils._base.errors import GpuError
from .._cluster.nvidia_workloads import workload_of
from .._k8s.certificates import Certificate
from .._k8s.client import NODES, PODS, ApiError, Kube, permission
from .._k8s.dra_api import read_gpu_pools, read_objects
from .._k8s.objects import KubeObject, labels_of, only, owner
from .._nvidia.dra import DRA_DRIVER
from .._validate.cluster_view import CUDA_TEST, PLUGIN_TEST
from .._validate.node_jobs import is_forgotten
from . import kept_fields

DAEMONSETS, DEPLOYMENTS = "/apis/apps/v1/daemonsets", "/apis/apps/v1/deployments"
NO_ANSWER = 0


class StoredCertificate(TypedDict):
    name: str
    starts: str
    expires: str


class Snapshot(TypedDict):
    now: str  # by the API server's clock
    certificates: list[StoredCertificate | None]  # the server's, and the kubeconfig's
    answers: dict[str, Any]  # by path: a list, an object or a log
    refusals: dict[str, int]  # by path: the status


class StoredCluster(Kube):
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.source, self.now = snapshot, "the bundle", datetime.fromisoformat(snapshot["now"])

    def items(self, path: str, **query: object) -> Iterator[KubeObject]:
        namespace = path.split("/")[4] if path.endswith("/pods") and path != PODS else None
        for item in self._answer(PODS if namespace else path):
            if namespace in (None, item["metadata"].get("namespace")) and _is_selected(item, query):
                yield item

    def get(self, path: str) -> KubeObject | None:
        try:
            return dict(self._answer(path))
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def text(self, method: str, path: str, body: object = None, retry: bool = True, **query: object) -> str:
        """Only logs are asked for as text."""
        return str(self._answer(log_key(path, query)))

    def certificates(self) -> tuple[Certificate | None, Certificate | None]:
        server, client = (
            Certificate(each["name"], *map(datetime.fromisoformat, (each["starts"], each["expires"]))) if each else None
            for each in self.snapshot["certificates"]
        )
        return server, client

    def _answer(self, path: str) -> Any:
        if path in self.snapshot["answers"]:
            return self.snapshot["answers"][path]
        if (status := self.snapshot["refusals"].get(path)) is None:
            raise GpuError(f"The bundle lacks {path}. Collect it again with this release.")
        needs = f" This needs the permission to {permission('GET', path)}." if status in (401, 403) else ""
        raise ApiError(status, f"The API server answered {status} to GET {path}.{needs}")


class CopyingCluster(StoredCluster):
    """It fetches what it is asked for and lacks, and answers from what it has kept of that."""

    def __init__(self, live: Kube, card_users: Collection[str]) -> None:
        super().__init__(Snapshot(now=live.now.isoformat(), certificates=[], answers={}, refusals={}))
        self.live, self.card_users = live, card_users
        self.credentials: set[str] = set()
        self._jobs: set[str] = set()  # the names and uids of the users' pods
        self._log_query: dict[str, object] = {}
        self.daemonsets = list(self.items(DAEMONSETS))
        # Pods before Nodes, as validation reads them.
        self._answer(PODS)
        self._answer(NODES)
        self.now, self.snapshot["now"] = live.now, live.now.isoformat()
        server, client = live.certificates()
        self.snapshot["certificates"] = [_stored(server, "kube-apiserver"), _stored(client, "")]
        self._fetch_for_later_checks()

    def text(self, method: str, path: str, body: object = None, retry: bool = True, **query: object) -> str:
        self._log_query = query
        return super().text(method, path, body, retry, **query)

    def _fetch_for_later_checks(self) -> None:
        """Other parsers may find other faults, and ask for more. The reports ask for claims."""
        paths = [DEPLOYMENTS]
        for namespace in sorted({daemonset["metadata"]["namespace"] for daemonset in self.daemonsets}):
            paths += [
                f"/api/v1/namespaces/{namespace}/events",
                f"/apis/apps/v1/namespaces/{namespace}/controllerrevisions",
            ]
        for path in paths:
            with suppress(ApiError):
                self._answer(path)
        if read_gpu_pools(self):
            read_objects(self, "resourceclaims")

    def _answer(self, path: str) -> Any:
        if path not in self.snapshot["answers"] and path not in self.snapshot["refusals"]:
            try:
                self.snapshot["answers"][path] = self._fetch(path)
            except ApiError as error:
                self.snapshot["refusals"][path] = error.status
            except GpuError:
                if not path.endswith(".log"):
                    raise
                self.snapshot["refusals"][path] = NO_ANSWER
        return super()._answer(path)

    def _fetch(self, path: str) -> object:
        live = self.live
        parent, kind = path.split("/")[-2:]
        if parent == "log":
            return live.text("GET", path.rpartition("/")[0], None, False, **self._log_query)
        if parent == "configmaps":
            return kept_fields.of_config_map(live.call("GET", path))
        if kind == "pods":
            return list(filter(None, map(self._pod, live.items(path))))
        if kind in ("daemonsets", "deployments"):
            workloads = list(filter(workload_of, live.items(path)))
            for item in workloads:
                self.credentials.update(kept_fields.credentials_in(item["spec"]["template"]["spec"]))
            return list(map(kept_fields.of_workload, workloads))
        if kind == "events":
            events = (self._event(event) for event in live.items(path, fieldSelector="type=Warning"))
            kept = (item["metadata"] for item in (*self.daemonsets, *self._answer(PODS)))
            subjects = {metadata.get(key) for metadata in kept for key in ("name", "uid")}
            return [event for event in events if not subjects.isdisjoint(event["involvedObject"].values())]
        if kind == "resourceslices":
            slices = live.items(path, fieldSelector=f"spec.driver={DRA_DRIVER}")
            return [kept_fields.with_fields(item, "spec") for item in slices]
        if kind in ("nodes", "resourceclaims"):
            return list(map(kept_fields.of_node if kind == "nodes" else kept_fields.of_claim, live.items(path)))
        return [kept_fields.with_fields(item, "handler", "revision") for item in live.items(path)]

    def _pod(self, pod: KubeObject) -> KubeObject | None:
        is_nvidia_s = labels_of(pod).get("app") in (CUDA_TEST, PLUGIN_TEST) or any(
            _may_own(daemonset, pod) for daemonset in self.daemonsets
        )
        if not is_nvidia_s and is_forgotten(pod, self.now):
            return None
        if kept := kept_fields.of_pod(pod, is_nvidia_s, self.card_users):
            self.credentials.update(kept_fields.credentials_in(pod["spec"]))
            if not is_nvidia_s:
                self._jobs.update(only(pod["metadata"], "name", "uid").values())
        return kept

    def _event(self, event: KubeObject) -> KubeObject:
        subject = event["involvedObject"]
        return kept_fields.of_event(event, (subject.get("uid") or subject.get("name")) in self._jobs)


def log_key(path: str, query: KubeObject) -> str:
    return f"{path}/{query['container']}{'.previous' if query['previous'] == 'true' else ''}.log"


def _may_own(daemonset: KubeObject, pod: KubeObject) -> bool:
    if uid := owner(pod).get("uid"):
        return bool(uid == daemonset["metadata"]["uid"])
    selector = daemonset["spec"]["selector"].get("matchLabels")
    is_beside = pod["metadata"].get("namespace") == daemonset["metadata"]["namespace"]
    return bool(is_beside and selector and selector.items() <= labels_of(pod).items())


def _stored(certificate: Certificate | None, telling_name: str) -> StoredCertificate | None:
    """Any other name is a person's or a site's."""
    if certificate is None:
        return None
    name = telling_name if certificate.name == telling_name else ""
    return {"name": name, "starts": certificate.starts.isoformat(), "expires": certificate.expires.isoformat()}


def _is_selected(item: KubeObject, query: KubeObject) -> bool:
    """Only the fields that a stored list was not already chosen by."""
    fields = {
        "metadata.name": item["metadata"].get("name"),
        "spec.nodeName": item.get("spec", {}).get("nodeName"),
        "status.phase": item.get("status", {}).get("phase"),
    }
    for term in filter(None, str(query.get("fieldSelector", "")).split(",")):
        key, _equals, value = term.partition("=")
        if key.rstrip("!") in fields and (fields[key.rstrip("!")] == value) == key.endswith("!"):
            return False
    labels = (term.partition("=") for term in filter(None, str(query.get("labelSelector", "")).split(",")))
    return all(labels_of(item).get(key) == value for key, _equals, value in labels)
