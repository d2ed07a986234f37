"""Evicting pods from one node, in such a way that a drain which cannot succeed destroys as little as possible."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...module_utils._base.errors import GpuError
from .._k8s.client import DISRUPTION_BUDGET, NAMESPACE_TERMINATING, TRANSIENT_STATUSES, ApiError, Kube, poll
from .._k8s.objects import KubeObject, full_name, name_of
from .node_control import NodeError
from .pod_budgets import PodBudgets

BUDGET_FORBIDS = "its PodDisruptionBudget allows no eviction now"
STOPPING = "still stopping"
SPARED = "not evicted, as another pod cannot be"


class NodeBusy(NodeError):
    """The node has jobs that may not be evicted, or was taken back. It is left as it is, and the roll goes on."""


def ask_to_leave(kube: Kube, pod: KubeObject, dry_run: bool) -> str | None:
    """Return what stands in the way for now, or None if the pod goes. Raise if asking again is no use."""
    namespace = pod["metadata"]["namespace"]
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name_of(pod), "namespace": namespace},
        # A StatefulSet's replacement has the same name, and may run on another node by now.
        "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}, "dryRun": ["All"] if dry_run else []},
    }
    try:
        kube.call("POST", f"/api/v1/namespaces/{namespace}/pods/{name_of(pod)}/eviction", eviction, retry=False)
    except ApiError as error:
        if error.status == 404 or NAMESPACE_TERMINATING in error.causes:
            return None
        if DISRUPTION_BUDGET in error.causes:
            return BUDGET_FORBIDS
        if error.status == 409 or error.status in TRANSIENT_STATUSES:
            return f"the API server answered {error.status}: {error.said}"
        raise
    except GpuError:
        return "the API server did not answer"
    return None


class Drain:
    """Only the pods that it is given are evicted. A replacement that tolerates the cordon is left alone."""

    def __init__(self, kube: Kube, node: str, pods: Sequence[KubeObject]) -> None:
        self._kube = kube
        self._node = node
        self._pods = pods
        self._uids = {pod["metadata"]["uid"] for pod in pods}
        self._budgets = PodBudgets(kube)

    def run(self, seconds: int, while_waiting: Callable[[], object]) -> list[str]:
        """Return the pods' names once they are all gone."""
        if not self._pods:
            return []

        def next_round() -> dict[str, str]:
            while_waiting()
            return self._evict_if_all_may_go()

        if left := poll(next_round, lambda left: not left, seconds):
            pods = "; ".join(f"{name} ({why})" for name, why in left.items())
            message = f"{self._node} was not drained in {seconds} s (gpu_drain_timeout). Still there: {pods}."
            raise NodeError(self._node, message)
        return sorted(map(full_name, self._pods))

    def _evict_if_all_may_go(self) -> dict[str, str]:
        """Return the pods that are still there, and why."""
        pods = [pod for pod in self._kube.active_pods(self._node) if pod["metadata"]["uid"] in self._uids]
        left = {full_name(pod): STOPPING for pod in pods}
        staying = [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]
        # Two pods of one budget can each pass the dry run while only one may go, so the unprotected pods go last.
        staying.sort(key=lambda pod: not self._budgets.protecting(pod))
        obstacles = {full_name(pod): why for pod in staying if (why := ask_to_leave(self._kube, pod, dry_run=True))}
        for pod in staying:
            name = full_name(pod)
            if obstacles:
                left[name] = obstacles.get(name, SPARED)
            elif why := ask_to_leave(self._kube, pod, dry_run=False):
                left[name] = obstacles[name] = why
        return left
