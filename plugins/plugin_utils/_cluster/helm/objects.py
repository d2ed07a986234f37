"""The objects of a Helm release, beside those that are live in the cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import merged
from ..._k8s.client import ApiError, Kube, poll
from ..._k8s.objects import KubeObject, labels_of, name_of, owner
from ..nvidia_workloads import DRA, GFD, MPS, PLUGIN, workload_of

CLUSTER_KINDS = ("ClusterRole", "ClusterRoleBinding", "DeviceClass")
NAMESPACED_KINDS = ("ConfigMap", "DaemonSet", "Deployment", "Role", "RoleBinding", "Service", "ServiceAccount")
COMPARED_FIELDS = ("spec", "data", "rules", "subjects")
RESTART_STAMP = "kubectl.kubernetes.io/restartedAt"
REVISION_LABEL = "controller-revision-hash"
# With this a DaemonSet leaves its running pods alone, and only new pods get its new template.
HOLD = {"updateStrategy": {"type": "OnDelete"}}
CONTROLLER_SECONDS = 60


class Comparison(NamedTuple):
    wanted: KubeObject
    live: KubeObject | None
    written: KubeObject | None  # `wanted` with the server's defaults; None if it is not live, or is rejected
    rejection: str = ""

    @property
    def title(self) -> str:
        return f"{self.wanted['kind']} {name_of(self.wanted)}"

    @property
    def differs(self) -> bool:
        if self.live is None or self.written is None:
            return True
        return any(self.written.get(field) != self.live.get(field) for field in COMPARED_FIELDS)

    def differs_in(self, spec_field: str) -> bool:
        """For a workload that is live."""
        if self.live is None:
            return False
        return self.written is None or self.written["spec"][spec_field] != self.live["spec"][spec_field]


def program_of_daemonset(item: KubeObject) -> str | None:
    """The plugin, GFD, the MPS daemon or the DRA driver: the programs that make a node's GPUs usable."""
    workload = workload_of(item) if item["kind"] == "DaemonSet" else None
    return workload.program if workload and workload.program in (PLUGIN, GFD, MPS, DRA) else None


class ReleaseObjects:
    def __init__(self, kube: Kube, namespace: str, release: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._ownership = {
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace},
        }

    def compare(self, objects: Iterable[KubeObject]) -> list[Comparison]:
        """Helm itself sees no change in an object that was edited or deleted by hand."""
        return [self._compare(item) for item in objects if item["kind"] in CLUSTER_KINDS + NAMESPACED_KINDS]

    def write(self, comparison: Comparison, holds_pods: bool) -> None:
        wanted = comparison.wanted
        if holds_pods and program_of_daemonset(wanted):
            wanted = merged(wanted, {"spec": HOLD})
        if comparison.live is None:
            self._kube.call("POST", self._collection(wanted), wanted)
        else:
            self._kube.call("PUT", self._path(wanted), wanted)

    def outdated_nodes(self, objects: Iterable[KubeObject]) -> set[str]:
        """The Nodes on which the plugin, GFD or the MPS daemon still runs an earlier template of its DaemonSet."""
        daemonsets = [self._once_observed(item) for item in objects if program_of_daemonset(item)]
        revisions = defaultdict(list)
        for revision in self._kube.items(f"/apis/apps/v1/namespaces/{self._namespace}/controllerrevisions"):
            revisions[owner(revision).get("uid")].append((revision["revision"], labels_of(revision)[REVISION_LABEL]))
        uids = [daemonset["metadata"]["uid"] for daemonset in daemonsets if daemonset]
        newest = {uid: max(revisions[uid])[1] for uid in uids if revisions[uid]}
        return {
            pod["spec"]["nodeName"]
            for pod in self._kube.items(f"/api/v1/namespaces/{self._namespace}/pods")
            if pod["spec"].get("nodeName")
            and (uid := owner(pod).get("uid")) in newest
            and labels_of(pod).get(REVISION_LABEL) != newest[uid]
        }

    def _once_observed(self, daemonset: KubeObject) -> KubeObject | None:
        def is_observed(live: KubeObject | None) -> bool:
            return live is None or live["status"].get("observedGeneration", 0) >= live["metadata"]["generation"]

        live = poll(lambda: self._kube.get(self._path(daemonset)), is_observed, CONTROLLER_SECONDS)
        if not is_observed(live):
            raise GpuError(
                f"Kubernetes did not take up the DaemonSet {name_of(daemonset)} in {CONTROLLER_SECONDS} s. "
                "Check that kube-controller-manager runs, and run again."
            )
        return live

    def _compare(self, item: KubeObject) -> Comparison:
        wanted, live = merged(item, {"metadata": self._ownership}), self._kube.get(self._path(item))
        if live is None or not any(field in wanted for field in COMPARED_FIELDS):
            return Comparison(wanted, live, live)
        # `kubectl rollout restart` is no edit, and taking its stamp away would restart the pods again.
        annotations = live.get("spec", {}).get("template", {}).get("metadata", {}).get("annotations", {})
        if stamp := annotations.get(RESTART_STAMP):
            wanted = merged(wanted, {"spec": {"template": {"metadata": {"annotations": {RESTART_STAMP: stamp}}}}})
        try:
            # A dry run fills in the server's defaults, so that added fields show as well as changed ones.
            return Comparison(wanted, live, self._kube.call("PUT", self._path(item), wanted, dryRun="All"))
        except ApiError as error:
            if error.status not in (400, 422):
                raise
            return Comparison(wanted, live, None, error.said)

    def _path(self, item: KubeObject) -> str:
        return f"{self._collection(item)}/{name_of(item)}"

    def _collection(self, item: KubeObject) -> str:
        root = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
        namespace = item["metadata"].get("namespace") or self._namespace
        scope = "" if item["kind"] in CLUSTER_KINDS else f"/namespaces/{namespace}"
        kind = item["kind"].lower()
        return f"{root}{scope}/{kind}{'es' if kind.endswith('s') else 's'}"
