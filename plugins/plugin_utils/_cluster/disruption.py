"""Which pods a node's turn would disturb, and what of that needs consent."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...module_utils._base.record import NodeRecord
from ...module_utils._facts.gpu_usage import MPS_SERVER
from ...module_utils._runtime.runtimes import HANDLER
from .._k8s.client import Kube
from .._k8s.objects import (
    KubeObject,
    annotations_of,
    full_name,
    gpu_resources,
    has_claims,
    labels_of,
    owner,
    pod_requests,
)
from .._k8s.trimmed_pods import STATIC_POD_HASH, trimmed
from .gpu_operator.operands import is_operator_test
from .node_marks import RELEASE_LABEL
from .turn import Turn

# Plugins offer NVIDIA's cards under many names. To take a pod for a job in error costs only a question or a wait.
ANY_GPU_RESOURCE = re.compile(r"(?=.*/).*(nvidia\.com|gpu|cuda)", re.IGNORECASE)
DAEMONS = (MPS_SERVER, "nv-hostengine", "dcgm-exporter")  # they keep a card open, and do no job's work


class CardUse(NamedTuple):
    """Who has a process on a card, whatever they asked Kubernetes for."""

    pod_uids: frozenset[str] = frozenset()
    strangers: tuple[str, ...] = ()  # the processes outside any pod


NO_USE = CardUse()


class Disruption(NamedTuple):
    reasons: list[str]  # each needs consent
    evictions: list[KubeObject]
    awaited: list[str]  # the jobs that gpu_drain lets end by themselves


def card_use(facts: NodeRecord) -> CardUse:
    processes = [process for gpu in facts["gpus"] for process in gpu["processes"]]
    jobs = [process for process in processes if not process.get("name", "").startswith(DAEMONS)]
    return CardUse(
        frozenset(uid for job in jobs if (uid := job.get("pod_uid"))),
        tuple(sorted({f"{job.get('name')} (pid {job['pid']})" for job in jobs if not job.get("pod_uid")})),
    )


def belongs_to_node(pod: KubeObject) -> bool:
    """A DaemonSet's pod, a static pod or a test of the GPU Operator's, which would only restart in the same place."""
    return owner(pod).get("kind") == "DaemonSet" or STATIC_POD_HASH in annotations_of(pod) or is_operator_test(pod)


def uses_gpus(pod: KubeObject, use: CardUse = NO_USE) -> bool:
    """Only a claim says which driver it is for, so any counts. NVIDIA's own DaemonSets have the RuntimeClass too."""
    if is_operator_test(pod):
        return False
    if any(map(ANY_GPU_RESOURCE.match, pod_requests(pod["spec"]))) or has_claims(pod):
        return True
    if pod["metadata"].get("uid") in use.pod_uids:
        return True
    return pod["spec"].get("runtimeClassName") == HANDLER and not belongs_to_node(pod)


def gpu_users(pods: Iterable[KubeObject], use: CardUse = NO_USE) -> list[KubeObject]:
    return [pod for pod in pods if uses_gpus(pod, use)]


def evictable(pods: Iterable[KubeObject], everything: bool, use: CardUse = NO_USE) -> list[KubeObject]:
    """Those that can reach a GPU or, before a reboot, all that a drain would take."""
    return [pod for pod in pods if not belongs_to_node(pod) and (everything or uses_gpus(pod, use))]


def jobs_among(pods: Iterable[KubeObject], use: CardUse) -> list[str]:
    """All that can end by itself, and so be waited for."""
    return [*sorted(map(full_name, evictable(pods, False, use))), *use.strangers]


def is_serving(node: KubeObject) -> bool:
    """Whether a GPU pod could start here at any moment."""
    return RELEASE_LABEL in labels_of(node) or bool(gpu_resources(node, "allocatable"))


def disruption_of(turn: Turn, pods: Collection[KubeObject], use: CardUse = NO_USE) -> Disruption:
    if turn.evicts == "no pod":
        return Disruption(list(turn.disrupts), [], [])
    lets_jobs_end = turn.drain != "evict"
    leaving = sorted(evictable(pods, turn.evicts == "all pods", use), key=full_name)
    evictions = [pod for pod in leaving if not (lets_jobs_end and uses_gpus(pod, use))]
    reasons = list(turn.disrupts)
    if evictions:
        reasons.append("evict 1 running pod" if len(evictions) == 1 else f"evict {len(evictions)} running pods")
    for pod in filter(belongs_to_node, gpu_users(pods, use)):
        reasons.append(f"take the GPUs from under {full_name(pod)}, which no drain evicts")
    return Disruption(reasons, evictions, jobs_among(pods, use) if lets_jobs_end else [])


def pods_by_node(kube: Kube, nodes: Collection[str], use: CardUse = NO_USE) -> dict[str, list[KubeObject]]:
    """The pods that a change could disturb. Those of a whole cluster may be held at once."""
    pods: dict[str, list[KubeObject]] = defaultdict(list)
    for pod in kube.active_pods_on(nodes):
        if not belongs_to_node(pod) or uses_gpus(pod, use):
            pods[pod["spec"]["nodeName"]].append(trimmed(pod))
    return pods
