"""What evicting a pod would cost, and whether it can be evicted at all. The plan prints both."""

from __future__ import annotations

from collections.abc import Iterable

from .._k8s.client import Kube
from .._k8s.objects import KubeObject, full_name, name_of, owner
from .drain import BUDGET_FORBIDS, ask_to_leave
from .pod_budgets import PodBudgets, allows_none_now, never_allows_one


class EvictionRisks:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._budgets = PodBudgets(kube)
        self._jobs_on_last_try: dict[str, set[str]] = {}  # by namespace

    def warnings(self, pods: Iterable[KubeObject]) -> list[str]:
        return [f"warning: {risks}" for pod in pods if (risks := self._describe(pod))]

    def obstacles(self, pods: Iterable[KubeObject]) -> list[str]:
        return [obstacle for pod in pods if (obstacle := self._obstacle(pod))]

    def _describe(self, pod: KubeObject) -> str | None:
        risks = []
        for budget in self._budgets.protecting(pod):
            for_now = ", which allows no eviction now" if allows_none_now(budget) else ""
            risks.append(f"is protected by the PodDisruptionBudget {name_of(budget)}{for_now}")
        controller = owner(pod)
        if not controller:
            risks.append("has no controller, so it will not come back")
        elif controller["kind"] == "Job" and controller["name"] in self._last_tries(pod["metadata"]["namespace"]):
            risks.append(f"will not come back, as its Job {controller['name']} has no retry left")
        if volumes := [volume["name"] for volume in pod["spec"].get("volumes", ()) if is_local_data(volume)]:
            risks.append(f"loses its local data in {', '.join(volumes)}")
        return f"{full_name(pod)} {'; '.join(risks)}" if risks else None

    def _obstacle(self, pod: KubeObject) -> str | None:
        """What no waiting for a replacement would clear. The API server confirms it, as a budget spares some pods."""
        budgets = self._budgets.protecting(pod)
        names = " and ".join(map(name_of, budgets))
        if len(budgets) > 1 and ask_to_leave(self._kube, pod, dry_run=True) is not None:
            return (
                f"the drain cannot evict {full_name(pod)}, since Kubernetes evicts no pod that has several "
                f"PodDisruptionBudgets ({names}). Leave it one."
            )
        if any(map(never_allows_one, budgets)) and ask_to_leave(self._kube, pod, dry_run=True) == BUDGET_FORBIDS:
            return (
                f"the drain cannot evict {full_name(pod)} ({BUDGET_FORBIDS}), although all pods of the budget {names} "
                "are healthy. Let the pod end, add a replica, or loosen the budget."
            )
        return None

    def _last_tries(self, namespace: str) -> set[str]:
        if namespace not in self._jobs_on_last_try:
            jobs = self._kube.items(f"/apis/batch/v1/namespaces/{namespace}/jobs")
            self._jobs_on_last_try[namespace] = {name_of(job) for job in jobs if _fails_at_an_eviction(job)}
        return self._jobs_on_last_try[namespace]


def is_local_data(volume: KubeObject) -> bool:
    """Whether the volume ends with its pod. One in memory is usually /dev/shm, which holds no results."""
    return "ephemeral" in volume or ("emptyDir" in volume and volume["emptyDir"].get("medium") != "Memory")


def _fails_at_an_eviction(job: KubeObject) -> bool:
    """An eviction counts as a failure of the pod, unless the Job's policy says otherwise."""
    spec = job["spec"]
    for rule in spec.get("podFailurePolicy", {}).get("rules", ()):
        conditions = [condition["type"] for condition in rule.get("onPodConditions") or ()]
        if "DisruptionTarget" in conditions and rule["action"] != "Count":
            return bool(rule["action"] != "Ignore")
    return bool(spec.get("backoffLimitPerIndex") == 0 or job["status"].get("failed", 0) >= spec["backoffLimit"])
