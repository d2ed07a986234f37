"""Changing Nodes: which plugin pods run on them, and whether they take jobs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from ...module_utils._base.errors import GpuError
from .._hostplan.survey import Surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, ApiError, Kube, poll
from .._k8s.objects import KubeObject, full_name, gpu_resources, is_node_ready, labels_of, name_of
from .disruption import evictable
from .node_marks import (
    CONFIG_LABEL,
    GATE_TAINT,
    PAUSED,
    PRESENT_LABEL,
    RELEASE_LABEL,
    ROLL_ANNOTATION,
    is_gated,
    note_of_found,
    release_for,
    roll_annotation,
    roll_of,
    runs_plugin,
    wanted_marks,
)
from .nvidia_workloads import program_of

PAUSE_SECONDS = 120


class NodeControl:
    def __init__(self, kube: Kube, settings: ClusterSettings) -> None:
        self.kube, self.settings = kube, settings

    def read(self, name: str) -> KubeObject:
        return dict(self.kube.call("GET", f"{NODES}/{name}"))

    def pause_plugin(self, nodes: Collection[KubeObject]) -> None:
        """Take the plugin, GFD and MPS pods off the nodes, and wait until they are gone."""
        for node in filter(runs_plugin, nodes):
            self._label(name_of(node), {RELEASE_LABEL: PAUSED})
        # A kubelet that is down cannot end its pods; validation reports that node.
        names = {name_of(node) for node in nodes if RELEASE_LABEL in labels_of(node) and is_node_ready(node)}
        pods = f"/api/v1/namespaces/{self.settings['nvidia_device_plugin_namespace']}/pods"
        left = poll(
            lambda: [
                full_name(pod)
                for pod in self.kube.items(pods)
                if pod["spec"].get("nodeName") in names and program_of(pod)
            ],
            lambda left: not left,
            PAUSE_SECONDS,
        )
        if left:
            raise GpuError(f"These pods did not stop in {PAUSE_SECONDS} s: {', '.join(left)}.")

    def wait_until_withdrawn(self, name: str) -> None:
        """From then on no GPU pod is scheduled here, and whatever the Node offers later is fresh."""
        offered = poll(
            lambda: gpu_resources(self.read(name), "allocatable"), lambda offered: not offered, PAUSE_SECONDS
        )
        if offered:
            raise GpuError(
                f"{name} still offers {', '.join(offered)}: stop the device plugin that this collection does not run."
            )

    def resume_plugin(self, node: KubeObject) -> bool:
        """Return whether it was paused."""
        labels, main_release = labels_of(node), self.settings["nvidia_device_plugin_release"]
        if is_paused := labels.get(RELEASE_LABEL) == PAUSED:
            self._label(name_of(node), {RELEASE_LABEL: release_for(main_release, labels[CONFIG_LABEL])})
        return is_paused

    def assign(self, hosts: Sequence[tuple[KubeObject, Surveyed]]) -> None:
        """Restart the pods on their new config. A running pod's copy of the ConfigMap can lack it for a minute."""
        self.pause_plugin([node for node, _survey in hosts])
        for node, survey in hosts:
            if RELEASE_LABEL not in labels_of(node):
                self._welcome(node, survey["gate"])
            marks = wanted_marks(survey, self.settings["nvidia_device_plugin_release"])
            self.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": marks})

    def set_gate(self, name: str, closed: bool) -> None:
        def taints(node: KubeObject) -> Mapping[str, Any]:
            others = [taint for taint in node["spec"].get("taints") or () if taint["key"] != GATE_TAINT]
            return {"spec": {"taints": others + [{"key": GATE_TAINT, "effect": "NoSchedule"}] * closed}}

        self._update(name, taints)

    def cordon(self, name: str, reason: str) -> None:
        def cordoned(node: KubeObject) -> Mapping[str, Any]:
            was_open = not node["spec"].get("unschedulable")
            roll = roll_of(node)
            is_ours = was_open or bool(roll and roll["cordoned"])
            return {"spec": {"unschedulable": True}, "metadata": {"annotations": roll_annotation(is_ours, reason)}}

        self._update(name, cordoned)

    def uncordon(self, name: str) -> None:
        """A node that someone else had cordoned stays so."""
        if roll := roll_of(self.read(name)):
            spec = {"unschedulable": None} if roll["cordoned"] else {}
            self.kube.patch(f"{NODES}/{name}", {"spec": spec, "metadata": {"annotations": {ROLL_ANNOTATION: None}}})

    def evict(self, name: str, everything: bool, seconds: int) -> list[str]:
        """Return the pods that were evicted."""
        evicted: set[str] = set()

        def still_there() -> list[str]:
            pods = evictable(self.kube.active_pods(name), everything)
            evicted.update(map(full_name, pods))
            return [f"{full_name(pod)} ({self._ask_to_leave(pod)})" for pod in pods]

        if left := poll(still_there, lambda left: not left, seconds):
            raise GpuError(
                f"{name} was not drained in {seconds} s (gpu_drain_timeout). Still there: {'; '.join(left)}."
            )
        return sorted(evicted)

    def _ask_to_leave(self, pod: KubeObject) -> str:
        if not pod["metadata"].get("deletionTimestamp"):
            namespace, name = full_name(pod).split("/")
            eviction = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": name, "namespace": namespace},
            }
            try:
                self.kube.call("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction, retry=False)
            except ApiError as error:
                if error.status == 429:
                    return "its PodDisruptionBudget allows no eviction now"
                if error.status != 404:
                    raise
        return "still stopping"

    def _welcome(self, node: KubeObject, wants_gate: bool) -> None:
        """Before a node's first labels: note those that it has, for uninstall.yml, and close the gate."""
        if labels_of(node).keys() & {PRESENT_LABEL, CONFIG_LABEL}:
            annotations = note_of_found(node, (PRESENT_LABEL, CONFIG_LABEL))
            self.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"annotations": annotations}})
        if wants_gate and not gpu_resources(node, "allocatable") and not is_gated(node):
            self.set_gate(name_of(node), closed=True)

    def _label(self, name: str, labels: Mapping[str, str]) -> None:
        self.kube.patch(f"{NODES}/{name}", {"metadata": {"labels": labels}})

    def _update(self, name: str, patch_for: Callable[[KubeObject], Mapping[str, Any]]) -> None:
        """For a patch that depends on what it read."""
        for attempts_left in reversed(range(5)):
            node = self.read(name)
            patch = dict(patch_for(node))
            patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": node["metadata"]["resourceVersion"]}
            try:
                self.kube.patch(f"{NODES}/{name}", patch)
                return
            except ApiError as error:
                if error.status != 409 or not attempts_left:
                    raise
