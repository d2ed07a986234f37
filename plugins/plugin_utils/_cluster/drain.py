"""Evicting pods from cordoned nodes, in such a way that a drain which cannot succeed destroys as little as possible."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from ...module_utils._base.errors import GpuError
from .._k8s.client import DISRUPTION_BUDGET, NAMESPACE_TERMINATING, TRANSIENT_STATUSES, ApiError, Kube, poll
from .._k8s.objects import KubeObject, full_name, name_of
from .fleet import some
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
    """Only the pods that it is given are evicted. A replacement that tolerates the cordon is left alone.

    A precious pod that cannot be evicted spares all others. Any other is asked again and again, as kubectl does, since
    its budget may yield to the drain itself. No budget may let only some pods of a group in `at_once` go.
    """

    def __init__(
        self,
        kube: Kube,
        pods: Sequence[KubeObject],
        is_precious: Callable[[KubeObject], bool],
        note_evictions: Callable[[list[KubeObject]], object],
        at_once: Sequence[Collection[KubeObject]] = (),
    ) -> None:
        self._kube, self._pods, self._is_precious, self._at_once = kube, pods, is_precious, at_once
        self._note_evictions = note_evictions
        self._nodes = sorted({pod["spec"]["nodeName"] for pod in pods})

    def wait_until_all_may_go(self, seconds: int, while_waiting: Callable[[], object]) -> None:
        self._until_empty(
            lambda: self._obstacles(_staying(self._live()), PodBudgets(self._kube)), seconds, while_waiting
        )

    def run(self, seconds: int, while_waiting: Callable[[], object]) -> list[str]:
        """Return the pods' names once they are all gone."""
        self._until_empty(self._evict_if_all_may_go, seconds, while_waiting)
        return sorted(map(full_name, self._pods))

    def _until_empty(
        self, look: Callable[[], dict[str, str]], seconds: int, while_waiting: Callable[[], object]
    ) -> None:
        def next_round() -> dict[str, str]:
            while_waiting()
            return look()

        if self._pods and (left := poll(next_round, lambda left: not left, seconds)):
            pods = "; ".join(f"{name} ({why})" for name, why in left.items())
            subject = f"{self._nodes[0]} was" if len(self._nodes) == 1 else f"{some(self._nodes)} were"
            message = f"{subject} not drained in {seconds} s (gpu_drain_timeout). Still there: {pods}."
            raise NodeError(self._nodes[0], message)

    def _live(self) -> list[KubeObject]:
        """In the order in which they were given."""
        live = {pod["metadata"]["uid"]: pod for node in self._nodes for pod in self._kube.active_pods(node)}
        return [live[pod["metadata"]["uid"]] for pod in self._pods if pod["metadata"]["uid"] in live]

    def _obstacles(self, pods: Sequence[KubeObject], budgets: PodBudgets) -> dict[str, str]:
        precious = list(filter(self._is_precious, pods))
        obstacles = {full_name(pod): why for pod in precious if (why := ask_to_leave(self._kube, pod, dry_run=True))}
        for names in (set(map(full_name, group)) for group in self._at_once):
            for budget, covered in budgets.too_tight_for([pod for pod in precious if full_name(pod) in names]):
                why = f"the PodDisruptionBudget {name_of(budget)} does not let {len(covered)} pods go at once"
                obstacles = dict.fromkeys(map(full_name, covered), why) | obstacles
        return obstacles

    def _evict_if_all_may_go(self) -> dict[str, str]:
        """Return the pods that are still there, and why."""
        pods, budgets = self._live(), PodBudgets(self._kube)
        left, staying = dict.fromkeys(map(full_name, pods), STOPPING), _staying(pods)
        # Two pods of one budget can each pass the dry run while only one may go, so the unprotected pods go last.
        staying.sort(key=lambda pod: (not budgets.protecting(pod), not self._is_precious(pod)))
        obstacles = self._obstacles(staying, budgets)
        evicted = []
        try:
            for pod in staying:
                name = full_name(pod)
                if obstacles:
                    left[name] = obstacles.get(name, SPARED)
                elif why := ask_to_leave(self._kube, pod, dry_run=False):
                    left[name] = why
                    if self._is_precious(pod):
                        obstacles[name] = why
                else:
                    evicted.append(pod)
        finally:
            self._note_evictions(evicted)
        return left


def _staying(pods: Sequence[KubeObject]) -> list[KubeObject]:
    return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]
