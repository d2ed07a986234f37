"""What became of the pods that were sent to a node. Of the many that have ended, only the failures are kept."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from .._k8s.objects import KubeObject, gpu_counts, has_claims, is_active
from .._k8s.trimmed_pods import name_only, trimmed
from .known_lines import driver, toolkit
from .known_logs import Circumstances, explain_log

NOT_ADMITTED = ("UnexpectedAdmissionError", "OutOfnvidia.com/")
NOT_STARTED = ("StartError", "ContainerCannotRun")  # why a run ended
START_ERRORS = ("CreateContainerError", "CreateContainerConfigError", "RunContainerError", "PostStartHookError")
OF_THE_GPU_STACK = {known.name for known in (*driver.LINES, *toolkit.LINES)}
FORGOTTEN_AFTER = timedelta(days=1)


class Failure(NamedTuple):
    pod: KubeObject
    time: str  # as Kubernetes writes one, so that texts compare as times do
    words: str


class NodeJobs:
    def __init__(self, pods: Iterable[KubeObject] = ()) -> None:
        self.active: list[KubeObject] = []
        self.rejected: list[Failure] = []  # by kubelet
        self.unstarted: list[Failure] = []  # by the container runtime
        self.last_served = ""  # when a GPU pod last got its devices, or gave them back
        for pod in pods:
            self.add(pod)

    def add(self, pod: KubeObject) -> None:
        asks_for_gpu = is_gpu_pod(pod)
        if is_active(pod):
            self.active.append(trimmed(pod) if asks_for_gpu else name_only(pod))
        if not asks_for_gpu:
            return
        status, arrived = pod.get("status") or {}, _arrival(pod)
        if is_rejected(pod):
            self.rejected.append(Failure(trimmed(pod), arrived, status.get("message", "")))
        elif words := next(filter(None, map(start_error, statuses_of(pod))), ""):
            self.unstarted.append(Failure(trimmed(pod), arrived, words))
        else:
            self.last_served = max(self.last_served, status.get("startTime") or "", *_ends(pod))


def is_gpu_pod(pod: KubeObject) -> bool:
    containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    return any(gpu_counts(container.get("resources", {}).get("limits")) for container in containers) or has_claims(pod)


def is_rejected(pod: KubeObject) -> bool:
    return not is_active(pod) and str(pod["status"].get("reason", "")).startswith(NOT_ADMITTED)


def is_forgotten(pod: KubeObject, now: datetime) -> bool:
    return not is_active(pod) and max((_arrival(pod), *_ends(pod))) < written(now - FORGOTTEN_AFTER)


def written(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def statuses_of(pod: KubeObject) -> list[KubeObject]:
    status = pod.get("status") or {}
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def start_error(status: KubeObject) -> str:
    """Only a known fault of the driver or the toolkit. Any other is the job's own, and may quote its command."""
    state = status.get("state") or {}
    waiting = state.get("waiting") or {}
    run = state.get("terminated") or (waiting and (status.get("lastState") or {}).get("terminated")) or {}
    for details in (waiting, run):
        if details.get("reason") in (*START_ERRORS, *NOT_STARTED):
            explanation = explain_log(details.get("message", ""), Circumstances())
            if explanation and explanation.name in OF_THE_GPU_STACK:
                return explanation.line
    return ""


def _arrival(pod: KubeObject) -> str:
    """Kubelet gives a start time to a pod that it rejects, too."""
    return (pod.get("status") or {}).get("startTime") or pod["metadata"].get("creationTimestamp") or ""


def _ends(pod: KubeObject) -> Iterator[str]:
    for status in () if is_active(pod) else statuses_of(pod):
        yield (status.get("state") or {}).get("terminated", {}).get("finishedAt") or ""
