"""Why a pod that has a node does not start, has failed, or sees no GPU."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Protocol

from ...module_utils._base.record import NodeRecord
from .._cluster.node_marks import noted_access
from .._cluster.nvidia_workloads import PLUGIN
from .._k8s.objects import KubeObject, annotations_of, container_requests, gpu_requests, is_node_ready, only_gpus
from .._k8s.runtime_class import misses_runtime_class
from .._nvidia.visible_devices import hidden_devices
from .._validate.known_lines import driver, toolkit
from .._validate.known_logs import Circumstances, explain_log
from .fields import Field
from .kai_shares import DEFAULT_SCHEDULER, SET_SCHEDULER, read_share
from .kubelet_refusals import VALIDATE, device_failure, rejection
from .nodes import Node, pod_name
from .pod import all_containers, names_gpus
from .results import Cause, PodExplanation, PodState
from .words import listed

STATES: dict[str, PodState] = {"Running": "running", "Failed": "failed", "Succeeded": "finished"}
# A job's log may say anything. Only what tells of the driver or the toolkit is taken from it.
GPU_LINES = {line.name for line in (*driver.LINES, *toolkit.LINES)}
NO_DRIVER = re.compile(
    r"(?i)Found no NVIDIA driver|NVIDIA Driver was not detected|nvidia-smi\W+(command |executable file )?not found"
    r"|lib(cuda|nvidia-ml)\.so[.\d]*: cannot open shared object|No CUDA GPUs are available"
)
CPU_BUILD = re.compile(r"Torch not compiled with CUDA enabled|CUDA-enabled jaxlib is not installed")
PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


class Evidence(Protocol):
    """What is asked of the cluster only when it is needed. What cannot be read is empty, and noted in `unread`."""

    unread: list[str]

    def log(self, pod: KubeObject, container: str, is_previous: bool) -> str: ...
    def warning_event(self, pod: KubeObject) -> str: ...
    def cdi_strategies(self, plugin_pod: KubeObject, node: KubeObject) -> str: ...
    def runtime_classes(self) -> dict[str, str]: ...


def quoted(text: str) -> str:
    """A message from the cluster, as one harmless line that ends with no full stop."""
    return " ".join("".join(char if char.isprintable() else " " for char in text[:600]).split()).rstrip(".")


def explain_placed(pod: KubeObject, node: Node | None, evidence: Evidence) -> PodExplanation:
    phase = (pod.get("status") or {}).get("phase") or "Pending"
    state = STATES.get(phase, "starting")
    examination = _Examination(pod, node, evidence)
    causes = [] if state == "finished" else examination.causes(state)
    gpus = listed([f"{count} {resource}" for resource, count in gpu_requests(pod).items()])
    summary = f"the pod {pod_name(pod)} is {phase} on {pod['spec'].get('nodeName') or 'no node'}"
    if state == "finished":
        summary = f"the pod {pod_name(pod)} has finished, and holds no GPU"
    elif gpus:
        summary += f", and asks for {gpus}"
    not_checked = list(dict.fromkeys(evidence.unread))
    if state == "running" and not causes:
        summary += ". Nothing that the API shows would keep it from its GPUs"
        not_checked.append("the node's driver and toolkit, which validate.yml checks, and the image's own CUDA")
    return {
        "name": pod_name(pod),
        "state": state,
        "node": pod["spec"].get("nodeName"),
        "summary": summary,
        "causes": causes,
        "warnings": examination.warnings,
        "not_checked": not_checked,
    }


class _Examination:
    def __init__(self, pod: KubeObject, node: Node | None, evidence: Evidence) -> None:
        self.pod, self.node, self.evidence = pod, node, evidence
        self.spec, self.status = pod["spec"], pod.get("status") or {}
        self.warnings: list[str] = []

    def causes(self, state: PodState) -> list[Cause]:
        if state == "failed" and self.status.get("reason"):
            return [self._rejection()]
        failures = list(self._failures())
        logged = list(self._logged()) if state != "starting" or failures else []
        settings = [*self._requests(), *self._runtime_class(), *self._variables()]
        if settings:  # they explain what the log complains of
            for cause in logged:
                self.warnings.append(f"This agrees with what the cluster shows: {cause['cause']}.")
            logged = []
        causes = [*self._node_faults(), *settings, *logged, *failures]
        if state == "starting" and not failures:
            causes.insert(0, self._slow_start())
        elif state == "failed" and not causes:
            causes.append({"cause": "its containers ended with an error", "cure": f"Read {self._logs_command()}."})
        return causes

    def _rejection(self) -> Cause:
        said = quoted(f"{self.status['reason']}: {self.status.get('message', '')}")
        unknown: Cause = {"cause": f"kubelet ended it ({said})", "cure": f"Create the pod again. {VALIDATE}"}
        return rejection(said, self.pod, self.node) or self._known(said, has_started=True) or unknown

    def _node_faults(self) -> Iterator[Cause]:
        if self.node is None:
            cause = f"the cluster has no node {self.spec.get('nodeName')}"
            yield {"cause": cause, "cure": "Delete the pod, and correct its nodeName if it sets one."}
            return
        if not is_node_ready(self.node.source):
            cause = f"its node {self.node.name} is not Ready, so what the API says of the pod may be old"
            yield {"cause": cause, "cure": VALIDATE}
        for resource, count in gpu_requests(self.pod).items():
            offered, used = self.node.allocatable[resource], self.node.used[resource]
            if offered < used:
                cause = f"its node offers only {offered} {resource}, and its pods hold {used}, so a card may be lost"
                yield {"cause": cause, "cure": VALIDATE}
            elif count > 1 and self.node.sharing(resource):
                self.warnings.append(f"Its {count} {resource} are shares, not cards: they may all be of one card.")

    def _statuses(self) -> list[KubeObject]:
        return [*(self.status.get("initContainerStatuses") or ()), *(self.status.get("containerStatuses") or ())]

    def _failures(self) -> Iterator[Cause]:
        for status in self._statuses():
            state, name = status.get("state") or {}, status["name"]
            waiting = state.get("waiting") or {}
            reason = waiting.get("reason", "")
            ended = state.get("terminated") or {}
            if reason == "CrashLoopBackOff":
                ended = (status.get("lastState") or {}).get("terminated") or {"exitCode": "that is not known"}
            said = quoted(ended.get("message") or waiting.get("message") or "")
            if reason in PULL_FAILURES:
                cause = f"the image of its container {name} cannot be pulled ({said or reason})"
                yield {"cause": cause, "cure": "Check the image's name, its tag and the pod's imagePullSecrets."}
            elif ended.get("reason") == "OOMKilled":
                cause = f"its container {name} was killed for using too much of the node's memory, not the card's"
                yield {"cause": cause, "cure": "Raise the container's memory limit."}
            elif ended.get("exitCode"):
                cause = f"its container {name} ended with the exit code {ended['exitCode']}"
                unknown: Cause = {"cause": cause, "cure": f"Read {self._logs_command(name)}."}
                yield self._known(said, has_started=ended.get("reason") != "StartError") or unknown
            elif reason not in ("", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"):
                unknown = {"cause": f"its container {name} cannot start ({reason}: {said})", "cure": self._describe()}
                yield self._known(said, has_started=False) or unknown

    def _slow_start(self) -> Cause:
        if event := quoted(self.evidence.warning_event(self.pod)):
            cure = "Mend what that names, and kubelet tries again. `journalctl -u kubelet` on the node has more."
            unknown: Cause = {"cause": f"kubelet cannot start it ({event})", "cure": cure}
            return self._known(event, has_started=False) or unknown
        cause = "it has a node, and kubelet has not yet started its containers"
        return {"cause": cause, "cure": f"A large image or an init container can take minutes. {self._describe()}"}

    def _logged(self) -> Iterator[Cause]:
        """The log's own lines are never shown, as they may hold credentials."""
        statuses = {status["name"]: status for status in self._statuses()}
        containers = [container for container in all_containers(self.spec) if _gpus(container)]
        for container in containers or self.spec["containers"]:
            name = container["name"]
            is_previous = "waiting" in (statuses.get(name, {}).get("state") or {})
            log = self.evidence.log(self.pod, name, is_previous)
            explanation = explain_log(log, self._circumstances(has_started=True))
            if explanation and explanation.name in GPU_LINES:
                yield {"cause": f"the log of {name} shows that {explanation.cause}", "cure": explanation.cure}
            elif CPU_BUILD.search(log):
                cause = f"the log of {name} shows that its framework was built without CUDA"
                yield {"cause": cause, "cure": "Use an image with the framework's CUDA build."}
            elif NO_DRIVER.search(log):
                cause = f"the log of {name} shows that it was given no driver or no card"
                access = self.node and noted_access(self.node.source)
                cure = f"Check that the pod's runtimeClassName leads to NVIDIA's runtime. {VALIDATE}"
                if access and not access["needs_class"]:
                    cure = VALIDATE
                yield {"cause": cause, "cure": cure}

    def _requests(self) -> Iterator[Cause]:
        if self.spec.get("resourceClaims"):
            containers = all_containers(self.spec)
            if not any((container.get("resources") or {}).get("claims") for container in containers):
                cure = "Name the claim under resources.claims of the container that needs a card."
                yield {"cause": "it has a ResourceClaim, and no container uses it, so none gets a GPU", "cure": cure}
            return
        if not gpu_requests(self.pod):
            if names_gpus(self.spec):
                return
            if share := read_share(Field(annotations_of(self.pod), "metadata.annotations")):
                if unread := share.unread_by(self.spec.get("schedulerName") or DEFAULT_SCHEDULER):
                    yield {"cause": unread, "cure": SET_SCHEDULER}
                return
        without = [container["name"] for container in self.spec["containers"] if not _gpus(container)]
        cure = "Put nvidia.com/gpu under resources.limits of the container that needs a card."
        if not gpu_requests(self.pod):
            cause = "it asks for no GPU, so Kubernetes gives it none"
            if self.spec.get("runtimeClassName") and not (self.node and self.node.is_isolating):
                cause += ". Any card that it sees through NVIDIA_VISIBLE_DEVICES may be another pod's"
            yield {"cause": cause, "cure": cure}
        elif len(without) == len(self.spec["containers"]):
            yield {"cause": f"only an init container asks for a GPU, so {listed(without)} gets none", "cure": cure}
        elif without:
            self.warnings.append(f"A GPU goes only to the container that asks for it, and so not to {listed(without)}.")

    def _runtime_class(self) -> Iterator[Cause]:
        if self.node is None or not misses_runtime_class(self.pod, "any"):
            return
        if (access := noted_access(self.node.source)) and not access["needs_class"]:
            return
        if plugin := self.node.programs.get(PLUGIN):
            # The config is read only if it could clear the pod.
            if self.node.needed_runtime_class() is None:
                return
            needed = self.node.needed_runtime_class(self.evidence.cdi_strategies(plugin, self.node.source))
            if needed:
                yield {
                    "cause": f"it does not run under the RuntimeClass {needed}, as the node's device plugin does. "
                    "Unless NVIDIA's runtime is the node's default, it holds a GPU and sees none",
                    "cure": f"Add runtimeClassName: {needed} to the pod's spec, and create the pod again.",
                }
            return
        classes = sorted(name for name, handler in self.evidence.runtime_classes().items() if "nvidia" in handler)
        if classes:
            self.warnings.append(
                f"It does not run under the RuntimeClass {classes[0]}, and so sees no GPU unless NVIDIA's runtime is "
                f"the node's default. If it sees none, add runtimeClassName: {classes[0]} to the pod's spec."
            )
        else:
            self.evidence.unread.append(
                "whether the node's default runtime is NVIDIA's, or it needs a runtimeClassName"
            )

    def _variables(self) -> Iterator[Cause]:
        """A variable in the pod's spec beats the one that the device plugin sets."""
        for container in all_containers(self.spec):
            if not (count := _gpus(container)):
                continue
            env = {
                item["name"]: item.get("value", "") for item in container.get("env") or () if "valueFrom" not in item
            }
            if self.node and self.node.is_isolating:
                env.pop("NVIDIA_VISIBLE_DEVICES", None)
            for variable, value in env.items():
                if effect := _hidden_by(variable, value.strip(), count):
                    cause = f"its container {container['name']} sets {variable}={quoted(value)!r}, so {effect}"
                    yield {"cause": cause, "cure": f"Take {variable} out of the container's env."}
            if env.get("NVIDIA_VISIBLE_DEVICES") == "all":
                self.warnings.append(
                    f"Its container {container['name']} sets NVIDIA_VISIBLE_DEVICES=all, and may use other pods' cards."
                )

    def _known(self, text: str, has_started: bool) -> Cause | None:
        if cause := device_failure(text, self.pod, self.node):
            return cause
        explanation = explain_log(text, self._circumstances(has_started))
        return {"cause": explanation.cause, "cure": explanation.cure} if explanation else None

    def _circumstances(self, has_started: bool) -> Circumstances:
        info = ((self.node.source.get("status") or {}).get("nodeInfo") or {}) if self.node else {}
        return Circumstances(
            image=self.spec["containers"][0].get("image", ""),
            kubelet_version=info.get("kubeletVersion", ""),
            runtime_class=self.spec.get("runtimeClassName") or "",
            has_started=has_started,
        )

    def _logs_command(self, container: str = "") -> str:
        namespace, name = pod_name(self.pod).split("/")
        return f"`kubectl logs -n {namespace} {name} {f'-c {container}' if container else '--all-containers'}`"

    def _describe(self) -> str:
        namespace, name = pod_name(self.pod).split("/")
        return f"See the events in `kubectl describe pod -n {namespace} {name}`."


def _gpus(container: KubeObject) -> int:
    return sum(only_gpus(container_requests(container)).values())


def _hidden_by(variable: str, value: str, count: int) -> str | None:
    if variable == "NVIDIA_VISIBLE_DEVICES" and value in ("", "none", "void"):
        return "NVIDIA's runtime gives it no card"
    if variable == "NVIDIA_DRIVER_CAPABILITIES" and value and not {"all", "compute"} & set(value.split(",")):
        return "it gets no CUDA library, which needs compute or all"
    # The API does not show the cards' UUIDs, and $(NAME) is filled in by kubelet.
    if variable == "CUDA_VISIBLE_DEVICES" and "GPU-" not in value and "$(" not in value:
        return hidden_devices(value, count, NodeRecord(gpus=[]))
    return None
