"""Changing Nodes: which plugin pods run on them, and whether they take jobs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from ...module_utils._base.errors import GpuError
from .._hostplan.survey import Surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, ApiError, Kube, poll
from .._k8s.objects import KubeObject, full_name, gpu_resources, is_node_ready, labels_of, name_of
from .node_marks import (
    CONFIG_LABEL,
    GATE_TAINT,
    PAUSED,
    PRESENT_LABEL,
    RELEASE_LABEL,
    is_gated,
    note_of_found,
    release_for,
    runs_plugin,
    wanted_marks,
)
from .nvidia_workloads import program_of

PAUSE_SECONDS = 120
UPDATE_ATTEMPTS = 10


class NodeError(GpuError):
    """A failure that is about one Node, for code that works on several."""

    def __init__(self, node: str, message: str) -> None:
        super().__init__(message)
        self.node = node


class NodeControl:
    def __init__(self, kube: Kube, settings: ClusterSettings) -> None:
        self.kube, self.settings = kube, settings

    def read(self, name: str) -> KubeObject:
        return dict(self.kube.call("GET", f"{NODES}/{name}"))

    def wait_for_api_server(self, name: str, seconds: int) -> None:
        """It may run on the node that has just booted, and forbids everything until it has read its own roles."""

        def trouble() -> GpuError | None:
            try:
                self.read(name)
            except GpuError as error:
                return error
            return None

        if error := poll(trouble, lambda error: error is None, seconds):
            raise NodeError(name, f"The cluster is not back {seconds} s after the reboot (gpu_reboot_timeout). {error}")

    def pause_plugin(self, nodes: Collection[KubeObject]) -> None:
        """Take the plugin, GFD and MPS pods off the nodes, and wait until they are gone."""
        for node in filter(runs_plugin, nodes):
            self._label(name_of(node), {RELEASE_LABEL: PAUSED})
        for node in nodes:
            # A kubelet that is down cannot end its pods; validation reports that node.
            if RELEASE_LABEL in labels_of(node) and is_node_ready(node):
                self._wait_for_pods_to_stop(name_of(node))

    def wait_until_withdrawn(self, name: str) -> None:
        """From then on no GPU pod is scheduled here, and whatever the Node offers later is fresh."""
        offered = poll(
            lambda: gpu_resources(self.read(name), "allocatable"), lambda offered: not offered, PAUSE_SECONDS
        )
        if offered:
            raise NodeError(
                name,
                f"{name} still offers {', '.join(offered)} after {PAUSE_SECONDS} s. Check that its kubelet runs, "
                "and stop any device plugin that this collection does not run.",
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
        def gated(node: KubeObject) -> KubeObject:
            taints = [taint for taint in node["spec"].get("taints") or () if taint["key"] != GATE_TAINT]
            if closed:
                taints.append({"key": GATE_TAINT, "effect": "NoSchedule"})
            return {"spec": {"taints": taints}}

        self.update(name, gated)

    def update(self, name: str, patch_for: Callable[[KubeObject], KubeObject | None]) -> None:
        """For a patch that depends on what it read. None leaves the Node as it is."""
        for attempts_left in reversed(range(UPDATE_ATTEMPTS)):
            node = self.read(name)
            if (patch := patch_for(node)) is None:
                return
            metadata = {**patch.get("metadata", {}), "resourceVersion": node["metadata"]["resourceVersion"]}
            try:
                self.kube.patch(f"{NODES}/{name}", {**patch, "metadata": metadata})
                return
            except ApiError as error:
                if error.status != 409 or not attempts_left:
                    raise

    def _wait_for_pods_to_stop(self, name: str) -> None:
        pods = f"/api/v1/namespaces/{self.settings['nvidia_device_plugin_namespace']}/pods"

        def still_there() -> list[str]:
            on_node = self.kube.items(pods, fieldSelector=f"spec.nodeName={name}")
            return [full_name(pod) for pod in on_node if program_of(pod)]

        if left := poll(still_there, lambda left: not left, PAUSE_SECONDS):
            raise NodeError(name, f"{name}: these pods did not stop in {PAUSE_SECONDS} s: {', '.join(left)}.")

    def _welcome(self, node: KubeObject, wants_gate: bool) -> None:
        """Before a node's first labels: note those that it has, for uninstall.yml, and close the gate."""
        if labels_of(node).keys() & {PRESENT_LABEL, CONFIG_LABEL}:
            annotations = note_of_found(node, (PRESENT_LABEL, CONFIG_LABEL))
            self.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"annotations": annotations}})
        if wants_gate and not gpu_resources(node, "allocatable") and not is_gated(node):
            self.set_gate(name_of(node), closed=True)

    def _label(self, name: str, labels: Mapping[str, str]) -> None:
        self.kube.patch(f"{NODES}/{name}", {"metadata": {"labels": labels}})
