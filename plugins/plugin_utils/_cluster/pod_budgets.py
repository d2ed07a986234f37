"""Which PodDisruptionBudgets protect a pod."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._k8s.client import Kube
from .._k8s.objects import KubeObject, full_name
from .._k8s.scheduling import Requirement


class PodBudgets:
    """Reads the budgets of each namespace once."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._by_namespace: dict[str, list[KubeObject]] = {}

    def protecting(self, pod: KubeObject) -> list[KubeObject]:
        namespace = pod["metadata"]["namespace"]
        if namespace not in self._by_namespace:
            path = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
            self._by_namespace[namespace] = list(self._kube.items(path))
        return [budget for budget in self._by_namespace[namespace] if _selects(budget, pod)]

    def too_tight_for(self, pods: Collection[KubeObject]) -> Iterator[tuple[KubeObject, list[KubeObject]]]:
        """Those that allow some evictions now, and fewer than these would need. Each comes with its pods."""
        for budget in {full_name(budget): budget for pod in pods for budget in self.protecting(pod)}.values():
            covered = [pod for pod in pods if budget in self.protecting(pod)]
            if 0 < budget.get("status", {}).get("disruptionsAllowed", 0) < len(covered):
                yield budget, covered


def allows_none_now(budget: KubeObject) -> bool:
    return not budget.get("status", {}).get("disruptionsAllowed")


def never_allows_one(budget: KubeObject) -> bool:
    """Whether it allows no eviction although all its pods are healthy, so that waiting for a replacement is no use."""
    return is_whole(budget) and allows_none_now(budget)


def is_whole(budget: KubeObject) -> bool:
    status = budget.get("status", {})
    is_counted = status.get("observedGeneration") == budget["metadata"].get("generation")
    is_healthy = status.get("currentHealthy", 0) >= status.get("expectedPods", 0)
    return is_counted and is_healthy and not status.get("disruptedPods")


def _selects(budget: KubeObject, pod: KubeObject) -> bool:
    """No selector selects no pod, and an empty one selects all."""
    selector = budget["spec"].get("selector")
    if selector is None:
        return False
    requirements = [Requirement(key, "In", [value]) for key, value in selector.get("matchLabels", {}).items()]
    for rule in selector.get("matchExpressions", ()):
        requirements.append(Requirement(rule["key"], rule["operator"], rule.get("values", [])))
    return all(requirement.holds(pod) for requirement in requirements)
