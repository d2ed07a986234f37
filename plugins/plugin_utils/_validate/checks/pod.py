"""Why a DaemonSet's pod is not on a node, or not running there. No message names a pod, so that like nodes group."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ..._cluster.nvidia_workloads import DRIVER, Workload
from ..._k8s.daemon_placement import unmet_labels, untolerated_taints
from ..._k8s.objects import KubeObject, annotations_of, condition, full_name, labels_of, name_of
from ..cluster_view import ClusterView
from ..finding import Finding
from ..known_logs import Circumstances
from ..node_jobs import NOT_STARTED, START_ERRORS
from .container_words import Words, quoted, words_in
from .image_pull import why_not_pulled

STEADY_AFTER = timedelta(seconds=20)
IMAGE_REASONS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
CONFIG_SIDECAR = re.compile(r"config-manager|.*-sidecar")
HARMLESS_RESTARTS = 2
SIDECAR_RESTARTING = "plugin.sidecar-restarting"


class PodOnNode(NamedTuple):
    """One pod, with all that it takes to say what is wrong with it."""

    pod: KubeObject
    node: KubeObject
    view: ClusterView
    program: str
    main_container: str
    where: str  # how an administrator finds it
    runtime_class: str

    @property
    def statuses(self) -> list[KubeObject]:
        return [*self.pod["status"]["initContainerStatuses"], *self.pod["status"]["containerStatuses"]]

    def image_of(self, container: str) -> str:
        specs = (*self.pod["spec"]["initContainers"], *self.pod["spec"]["containers"])
        return next((spec.get("image", "") for spec in specs if spec["name"] == container), "")

    def circumstances(self, container: str, has_started: bool = True) -> Circumstances:
        kubelet_version = self.node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", "")
        return Circumstances(self.image_of(container), kubelet_version, self.runtime_class, has_started)

    def running_log(self, container: str) -> Words:
        return words_in([self.view.log(self.pod, container, False)], self.circumstances(container))


def pods_on(daemonset: Workload, node: KubeObject, view: ClusterView) -> Iterator[PodOnNode]:
    where = f"the node's pod of {full_name(daemonset.item)}"
    for pod in view.pods_of(daemonset, node):
        runtime_class = pod["spec"].get("runtimeClassName") or daemonset.spec.get("runtimeClassName", "")
        yield PodOnNode(pod, node, view, daemonset.program, daemonset.container["name"], where, runtime_class)


def pod_findings(daemonset: Workload, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    if not view.pods_of(daemonset, node):
        yield _why_absent(daemonset, node, view)
    for placed in pods_on(daemonset, node, view):
        if not is_ready(placed.pod):
            yield why_unready(placed)
        if _is_out_of_date(placed.pod, daemonset, view) and (is_ready(placed.pod) or _restarting_sidecar(placed)):
            yield Finding(
                "plugin.out-of-date",
                f"the {daemonset.program} pod is out of date",
                expected="the current template",
                found="an older one",
                severity="error" if daemonset.is_own else "warning",  # another's may be updated only on deletion
            )


def is_ready(pod: KubeObject) -> bool:
    if ready := condition(pod, "Ready"):
        return ready.get("status") == "True"
    status = pod["status"]
    return status.get("phase") == "Running" and all(entry.get("ready") for entry in status["containerStatuses"])


def unfinished_init(pod: KubeObject) -> KubeObject | None:
    """The status of the init container that the pod has come to."""
    for status in pod["status"]["initContainerStatuses"]:
        if not status.get("ready") and status["state"].get("terminated", {}).get("exitCode") != 0:
            return dict(status)
    return None


def failed_run(status: KubeObject) -> KubeObject:
    """The container's latest run, if that failed. A reboot ends a run for a reason Unknown."""
    run = status["state"].get("terminated") or status.get("lastState", {}).get("terminated", {})
    return run if run.get("exitCode") and run.get("reason") != "Unknown" else {}


