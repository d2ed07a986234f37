"""Running one round of the job test in the cluster. All its pods run at once."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import whole_number
from ..._cluster.disruption import gpu_users
from ..._intent.setting_types import ClusterSettings
from ..._k8s.client import Kube, poll
from ..._k8s.dra_api import API
from ..._k8s.objects import KubeObject, condition, full_name, name_of
from ..._nvidia.dra import is_dra_resource
from ..._text.redaction import without_credentials
from ..checks.pod import IMAGE_REASONS
from ..node_jobs import NOT_ADMITTED, START_ERRORS
from . import manifests
from .script import Reading, Task
from .seats import Request, Seat

PORT = 29617
SCRIPT_SECONDS = 300  # beside its load. The rest of gpu_job_test_timeout is for pulling the image.
STUCK_SECONDS, STOP_SECONDS = 30, 60
BUSY_REGISTRY = re.compile(r"ImagePull.*(timeout|deadline|too ?many|QPS)", re.IGNORECASE)
ADMISSIONS = 4  # kubelet rejects a pod that arrives while a plugin registers again


class Attempt(NamedTuple):
    """Of one pod. One that never started says nothing of its node."""

    reading: Reading | None
    why_not_run: str = ""


@dataclass
class _Pod:
    seat: Seat
    request: Request
    task: Task
    leader: _Pod | None = None  # it has rank 0, and this pod is made once its address is known
    name: str | None = None
    address: str | None = None
    tries: int = 0
    trouble: str = "its pod was not made, as its partner's did not start"
    stuck_since: float | None = None
    is_patient: bool = False  # its pull may yet succeed
    attempt: Attempt | None = None


def check_settings(settings: ClusterSettings) -> None:
    if not settings["gpu_job_test_image"]:
        raise GpuError(
            "Set gpu_job_test_image to an image with python3 and PyTorch, best the one that your jobs use. "
            "Every node pulls it, so it has no default. Nothing was changed."
        )
    seconds = whole_number(settings["gpu_job_test_seconds"], "gpu_job_test_seconds", 1, 3600)
    whole_number(settings["gpu_job_test_timeout"], "gpu_job_test_timeout", seconds + 1, 86_400)
    own = settings["gpu_job_test_pod"]
    if own.keys() - {"metadata", "spec"} or not all(isinstance(part, dict) for part in own.values()):
        raise GpuError("gpu_job_test_pod takes the mappings metadata and spec, like {spec: {hostNetwork: true}}.")
    if taken := own.get("spec", {}).keys() & {"containers", "volumes", "nodeName", "resourceClaims"}:
        raise GpuError(f"gpu_job_test_pod sets spec.{min(taken)}, which the test must decide. Take that out.")


class PodRunner:
    def __init__(self, kube: Kube, settings: ClusterSettings) -> None:
        self.kube, self.settings = kube, settings
        self.namespace = f"namespaces/{settings['gpu_job_test_namespace']}"
        self.path = f"/api/v1/{self.namespace}/pods"

    def alone(self, seats: Sequence[Seat]) -> list[list[Attempt]]:
        """For each seat, one for each of its requests."""
        seconds = self.settings["gpu_job_test_seconds"]
        groups = [
            [
                _Pod(seat, each, self._task(each.cards, 0 if each.is_mig else each.cards, seconds))
                for each in seat.requests
            ]
            for seat in seats
        ]
        return self._run(groups, fails_together=False)

    def together(self, pairs: Sequence[tuple[Seat, Seat]]) -> list[list[Attempt]]:
        """A job may have come since the last round."""
        nodes = [seat.node for pair in pairs for seat in pair]
        user_of = {pod["spec"]["nodeName"]: full_name(pod) for pod in gpu_users(self.kube.active_pods_on(nodes))}
        groups = []
        for pair in pairs:
            requests = [request for seat in pair if (request := seat.for_pairs)]
            cards = min(request.cards for request in requests)
            task = self._task(cards, 2 * cards, 0)
            leader = _Pod(pair[0], requests[0]._replace(cards=cards), task)
            groups.append(
                [leader, _Pod(pair[1], requests[1]._replace(cards=cards), {**task, "first_rank": cards}, leader)]
            )
            if busy := next((seat.node for seat in pair if seat.node in user_of), None):
                leader.attempt = Attempt(None, f"{user_of[busy]} began to use the GPUs of {busy}")
        return self._run(groups, fails_together=True)

    def _task(self, cards: int, ranks: int, load_seconds: int) -> Task:
        return {
            "cards": cards,
            "on_cpu": self.settings["gpu_job_test_on_cpu"],
            "load_seconds": load_seconds,
            "ranks": ranks,
            "first_rank": 0,
            "address": f"127.0.0.1:{PORT}",
            "deadline_seconds": min(SCRIPT_SECONDS + load_seconds, self.settings["gpu_job_test_timeout"]),
            "report": manifests.REPORT,
        }

    def _run(self, groups: Sequence[Sequence[_Pod]], fails_together: bool) -> list[list[Attempt]]:
        if not groups:
            return []

        def is_over(group: Sequence[_Pod]) -> bool:
            ended = [pod.attempt for pod in group if pod.attempt]
            has_failed = any(attempt.reading is None or attempt.reading["stop"] for attempt in ended)
            return len(ended) == len(group) or (fails_together and has_failed)

        def look(owner: KubeObject) -> bool:
            live = {name_of(pod): pod for pod in self._pods_of(owner)}
            for group in groups:
                for pod in () if is_over(group) else group:
                    self._advance(pod, live, owner)
            return all(map(is_over, groups))

        with self._round({pod.request for group in groups for pod in group}) as owner:
            has_ended = poll(lambda: look(owner), bool, self.settings["gpu_job_test_timeout"], rest=3)
        late = "" if has_ended else f" after {self.settings['gpu_job_test_timeout']} s (gpu_job_test_timeout)"
        return [
            [pod.attempt or Attempt(None, "" if is_over(group) else pod.trouble + late) for pod in group]
            for group in groups
        ]

    @contextmanager
    def _round(self, requests: set[Request]) -> Iterator[KubeObject]:
        jobs = f"/apis/batch/v1/{self.namespace}/jobs"
        owner = self.kube.call("POST", jobs, manifests.timer(self.settings))
        try:
            self.kube.call("POST", f"/api/v1/{self.namespace}/configmaps", manifests.script_config(owner))
            templates = (manifests.claim_template(owner, each) for each in requests if is_dra_resource(each.resource))
            for template in {name_of(template): template for template in templates}.values():
                self.kube.call("POST", f"{API}/v1/{self.namespace}/resourceclaimtemplates", template)
            yield owner
        finally:
            self.kube.delete(f"{jobs}/{name_of(owner)}", {"propagationPolicy": "Background"})
            # The garbage collector takes only 20 objects a second.
            self.kube.call("DELETE", self.path, labelSelector=f"{manifests.LABEL}={name_of(owner)}")
            poll(lambda: self._pods_of(owner), lambda left: not left, STOP_SECONDS)

    def _pods_of(self, owner: KubeObject) -> list[KubeObject]:
        return list(self.kube.items(self.path, labelSelector=f"{manifests.LABEL}={name_of(owner)}"))

    def _advance(self, pod: _Pod, live: dict[str, KubeObject], owner: KubeObject) -> None:
        if pod.attempt:
            return
        if pod.name is None:
            self._create(pod, owner)
            return
        if pod.name not in live:
            pod.attempt = Attempt(None, "its pod was deleted")
            return
        status = live[pod.name].get("status", {})
        state: KubeObject = next((container["state"] for container in status.get("containerStatuses", ())), {})
        pod.address, pod.trouble = status.get("podIP"), _trouble(live[pod.name], state)
        if status.get("reason", "").startswith(NOT_ADMITTED) and pod.tries < ADMISSIONS:
            pod.name = None
        elif condition(live[pod.name], "DisruptionTarget") or status.get("reason"):
            pod.attempt = Attempt(None, pod.trouble)
        elif "terminated" in state:
            pod.attempt = Attempt(reading_in(state["terminated"]))
        elif pod.is_patient or BUSY_REGISTRY.search(pod.trouble):
            pod.is_patient = True
        elif _is_stuck(live[pod.name], state):
            pod.stuck_since = pod.stuck_since or time.monotonic()
            if time.monotonic() - pod.stuck_since > STUCK_SECONDS:
                pod.attempt = Attempt(None, pod.trouble)
        elif "running" in state:
            pod.stuck_since = None

    def _create(self, pod: _Pod, owner: KubeObject) -> None:
        if pod.leader:
            if not (host := pod.leader.address):
                return
            pod.task["address"] = f"[{host}]:{PORT}" if ":" in host else f"{host}:{PORT}"
        manifest = manifests.pod(self.settings, owner, pod.seat, pod.request, pod.task)
        pod.name, pod.tries = name_of(self.kube.call("POST", self.path, manifest)), pod.tries + 1
        pod.trouble = "its pod is Pending"


def reading_in(ended: KubeObject) -> Reading:
    """A script that could not write its report leaves the end of its log there."""
    with suppress(ValueError):
        if isinstance(report := json.loads(ended.get("message", "")), dict) and "products" in report:
            reading: Reading = report  # type: ignore[assignment]
            return reading
    said = _one_line(ended.get("message", ""))
    return {
        "products": [],
        "sum": None,
        "stop": {"kind": "crash", "message": f"{ended.get('reason')} (status {ended.get('exitCode')}) {said}".strip()},
        "nvlink_gb_per_second": 0,
        "ports": [],
        "has_rdma_devices": False,
        "log": [],
    }


def _is_stuck(pod: KubeObject, state: KubeObject) -> bool:
    waits_for = state.get("waiting", {}).get("reason")
    return condition(pod, "PodScheduled").get("reason") == "Unschedulable" or waits_for in (
        *IMAGE_REASONS,
        *START_ERRORS,
    )


def _trouble(pod: KubeObject, state: KubeObject) -> str:
    status = pod.get("status", {})
    sources = (status, state.get("waiting", {}), condition(pod, "PodScheduled"), condition(pod, "DisruptionTarget"))
    said = _one_line(" ".join(source.get(key) or "" for source in sources for key in ("reason", "message")))
    return f"its pod is {status.get('phase', 'Pending')}" + (f": {said}" if said else "")


def _one_line(text: str) -> str:
    return without_credentials(" ".join(text.split()))[-400:]
