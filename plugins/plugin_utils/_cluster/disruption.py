"""Which pods a node's change would disturb, and whether the node must go out of service for it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...module_utils._runtime.runtimes import HANDLER
from .._hostplan.sharing import config_name, is_mps
from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject, annotations_of, full_name, gpu_requests, gpu_resources, labels_of, owner
from .._k8s.trimmed_pods import STATIC_POD_HASH
from .node_marks import CONFIG_LABEL, RELEASE_LABEL, roll_of


class Disruption(NamedTuple):
    reasons: list[str]  # each needs consent
    evictions: list[KubeObject]
    rolls: bool


def belongs_to_node(pod: KubeObject) -> bool:
    """A DaemonSet's pod or a static pod, which an eviction would only restart in the same place."""
    return owner(pod).get("kind") == "DaemonSet" or STATIC_POD_HASH in annotations_of(pod)


def uses_gpus(pod: KubeObject) -> bool:
    """NVIDIA's own DaemonSets have the RuntimeClass too, and ask for no GPU."""
    if gpu_requests(pod):
        return True
    return pod["spec"].get("runtimeClassName") == HANDLER and not belongs_to_node(pod)


def gpu_users(pods: Iterable[KubeObject]) -> list[KubeObject]:
    return [pod for pod in pods if uses_gpus(pod)]


def evictable(pods: Iterable[KubeObject], everything: bool) -> list[KubeObject]:
    """Those that can reach a GPU or, before a reboot, all that a drain would take."""
    return [pod for pod in pods if not belongs_to_node(pod) and (everything or uses_gpus(pod))]


def is_serving(node: KubeObject) -> bool:
    """Whether a GPU pod could start here at any moment."""
    return RELEASE_LABEL in labels_of(node) or bool(gpu_resources(node, "allocatable"))


def plans_reboot(survey: Surveyed) -> bool:
    """The machine that runs Ansible is never rebooted."""
    return "reboot" in survey["work"]["driver"]["steps"] and not survey["is_controller"]


def changes_mps(survey: Surveyed, node: KubeObject) -> bool:
    """MPS clients die with their daemon, and the daemon cannot start beside other jobs."""
    if survey["config"] is None:
        return False
    before, after = labels_of(node).get(CONFIG_LABEL), config_name(survey["config"])
    return before != after and (is_mps(before) or is_mps(after))


def interrupts_service(survey: Surveyed, node: KubeObject) -> bool:
    """With no driver the cards are idle, but a plugin that is waiting offers them as soon as one is loaded."""
    return is_serving(node) and (survey["needs_idle_gpus"] or "layout" in survey["work"]["mig"]["steps"])


def may_disrupt(survey: Surveyed, node: KubeObject) -> bool:
    if survey["disrupts"] or survey["needs_idle_gpus"]:
        return True
    return interrupts_service(survey, node) or changes_mps(survey, node)


def reasons_to_consent(evictions: list[KubeObject], pods: Iterable[KubeObject]) -> list[str]:
    reasons = []
    if evictions:
        reasons.append("evict 1 running pod" if len(evictions) == 1 else f"evict {len(evictions)} running pods")
    for pod in gpu_users(pods):
        if belongs_to_node(pod):
            reasons.append(f"take the GPUs from under {full_name(pod)}, which no drain evicts")
    return reasons


def disruption_of(survey: Surveyed, node: KubeObject, pods: list[KubeObject]) -> Disruption:
    if not may_disrupt(survey, node):
        return Disruption([], [], rolls=roll_of(node) is not None)
    evictions = sorted(evictable(pods, plans_reboot(survey)), key=full_name)
    reasons = survey["disrupts"] + reasons_to_consent(evictions, pods)
    # An idle node rolls too: only a cordon keeps it idle, and it offers nothing meanwhile.
    rolls = bool(reasons or roll_of(node) or interrupts_service(survey, node))
    return Disruption(reasons, evictions, rolls)
