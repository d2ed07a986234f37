"""Faults that only the users' GPU pods show, on a node that offers all that it should."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from ..._cluster.fleet import some
from ..._cluster.nvidia_workloads import ALLOCATORS
from ..._k8s.client import ApiError
from ..._k8s.objects import KubeObject, amounts, condition, full_name, has_claims, is_active, pod_requests
from ..cluster_view import ClusterView
from ..finding import Finding
from ..known_logs import Circumstances
from ..node_jobs import FORGOTTEN_AFTER, Failure, NodeJobs, statuses_of, written
from .container_words import quoted, words_in

RECENT = timedelta(hours=1)
TOO_MANY_FOR_A_RACE = 3
# Kubelet says so while the plugin is not registered, which the Node's allocatable would show if it lasted.
PLUGIN_WAS_AWAY = re.compile(r"no healthy devices present|cannot allocate unregistered device")
TIME_TO_REGISTER = timedelta(minutes=5)
NO_FREE_DEVICE = re.compile(r"devices unavailable|didn't have enough resource")
NOT_REGISTERED = re.compile(r"([\w.-]+\.nvidia\.com) (is not registered|not found in the list of registered)")
THEN_DELETE = "Then delete the rejected pods, which this finding goes by."


def job_findings(node: KubeObject, jobs: NodeJobs, view: ClusterView) -> Iterator[Finding]:
    yield from _unregistered_dra_driver(jobs, view)
    if jobs.rejected or jobs.unstarted:
        started = _last_start(node, view)
        since = max(started, jobs.last_served, written(view.now - FORGOTTEN_AFTER))
        yield from _unstarted(
            node, [failed for failed in jobs.unstarted if is_active(failed.pod) or failed.time >= since]
        )
        standing = [failed for failed in jobs.rejected if failed.time >= since and not _was_early(failed, started)]
        yield from _rejected(_with_room(standing, node, jobs), view)


def _last_start(node: KubeObject, view: ClusterView) -> str:
    """Of kubelet or the plugin, so also of the node. What failed before then tells nothing of the present."""
    daemonsets = (daemonset for program in ALLOCATORS for daemonset in view.running(program))
    statuses = (status for found in daemonsets for pod in view.pods_of(found, node) for status in statuses_of(pod))
    starts = (status["state"].get("running", {}).get("startedAt") or "" for status in statuses)
    return max((condition(node, "Ready").get("lastTransitionTime") or "", *starts))


def _was_early(failure: Failure, started: str) -> bool:
    is_early = written(datetime.fromisoformat(failure.time) - TIME_TO_REGISTER) < started
    return is_early and PLUGIN_WAS_AWAY.search(failure.words) is not None


def _with_room(rejected: Sequence[Failure], node: KubeObject, jobs: NodeJobs) -> list[Failure]:
    """A pod that names its node skips the scheduler, and is rightly turned away from a full one."""
    held = sum((pod_requests(pod["spec"]) for pod in jobs.active), Counter[str]())
    free = amounts(node.get("status", {}).get("allocatable")) - held

    def has_room(failure: Failure) -> bool:
        asked = pod_requests(failure.pod["spec"])
        return all(count <= free[name] for name, count in asked.items() if "/" in name and name in failure.words)

    return sorted(filter(has_room, rejected), key=lambda failure: failure.time)


def _rejected(rejected: Sequence[Failure], view: ClusterView) -> Iterator[Finding]:
    if not rejected:
        return
    lasting = [failure for failure in rejected if not PLUGIN_WAS_AWAY.search(failure.words)]
    latest = (lasting or rejected)[-1]
    message = f"kubelet has turned away {_pods(rejected)} ({latest.pod['status']['reason']}), and admitted none since"
    if NO_FREE_DEVICE.search(latest.words):
        message += ", although no pod holds the devices"
        advice = "Restart kubelet on the node, whose own list of the devices in use is stale."
    elif lasting:
        advice = "Read the log of the node's plugin pod, and delete that pod. If that does not help, restart kubelet."
    else:
        advice = "The plugin was not registered then, and is now. Look for restarts in its log and kubelet's journal."
    is_broken = sum(failure.time >= written(view.now - RECENT) for failure in lasting) >= TOO_MANY_FOR_A_RACE
    finding = Finding("kubelet.rejects-pods", message, advice, [], _names(rejected), None if is_broken else "warning")
    finding = words_in([latest.words], Circumstances()).added_to(finding)
    yield finding._replace(next=f"{finding.next} {THEN_DELETE}")


def _unstarted(node: KubeObject, unstarted: Sequence[Failure]) -> Iterator[Finding]:
    """Only a warning, since the same line can come from one job's image."""
    if not unstarted:
        return
    latest = max(unstarted, key=lambda failure: failure.time)
    kubelet_version = node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", "")
    circumstances = Circumstances("", kubelet_version, latest.pod["spec"].get("runtimeClassName", ""))
    message = f"{_pods(unstarted)} could not start on the node, lately {full_name(latest.pod)}"
    finding = Finding("workload.cannot-start", message, None, [], _names(unstarted))
    yield words_in([latest.words], circumstances).added_to(finding)


def _unregistered_dra_driver(jobs: NodeJobs, view: ClusterView) -> Iterator[Finding]:
    """No object says which drivers kubelet knows. The event outlasts the fault while a pod pulls its image."""
    for pod in filter(has_claims, jobs.active):
        is_unprepared = statuses_of(pod) and all("waiting" in status["state"] for status in statuses_of(pod))
        if pod["status"].get("phase") != "Pending" or not is_unprepared:
            continue
        with suppress(ApiError):  # the account may read no events in a user's namespace
            if said := NOT_REGISTERED.search(view.warning(pod)):
                message = f"{full_name(pod)} waits, as kubelet does not know the DRA driver: {quoted(said.string)}"
                yield Finding("dra.not-registered", message, None, said[1], None)
                return


def _pods(failures: Sequence[Failure]) -> str:
    return "a GPU pod" if len(failures) == 1 else f"{len(failures)} GPU pods"


def _names(failures: Sequence[Failure]) -> str:
    return some([full_name(failure.pod) for failure in failures])
