"""What evicting a pod would cost, and whether it can be evicted at all. The plan prints both."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .._k8s.client import Kube
from .._k8s.objects import KubeObject, full_name, name_of, owner
from .disruption import NO_USE, CardUse, uses_gpus
from .drain import BUDGET_FORBIDS, ask_to_leave
from .jobs.membership import Jobs
from .pod_budgets import PodBudgets, allows_none_now, is_whole, never_allows_one


class EvictionRisks:
    def __init__(self, kube: Kube, use: CardUse = NO_USE) -> None:
        self._kube, self._use = kube, use
        self._budgets = PodBudgets(kube)
        self.jobs = Jobs(kube, use)

    def warnings(self, pods: Iterable[KubeObject]) -> list[str]:
        return [f"warning: {risks}" for pod in pods if (risks := self._describe(pod))]

    def obstacles(self, pods: Iterable[KubeObject]) -> list[str]:
        return [obstacle for pod in pods if (obstacle := self._obstacle(pod))]

    def obstacles_at_once(self, pods: Collection[KubeObject]) -> list[str]:
        """For the pods of one job."""
        return [
            f"the PodDisruptionBudget {full_name(budget)} does not let {len(covered)} pods of one job go at once, and "
            "one by one the job would be interrupted again and again. Loosen the budget, or use gpu_drain=wait."
            for budget, covered in self._budgets.too_tight_for(pods)
            if is_whole(budget)
        ]

    def _is_precious(self, pod: KubeObject) -> bool:
        return uses_gpus(pod, self._use) or self.jobs.of(pod) is not None

    def _describe(self, pod: KubeObject) -> str | None:
        risks = []
        for budget in self._budgets.protecting(pod):
            for_now = ", which allows no eviction now" if allows_none_now(budget) else ""
            if never_allows_one(budget) and not self._is_precious(pod):
                for_now += ", so the drain fails unless that budget yields to it"
            risks.append(f"is protected by the PodDisruptionBudget {name_of(budget)}{for_now}")
        controller = owner(pod)
        if not controller:
            risks.append("has no controller, so it will not come back")
        elif self.jobs.failed_by([pod]):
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
        is_stuck = any(map(never_allows_one, budgets)) and self._is_precious(pod)
        if is_stuck and ask_to_leave(self._kube, pod, dry_run=True) == BUDGET_FORBIDS:
            return (
                f"the drain cannot evict {full_name(pod)} ({BUDGET_FORBIDS}), although all pods of the budget {names} "
                "are healthy. Let the pod end, add a replica, or loosen the budget."
            )
        return None


def is_local_data(volume: KubeObject) -> bool:
    """Whether the volume ends with its pod. One in memory is usually /dev/shm, which holds no results."""
    return "ephemeral" in volume or ("emptyDir" in volume and volume["emptyDir"].get("medium") != "Memory")
