"""Why a DaemonSet's pod is not on a node, or not running there. No message names a pod, so that like nodes group."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from ..._cluster.nvidia_workloads import Workload
from ..._k8s.daemon_placement import unmet_labels, untolerated_taints
from ..._k8s.objects import KubeObject, annotations_of, condition, full_name, labels_of, name_of
from ..cluster_view import ClusterView
from ..finding import Finding

STEADY_AFTER = timedelta(seconds=20)
IMAGE_REASONS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
KLOG_HEADER = re.compile(r"^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] |^\d{4}/\d\d/\d\d [\d:]+ ")
# Best first. The plugin's last words are often only the effect of the first.
TELLING_LINES = (
    re.compile(r"(?i)(could not|failed to) (load|initialize) NVML|incompatible (platform|strategy)"),
    re.compile(r"(?i)^[EF]\d{4} |error|fail|panic|fatal"),
    re.compile(r"\S"),
)
MAX_QUOTED = 300


def pod_findings(daemonset: Workload, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    pods = view.pods_of(daemonset, node)
    if not pods:
        yield _why_absent(daemonset, node, view)
    for pod in pods:
        generation = annotations_of(daemonset.item).get("deprecated.daemonset.template.generation")
        if condition(pod, "Ready").get("status") != "True":
            yield _why_unready(daemonset, pod, view)
        elif generation != labels_of(pod).get("pod-template-generation"):
            yield Finding(
                "plugin.out-of-date",
                f"the {daemonset.program} pod is out of date",
                "Wait for its DaemonSet to roll out, or raise gpu_validate_timeout.",
                "the current template",
                "an older one",
                "error" if daemonset.is_own else "warning",  # another's may be updated only on deletion
            )


def recent_crashes(daemonset: Workload, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    """A program that keeps exiting is Ready for a moment each time. One that has since run steadily is sound."""
    for pod in view.pods_of(daemonset, node):
        for status in pod["status"].get("containerStatuses", ()):
            since = status["state"].get("running", {}).get("startedAt")
            is_steady = since and view.now - datetime.fromisoformat(since.replace("Z", "+00:00")) >= STEADY_AFTER
            if status["name"] == daemonset.container["name"] and _failure(status) and not is_steady:
                yield _crash(daemonset, pod, status, view)


def telling_line(log: str) -> str:
    lines = log.splitlines()[::-1]
    line = next((line for pattern in TELLING_LINES for line in lines if pattern.search(line)), "")
    return _quoted(KLOG_HEADER.sub("", line))


def _quoted(text: str) -> str:
    """Without container ids, which differ on each node. Wrapped errors have their cause at the end."""
    text = " ".join(re.sub(r"[0-9a-f]{64}", "ID", text).split())
    return text if len(text) <= MAX_QUOTED else f"{text[: MAX_QUOTED // 2]} ... {text[-MAX_QUOTED // 2 :]}"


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
    refusal = _quoted(re.sub(r'^Error creating: (pods "[^"]*" is forbidden: )?', "", view.warning(daemonset.item)))
    if "violates PodSecurity" in refusal:
        advice = (
            f"kubectl label --overwrite namespace {daemonset.namespace} pod-security.kubernetes.io/enforce=privileged"
        )
        return Finding("plugin.pod-security", f"{absent}: it {refusal}", advice, "a pod", None)
    advice = f"kubectl -n {daemonset.namespace} describe daemonset {name_of(daemonset.item)}"
    return Finding("plugin.no-pod", f"{absent}: {refusal or 'its DaemonSet has made none'}", advice, "a pod", None)


def _why_unready(daemonset: Workload, pod: KubeObject, view: ClusterView) -> Finding:
    title, status = f"the {daemonset.program} pod", pod["status"]
    describe = f"Describe the node's pod of {full_name(daemonset.item)}."
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        message = f"{title} cannot be scheduled: {_quoted(scheduled.get('message', ''))}"
        return Finding("plugin.unschedulable", message, "Make room for it on the node.", "Ready", "Pending")
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    unready = [each for each in containers if not each.get("ready")]
    # When the main container is down its sidecar follows, so the main one is the cause.
    for container in sorted(unready, key=lambda each: each["name"] != daemonset.container["name"]):
        reason = container["state"].get("waiting", {}).get("reason")
        if reason in IMAGE_REASONS:
            specs = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
            image = next(each["image"] for each in specs if each["name"] == container["name"])
            advice = "Check the image's name, the pull secret, and the node's way to the registry."
            return Finding("plugin.image", f"{title} cannot pull {image}", advice, "Ready", "ErrImagePull")
        if _failure(container):
            return _crash(daemonset, pod, container, view)
    has_started = any("waiting" not in each["state"] for each in containers)
    event = "" if has_started else _quoted(view.warning(pod))
    if "sandbox" in event:
        advice = "Read `journalctl -u containerd` on the node. Check the runtime handler and the network plugin."
        message = f"{title} gets no sandbox: {event}"
        return Finding("plugin.sandbox", message, advice, "Ready", "ContainerCreating")
    states = (
        f"{each['name']}: {details.get('reason', state)}"
        for each in unready
        for state, details in each["state"].items()
    )
    trouble = event or next(states, status.get("phase", "unknown"))
    return Finding("plugin.not-ready", f"{title} is not ready ({trouble})", describe, "Ready", trouble)


def _failure(status: KubeObject) -> Mapping[str, Any]:
    """The container's latest run, if that failed. A reboot ends a run for a reason Unknown."""
    run = status["state"].get("terminated") or status.get("lastState", {}).get("terminated", {})
    return run if run.get("exitCode") and run.get("reason") != "Unknown" else {}


def _crash(daemonset: Workload, pod: KubeObject, status: KubeObject, view: ClusterView) -> Finding:
    run, name = _failure(status), status["name"]
    said = telling_line(run.get("message") or view.log(pod, name, "terminated" not in status["state"]))
    ending = "is killed for lack of memory" if run.get("reason") == "OOMKilled" else f"exits with {run['exitCode']}"
    message = f"the {daemonset.program} pod keeps crashing: {name} {ending}{f': {said}' if said else ''}"
    advice = f"Read the log of {name}, with --previous, in the node's pod of {full_name(daemonset.item)}."
    return Finding("plugin.crashing", message, advice, "Ready", "crashing")
