"""Run a fresh CUDA pod on each node, through the scheduler as a user's pod goes, and see which cards it gets."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from .._cluster.node_marks import noted_access
from .._cluster.nvidia_workloads import PLUGIN, program_of
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, Kube, poll
from .._k8s.objects import KubeObject, condition, gpu_requests, gpu_resources, labels_of, name_of
from .._nvidia.gfd_labels import GfdLabels
from .finding import Finding
from .node_jobs import NOT_ADMITTED

LABEL = "gpufleet.cluster/smoke-test"
# CUDA 12 needs driver 525. The older sample serves older drivers only: some of its arm64 builds hold x86 programs.
IMAGE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04"
IMAGE_FOR_CUDA_11 = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda11.7.1-ubuntu20.04"
FIRST_DRIVER_WITH_CUDA_12 = 525
# Kubelet rejects a pod that arrives while the plugin registers again, as it does once soon after it starts.
LOOKS_BEFORE_RETRY = (0, 2, 4, 8, 16)  # about a second each
LISTER = "cards"  # the container that lists the pod's cards
PLUGIN_ADVICE = (
    "kubelet had no GPU to give the pod. Read the log of this node's device plugin, which may be restarting."
)


class Outcome(NamedTuple):
    summary: str
    finding: Finding | None = None


BUSY = Outcome("busy, not run")


class Progress(NamedTuple):
    outcome: Outcome  # what it is if the time runs out now
    is_final: bool


def smoke_test(kube: Kube, settings: ClusterSettings, nodes: Sequence[KubeObject]) -> dict[str, Outcome]:
    """By Node name."""
    pods_path = f"/api/v1/namespaces/{settings['gpu_validate_smoke_namespace']}/pods"
    outcomes, trials = {}, []
    with ExitStack() as clean_up:
        for node in nodes:
            if node["spec"].get("unschedulable"):
                outcomes[name_of(node)] = Outcome("cordoned, not run")
                continue
            neighbours = kube.active_pods(name_of(node))
            if resource := min(_free_gpus(node, neighbours), default=None):
                pod = _pod(settings, node, resource, runtime_class_for(node, neighbours))
                trials.append(trial := Trial(kube, pods_path, name_of(node), resource, pod))
                clean_up.callback(trial.remove_pod)
            else:
                outcomes[name_of(node)] = BUSY

        def look() -> dict[str, Progress]:
            live = {name_of(pod): pod for pod in kube.items(pods_path, labelSelector=LABEL)}
            return {trial.node: trial.advance(live.get(trial.pod_name, {})) for trial in trials}

        def is_over(by_node: dict[str, Progress]) -> bool:
            return all(progress.is_final for progress in by_node.values())

        last_look = poll(look, is_over, settings["gpu_validate_timeout"])
    return outcomes | {node: progress.outcome for node, progress in last_look.items()}


class Trial:
    """One node's test. A pod that kubelet does not admit is replaced a few times, ever more slowly."""

    def __init__(self, kube: Kube, pods_path: str, node: str, resource: str, pod: KubeObject) -> None:
        self.kube, self.pods_path, self.node, self.resource, self.pod = kube, pods_path, node, resource, pod
        self.pod_name = self._create_pod()
        self.progress = Progress(BUSY, is_final=False)
        self.refusal: Outcome | None = None
        self.waits = list(LOOKS_BEFORE_RETRY)

    def remove_pod(self) -> None:
        self.kube.delete(f"{self.pods_path}/{self.pod_name}")

    def advance(self, live: KubeObject) -> Progress:
        if not self.progress.is_final:
            self.progress = self._judge(live)
        return self.progress

    def _judge(self, live: KubeObject) -> Progress:
        status = live.get("status", {})
        phase = status.get("phase", "deleted")
        if phase == "Succeeded":
            return Progress(self._judge_cards(), is_final=True)
        if status.get("reason", "").startswith(NOT_ADMITTED):
            self.refusal = _failure(live, PLUGIN_ADVICE)
            if not self.waits:
                return Progress(self.refusal, is_final=True)
            self._retry_when_due()
            return Progress(self.refusal, is_final=False)
        # The scheduler says the same of a node whose GPUs are taken, and of one that offers none for a moment.
        if f"Insufficient {self.resource}" in condition(live, "PodScheduled").get("message", ""):
            if self._is_taken(live):
                return Progress(BUSY, is_final=True)
            return Progress(_failure(live, PLUGIN_ADVICE), is_final=False)
        if self.refusal and phase == "Pending" and not status.get("containerStatuses"):
            return Progress(self.refusal, is_final=False)
        return Progress(_failure(live), is_final=phase in ("Failed", "deleted"))

    def _judge_cards(self) -> Outcome:
        try:
            listing = self.kube.text("GET", f"{self.pods_path}/{self.pod_name}/log", container=LISTER)
        except GpuError as error:
            message = f"the CUDA pod ran, and the list of its cards could not be read: {error}"
            advice = "The test needs the permission to get pods/log, and an API server that reaches the node's kubelet."
            return Outcome("failed", Finding("workload.failed", message, advice))
        cards, instances = (len(re.findall(rf"(?m)^\s*{kind} .*\(UUID: ", listing)) for kind in ("GPU", "MIG"))
        if cards == 1 and instances <= 1:
            return Outcome("passed")
        seen = f"{instances} MIG instances" if instances > 1 else f"{cards} cards"
        message = f"a pod that asked for one {self.resource} sees {seen}"
        return Outcome("failed", Finding("workload.wrong-cards", message, None, 1, max(cards, instances)))

    def _retry_when_due(self) -> None:
        if self.waits[0]:
            self.waits[0] -= 1
            return
        del self.waits[0]
        self.remove_pod()
        self.pod_name = self._create_pod()

    def _create_pod(self) -> str:
        return name_of(self.kube.call("POST", self.pods_path, self.pod))

    def _is_taken(self, own_pod: KubeObject) -> bool:
        node = self.kube.get(f"{NODES}/{self.node}") or {}
        others = [pod for pod in self.kube.active_pods(self.node) if name_of(pod) != name_of(own_pod)]
        return self.resource in gpu_resources(node, "allocatable") and self.resource not in _free_gpus(node, others)


