"""Run a fresh CUDA pod on each node, through the scheduler and the RuntimeClass as a user's pod goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ...module_utils._runtime.runtimes import HANDLER
from .._cluster.installation import RUNTIME_CLASSES
from .._intent.setting_types import ClusterSettings
from .._k8s.client import Kube, poll
from .._k8s.objects import KubeObject, condition, gpu_requests, gpu_resources, name_of
from .finding import Finding

LABEL = "gpufleet.cluster/smoke-test"


class Outcome(NamedTuple):
    summary: str
    finding: Finding | None = None


BUSY = Outcome("busy, not run")


def smoke_test(kube: Kube, settings: ClusterSettings, nodes: Sequence[KubeObject]) -> dict[str, Outcome]:
    """By Node name."""
    pods = f"/api/v1/namespaces/{settings['gpu_validate_smoke_namespace']}/pods"
    outcomes, started = {}, {}
    # A cluster whose default runtime is NVIDIA's may have no such class.
    runtime_class = HANDLER if HANDLER in map(name_of, kube.items(RUNTIME_CLASSES)) else None
    with ExitStack() as clean_up:
        for node in nodes:
            if node["spec"].get("unschedulable"):
                outcomes[name_of(node)] = Outcome("cordoned, not run")
            elif resource := _free_resource(kube, node):
                started[name_of(node)] = name = name_of(
                    kube.call("POST", pods, _pod(settings, name_of(node), resource, runtime_class))
                )
                clean_up.callback(kube.delete, f"{pods}/{name}")
            else:
                outcomes[name_of(node)] = BUSY

        def results() -> dict[str, tuple[bool, Outcome]]:
            live = {name_of(pod): pod for pod in kube.items(pods, labelSelector=LABEL)}
            return {node: _outcome(live.get(name, {})) for node, name in started.items()}

        found = poll(
            results, lambda found: all(is_final for is_final, __ in found.values()), settings["gpu_validate_timeout"]
        )
    return outcomes | {node: outcome for node, (_is_final, outcome) in found.items()}


def _free_resource(kube: Kube, node: KubeObject) -> str | None:
    free = Counter(gpu_resources(node, "allocatable")) - sum(
        map(gpu_requests, kube.active_pods(name_of(node))), Counter()
    )
    return min(free, default=None)


def _pod(settings: ClusterSettings, node: str, resource: str, runtime_class: str | None) -> KubeObject:
    on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    container = {
        "name": "cuda",
        "image": settings["gpu_validate_smoke_image"],
        "command": settings["gpu_validate_smoke_command"],
        "resources": {"limits": {resource: 1}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "metadata": {"generateName": "gpufleet-smoke-", "labels": {LABEL: "true"}},
        "spec": {
            "runtimeClassName": runtime_class,
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_node]}}
            },
            "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
            "containers": [container],
        },
    }


def _outcome(pod: KubeObject) -> tuple[bool, Outcome]:
    """Whether it is final, and what it would be if time ran out now."""
    status = pod.get("status", {})
    phase = status.get("phase", "deleted")
    if phase == "Succeeded":
        return True, Outcome("passed")
    unscheduled = condition(pod, "PodScheduled").get("message", "")
    if "Insufficient nvidia.com/" in unscheduled:  # a waiting pod took the GPU first
        return True, BUSY
    states = [state for container in status.get("containerStatuses", ()) for state in container["state"].values()]
    detail = " ".join(
        " ".join(str(each.get(key, "")) for each in (status, *states) for key in ("reason", "message")).split()
    )
    message = f"the CUDA pod is {phase}: {(detail or unscheduled or 'no reason given')[-400:]}"
    advice = "Check that gpu_validate_smoke_image can be pulled, and that its CUDA suits the driver and the card."
    return phase in ("Failed", "deleted"), Outcome(
        "failed", Finding("workload.failed", message, advice, "Succeeded", phase)
    )
