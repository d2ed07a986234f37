"""Which pods a node's change would disturb, and whether the node must go out of service for it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...module_utils._runtime.runtimes import HANDLER
from .._hostplan.sharing import is_mps
from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject, annotations_of, full_name, gpu_requests, gpu_resources, labels_of, owner
from .._k8s.trimmed_pods import STATIC_POD_HASH
from .node_marks import CONFIG_LABEL, RELEASE_LABEL, changes_stack, config_label, roll_of


class Disruption(NamedTuple):
    reasons: list[str]  # each needs consent
    evictions: list[KubeObject]
    awaited: list[KubeObject]  # the GPU pods that gpu_drain lets end by themselves
    rolls: bool


def belongs_to_node(pod: KubeObject) -> bool:
    """A DaemonSet's pod or a static pod, which an eviction would only restart in the same place."""
    return owner(pod).get("kind") == "DaemonSet" or STATIC_POD_HASH in annotations_of(pod)


def uses_gpus(pod: KubeObject) -> bool:
    """Only a claim says which driver it is for, so any counts. NVIDIA's own DaemonSets have the RuntimeClass too."""
    if gpu_requests(pod) or pod["spec"].get("resourceClaims"):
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


def empties_node(survey: Surveyed) -> bool:
    return plans_reboot(survey) or (survey["extra"] is not None and survey["extra"]["evicts"] == "all pods")


def changes_mps(survey: Surveyed, node: KubeObject) -> bool:
    """MPS clients die with their daemon, and the daemon cannot start beside other jobs."""
    if survey["config"] is None:
        return False
    before, after = labels_of(node).get(CONFIG_LABEL), config_label(survey)
    return before != after and (is_mps(before) or is_mps(after))


def interrupts_service(survey: Surveyed, node: KubeObject) -> bool:
    """With no driver the cards are idle, but a plugin that is waiting offers them as soon as one is loaded."""
    may_serve = is_serving(node) or survey["stack"] == "operator"
    changes_cards = survey["needs_idle_gpus"] or "layout" in survey["work"]["mig"]["steps"]
    return (may_serve and changes_cards) or changes_stack(survey, node)


def may_disrupt(survey: Surveyed, node: KubeObject) -> bool:
    if survey["disrupts"] or survey["needs_idle_gpus"]:
        return True
    return interrupts_service(survey, node) or changes_mps(survey, node)


def unevictable_users(pods: Iterable[KubeObject]) -> list[str]:
    """As reasons to ask for consent."""
    users = filter(belongs_to_node, gpu_users(pods))
    return [f"take the GPUs from under {full_name(pod)}, which no drain evicts" for pod in users]


def drain_of(survey: Surveyed, pods: list[KubeObject], everything: bool) -> Disruption:
    """What it takes to free the node's GPUs or, with `everything`, to empty it."""
    leaving = sorted(evictable(pods, everything), key=full_name)
    lets_jobs_end = survey["drain"] != "evict"
    awaited = gpu_users(leaving) if lets_jobs_end else []
    evictions = [pod for pod in leaving if not (lets_jobs_end and uses_gpus(pod))]
    reasons = []
    if evictions:
        reasons.append("evict 1 running pod" if len(evictions) == 1 else f"evict {len(evictions)} running pods")
    return Disruption(reasons + unevictable_users(pods), evictions, awaited, rolls=True)


def disruption_of(survey: Surveyed, node: KubeObject, pods: list[KubeObject]) -> Disruption:
    must_roll = roll_of(node) is not None or survey["extra"] is not None
    if not may_disrupt(survey, node):
        return Disruption([], [], [], must_roll)
    drain = drain_of(survey, pods, empties_node(survey))
    reasons = survey["disrupts"] + drain.reasons
    # An idle node rolls too: only a cordon keeps it idle, and it offers nothing meanwhile.
    # The plugin's own step cordons for a change of MPS alone, but it runs no hook.
    has_hooks = is_serving(node) and any(survey["hooks"].values())
    rolls = must_roll or has_hooks or bool(reasons or drain.awaited) or interrupts_service(survey, node)
    return drain._replace(reasons=reasons, rolls=rolls)