def _free_gpus(node: KubeObject, pods: Sequence[KubeObject]) -> Counter[str]:
    return Counter(gpu_resources(node, "allocatable")) - sum(map(gpu_requests, pods), Counter())


def runtime_class_for(node: KubeObject, pods: Sequence[KubeObject]) -> str | None:
    """None where an ordinary pod must work. Elsewhere the plugin's own class is the one that is known to."""
    if (access := noted_access(node)) and not access["needs_class"]:
        return None
    return next((pod["spec"].get("runtimeClassName") for pod in pods if program_of(pod) == PLUGIN), None)


def _default_image(node: KubeObject) -> str:
    branch = (GfdLabels(labels_of(node)).driver_version or "").partition(".")[0]
    return IMAGE_FOR_CUDA_11 if branch.isdecimal() and int(branch) < FIRST_DRIVER_WITH_CUDA_12 else IMAGE


def _pod(settings: ClusterSettings, node: KubeObject, resource: str, runtime_class: str | None) -> KubeObject:
    on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name_of(node)]}]}
    container = {
        "name": "cuda",
        "image": settings["gpu_validate_smoke_image"] or _default_image(node),
        "command": settings["gpu_validate_smoke_command"],
        "resources": {"limits": {resource: 1}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    # It comes first, so the pod needs one card for both.
    lister: dict[str, object] = {**container, "name": LISTER, "command": ["nvidia-smi", "-L"]}
    if (access := noted_access(node)) and not access["is_open"]:
        lister["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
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
            "initContainers": [lister],
            "containers": [container],
        },
    }


def _failure(pod: KubeObject, advice: str | None = None) -> Outcome:
    status = pod.get("status", {})
    phase = status.get("phase", "deleted")
    unfinished = [container for container in status.get("initContainerStatuses", ()) if not container.get("ready")]
    containers = unfinished or status.get("containerStatuses", ())
    states = [state for container in containers for state in container["state"].values()]
    said = " ".join(str(source.get(key, "")) for source in (status, *states) for key in ("reason", "message"))
    detail = " ".join(said.split()) or condition(pod, "PodScheduled").get("message") or "no reason given"
    message = f"the CUDA pod is {phase}: {detail[-400:]}"
    return Outcome("failed", Finding("workload.failed", message, advice, "Succeeded", phase))
