"""Evicting jobs from all their nodes at once, and telling when they have found nodes again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TypedDict

from ..._k8s.client import Kube
from ..._k8s.objects import KubeObject, owner
from ..disruption import CardUse, evictable, uses_gpus
from ..drain import Drain
from ..pod_budgets import PodBudgets, never_allows_one
from ..turn import Turn
from .membership import Job, Jobs

RESTART_SECONDS = 400  # the Job controller waits for up to six minutes before it replaces a pod


class Interrupted(TypedDict):
    namespace: str
    keys: list[str]
    placed: int  # its pods that had a node
    at: float


def evict_jobs(
    kube: Kube,
    turns: Collection[Turn],
    use: CardUse,
    before_they_go: Callable[[list[Job]], object],
    while_waiting: Callable[[], object],
    note_evictions: Callable[[list[KubeObject]], object],
) -> list[str]:
    """From cordoned nodes. Return the pods that were evicted, which are none if the nodes run no job."""
    evicting = [turn for turn in turns if turn.has_consent and turn.drain == "evict" and turn.evicts != "no pod"]
    leaving = [
        pod for turn in evicting for pod in evictable(kube.active_pods(turn.node), turn.evicts == "all pods", use)
    ]
    jobs, budgets = Jobs(kube, use), PodBudgets(kube)
    if not (members := [pod for pod in leaving if jobs.of(pod)]):
        return []
    # Other pods go first, while their replacements may still start anywhere. But a budget that allows no eviction at
    # all, as Longhorn's, may be waiting for the job itself to leave.
    others = [
        pod
        for pod in leaving
        if not jobs.of(pod) and (uses_gpus(pod, use) or not any(map(never_allows_one, budgets.protecting(pod))))
    ]
    seconds = min(turn.drain_seconds for turn in evicting)
    by_job = [[pod for pod in members if jobs.of(pod) is job] for job in jobs.among(members)]
    of_jobs = Drain(kube, [pod for pods in by_job for pod in pods], lambda _pod: True, note_evictions, by_job)
    of_jobs.wait_until_all_may_go(seconds, while_waiting)
    evicted = Drain(kube, others, lambda pod: uses_gpus(pod, use), note_evictions).run(seconds, while_waiting)
    before_they_go(jobs.among(members))
    return evicted + of_jobs.run(seconds, while_waiting)


def interruption_of(job: Job, now: float) -> Interrupted:
    placed = [pod for pod in job.pods if _is_placed(pod) and owner(pod)]  # no other pod comes back
    return {"namespace": job.namespace, "keys": sorted(job.keys), "placed": len(placed), "at": now}


def needs_nodes(interrupted: Interrupted, jobs: Jobs, now: float) -> bool:
    """A job that has made no new pod for some minutes is taken to have ended."""
    job = jobs.find(interrupted["namespace"], interrupted["keys"])
    pods = job.pods if job else []
    if sum(map(_is_placed, pods)) >= interrupted["placed"]:
        return False
    return now < interrupted["at"] + RESTART_SECONDS or any(not pod["spec"].get("nodeName") for pod in pods)


def was_interrupted(job: Job, interruptions: Mapping[str, Interrupted]) -> bool:
    return any(not job.keys.isdisjoint(interrupted["keys"]) for interrupted in interruptions.values())


def _is_placed(pod: KubeObject) -> bool:
    return bool(pod["spec"].get("nodeName")) and not pod["metadata"].get("deletionTimestamp")