def recent_crashes(daemonset: Workload, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    """A program that keeps exiting is Ready for a moment each time. One that has since run steadily is sound."""
    for placed in pods_on(daemonset, node, view):
        for status in placed.pod["status"]["containerStatuses"]:
            since = status["state"].get("running", {}).get("startedAt")
            is_steady = since and view.now - datetime.fromisoformat(since.replace("Z", "+00:00")) >= STEADY_AFTER
            if status["name"] == placed.main_container and failed_run(status) and not is_steady:
                yield _crash(placed, status)


def with_known_cause(finding: Finding, daemonset: Workload, node: KubeObject, view: ClusterView) -> Finding:
    """For a program that runs and does not do its work. Its log is quoted only where a line of it is known."""
    for placed in pods_on(daemonset, node, view):
        words = placed.running_log(placed.main_container)
        if words.explanation:
            return words.added_to(finding)
    return finding


def why_unready(placed: PodOnNode) -> Finding:
    title, status = f"the {placed.program} pod", placed.pod["status"]
    if (scheduled := condition(placed.pod, "PodScheduled")).get("status") == "False":
        message = f"{title} cannot be scheduled: {quoted(scheduled.get('message', ''))}"
        return Finding("plugin.unschedulable", message, "Make room for it on the node.", "Ready", "Pending")
    if status.get("phase") == "Failed" and status.get("reason"):
        message = f"kubelet ended {title} ({status['reason']}): {quoted(status.get('message', ''))}"
        return Finding("plugin.not-ready", message, f"Describe {placed.where}.", "Ready", status["reason"])
    if sidecar := _restarting_sidecar(placed):
        return Finding(SIDECAR_RESTARTING, f"{title} runs, and its sidecar {sidecar} is starting again")
    # Init containers run one at a time. When the main container is down its sidecar follows, so it is the cause.
    init = unfinished_init(placed.pod)
    unready = [init] if init else [entry for entry in status["containerStatuses"] if not entry.get("ready")]
    unready.sort(key=lambda entry: entry["name"] != placed.main_container)
    for container in unready:
        if finding := _why_down(placed, container):
            return finding
    has_started = any(entry["state"].keys() & {"running", "terminated"} for entry in placed.statuses)
    if not has_started and (event := placed.view.warning(placed.pod)):
        return _held_up(placed, event)
    return _still_starting(placed, unready)


def _is_out_of_date(pod: KubeObject, daemonset: Workload, view: ClusterView) -> bool:
    """Kubernetes keeps a pod of an earlier generation if the template has come back to what the pod has."""
    labels, status = labels_of(pod), daemonset.item.get("status", {})
    generation = annotations_of(daemonset.item).get("deprecated.daemonset.template.generation")
    if labels.get("pod-template-generation", generation) == generation:
        return False
    if status.get("observedGeneration", 0) < daemonset.item["metadata"].get("generation", 0):
        return True
    if status.get("updatedNumberScheduled", 0) >= max(status.get("currentNumberScheduled", 0), 1):
        return False
    revision = view.current_revision(daemonset)
    return not revision or labels.get("controller-revision-hash") != revision


def _why_absent(daemonset: Workload, node: KubeObject, view: ClusterView) -> Finding:
    absent, name = f"no {daemonset.program} pod is on the node", full_name(daemonset.item)
    if unmet := unmet_labels(daemonset.spec, node):
        message = f"{absent}: {name} needs the label {'; and '.join(unmet)}"
        advice = "Give the Node that label, or change the DaemonSet's selector and affinity."
        return Finding("plugin.not-selected", message, advice, unmet, None)
    if taints := untolerated_taints(daemonset.spec, node):
        message = f"{absent}: {name} does not tolerate the taint {', '.join(taints)}"
        return Finding("plugin.taint", message, "Remove the taint, or add a toleration for it.", "tolerated", taints)
    # The event names the pod that was tried, which differs each time.
    refusal = quoted(re.sub(r'^Error creating: (pods "[^"]*" is forbidden: )?', "", view.warning(daemonset.item)))
    if "violates PodSecurity" in refusal:
        advice = (
            f"kubectl label --overwrite namespace {daemonset.namespace} pod-security.kubernetes.io/enforce=privileged"
        )
        return Finding("plugin.pod-security", f"{absent}: it {refusal}", advice, "a pod", None)
    advice = f"kubectl -n {daemonset.namespace} describe daemonset {name_of(daemonset.item)}"
    return Finding("plugin.no-pod", f"{absent}: {refusal or 'its DaemonSet has made none'}", advice, "a pod", None)


def _restarting_sidecar(placed: PodOnNode) -> str | None:
    """NVIDIA's config sidecar exits if it signals the plugin too early, and does better the next time."""
    statuses = placed.pod["status"]["containerStatuses"]
    unready = [status for status in statuses if not status.get("ready")]
    if len(unready) != 1 or len(statuses) == 1 or not CONFIG_SIDECAR.fullmatch(unready[0]["name"]):
        return None
    has_just_exited = failed_run(unready[0]) and unready[0].get("restartCount", 0) <= HARMLESS_RESTARTS
    return str(unready[0]["name"]) if has_just_exited else None


def _why_down(placed: PodOnNode, status: KubeObject) -> Finding | None:
    title, name, waiting = f"the {placed.program} pod", status["name"], status["state"].get("waiting", {})
    if waiting.get("reason") in IMAGE_REASONS:
        image = placed.image_of(name)
        # While kubelet backs off, only an event may still have the registry's answer.
        texts = (waiting.get("message", ""), placed.view.warning(placed.pod))
        words = why_not_pulled(texts, image, placed.program == DRIVER and name == placed.main_container)
        return words.added_to(Finding("plugin.image", f"{title} cannot pull {image}", None, "Ready", "ErrImagePull"))
    if failed_run(status):
        return _crash(placed, status)
    if waiting.get("reason") in START_ERRORS:
        message, advice = f"{title} cannot start {name} ({waiting['reason']})", f"Describe {placed.where}."
        words = words_in([waiting.get("message", "")], placed.circumstances(name, has_started=False))
        return words.added_to(Finding("plugin.not-ready", message, advice, "Ready", waiting["reason"]))
    if waiting.get("reason") == "CrashLoopBackOff":  # its last run ended with 0, or is forgotten
        return _crash(placed, status)
    return None


def _crash(placed: PodOnNode, status: KubeObject) -> Finding:
    run, name = failed_run(status), status["name"]
    has_started = run.get("reason") not in NOT_STARTED
    read_log = f"Read the log of {name}, with --previous, in {placed.where}."
    if run.get("reason") == "OOMKilled":
        ending, advice = "is killed for lack of memory", f"Raise the memory limit of {name} in {placed.where}."
    elif has_started:
        ending, advice = f"exits with {run['exitCode']}" if run else "exits", read_log
    else:
        ending, advice = "cannot be started", f"It has no log. Describe {placed.where}, and read kubelet's journal."

    def texts() -> Iterator[str]:
        yield run.get("message", "")
        if has_started:
            # The container may have started or ended again since the pod was read.
            is_previous = "terminated" not in status["state"]
            yield placed.view.log(placed.pod, name, is_previous)
            yield placed.view.log(placed.pod, name, not is_previous)

    message = f"the {placed.program} pod keeps crashing: {name} {ending}"
    finding = Finding("plugin.crashing", message, advice, "Ready", "crashing")
    if run.get("reason") == "OOMKilled":
        return finding
    return words_in(texts(), placed.circumstances(name, has_started)).added_to(finding)


def _held_up(placed: PodOnNode, event: str) -> Finding:
    """No container has run, so only the pod's event can say why."""
    title = f"the {placed.program} pod"
    words = words_in([event], placed.circumstances(placed.main_container))
    if "sandbox" in event:
        finding = Finding("plugin.sandbox", f"{title} gets no sandbox", None, "Ready", "ContainerCreating")
    else:
        finding = Finding(
            "plugin.not-ready", f"{title} does not start", f"Describe {placed.where}.", "Ready", "Pending"
        )
    return words.added_to(finding)


def _still_starting(placed: PodOnNode, unready: list[KubeObject]) -> Finding:
    states = [
        f"{status['name']}: {details.get('reason', state)}"
        for status in unready
        for state, details in status["state"].items()
    ]
    trouble = states[0] if states else placed.pod["status"].get("phase", "unknown")
    message = f"the {placed.program} pod is not ready ({trouble})"
    if unready and "running" in unready[0]["state"]:
        name = unready[0]["name"]
        finding = Finding("plugin.not-ready", message, f"Read the log of {name} in {placed.where}.", "Ready", trouble)
        return placed.running_log(name).added_to(finding)
    return Finding("plugin.not-ready", message, f"Describe {placed.where}.", "Ready", trouble)
