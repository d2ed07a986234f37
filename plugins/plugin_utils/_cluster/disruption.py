"""Which pods a node's change would evict, and whether it needs consent."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...module_utils._runtime.runtimes import HANDLER
from .._hostplan.sharing import config_name, is_mps
from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject, annotations_of, full_name, gpu_requests, labels_of, owner
from .node_marks import CONFIG_LABEL, roll_of


class Disruption(NamedTuple):
    reasons: list[str]  # each needs consent
    evictions: list[str]
    rolls: bool


def evictable(pods: Iterable[KubeObject], everything: bool) -> list[KubeObject]:
    """Those that can reach a GPU or, before a reboot, all that a drain would take."""
    return [
        pod
        for pod in pods
        if owner(pod).get("kind") != "DaemonSet"
        and "kubernetes.io/config.mirror" not in annotations_of(pod)
        and (everything or gpu_requests(pod) or pod["spec"].get("runtimeClassName") == HANDLER)
    ]


def plans_reboot(survey: Surveyed) -> bool:
    return "reboot" in survey["work"]["driver"]["steps"]


def changes_mps(survey: Surveyed, node: KubeObject) -> bool:
    """MPS clients die with their daemon, and the daemon cannot start beside other jobs."""
    before, after = labels_of(node).get(CONFIG_LABEL), config_name(survey["config"]) if survey["config"] else None
    return before != after and (is_mps(before) or is_mps(after))


def may_disrupt(survey: Surveyed, node: KubeObject) -> bool:
    return bool(survey["disrupts"] or survey["needs_idle_gpus"] or changes_mps(survey, node))


def disruption_of(survey: Surveyed, node: KubeObject, pods: Iterable[KubeObject]) -> Disruption:
    evictions = sorted(map(full_name, evictable(pods, plans_reboot(survey)))) if may_disrupt(survey, node) else []
    reasons = survey["disrupts"] + (
        [f"evict {len(evictions)} running pod{'s' * (len(evictions) > 1)}"] if evictions else []
    )
    return Disruption(reasons, evictions, bool(reasons or roll_of(node)))
