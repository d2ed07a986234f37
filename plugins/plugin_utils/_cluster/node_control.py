"""Changing Nodes: which plugin pods run on them, and whether they take jobs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import merged
from .._hostplan.survey import Surveyed, wanted_stack
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, PODS, ApiError, Kube, poll
from .._k8s.dra_api import delete_gpu_slices, read_gpu_pools
from .._k8s.objects import KubeObject, full_name, gpu_resources, is_node_ready, labels_of, name_of
from .._nvidia.stacks import Stack
from .gpu_operator.operands import (
    ALL_OPERANDS,
    READERS,
    is_operand,
    is_operator_test,
    paused_operands,
    pausing,
    resuming,
)
from .node_marks import (
    CONFIG_LABEL,
    GATE_TAINT,
    MIG_LAYOUT_LABEL,
    PAUSED,
    PRESENT_LABEL,
    RELEASE_LABEL,
    STACK_LABEL,
    Marks,
    is_gated,
    note_of_found,
    release_for,
    release_when_running,
    runs_plugin,
    stack_of,
    wanted_marks,
)
from .nvidia_workloads import program_of

PAUSE_SECONDS = 120
REPORT_SECONDS = 30  # kubelet reports every ten
SETTLING = timedelta(seconds=6)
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

    def delete(self, name: str, uid: str | None) -> None:
        self.kube.delete(f"{NODES}/{name}", {"preconditions": {"uid": uid}})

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

    def offers(self, node: KubeObject) -> dict[str, int]:
        """With the unhealthy cards, which are no plugin's fault. A resource that has gone lingers in the capacity."""
        if stack_of(node).uses_claims:
            pool = (read_gpu_pools(self.kube, name_of(node)) or {}).get(name_of(node))
            return pool.offers(with_tainted=True) if pool and pool.is_complete else {}
        capacity = gpu_resources(node, "capacity")
        return {resource: capacity.get(resource, 0) for resource in gpu_resources(node, "allocatable")}

    def stack_pods(self, node: KubeObject, operands: Collection[str] = ALL_OPERANDS) -> list[KubeObject]:
        """The pods that offer the node's cards, or keep them open."""
        on_node = f"spec.nodeName={name_of(node)}"
        if stack_of(node).is_operated:
            return [pod for pod in self.kube.items(PODS, fieldSelector=on_node) if is_operand(pod, operands)]
        path = f"/api/v1/namespaces/{self.settings['nvidia_device_plugin_namespace']}/pods"
        return [pod for pod in self.kube.items(path, fieldSelector=on_node) if program_of(pod)]

    def pause_operands(self, name: str) -> None:
        """On a node that the GPU Operator serves, and that is not the collection's. It does not become so."""
        self.update(name, lambda node: {"metadata": pausing(node, ALL_OPERANDS)})

    def stop_operands(self, name: str, operands: Collection[str]) -> None:
        """More of the GPU Operator's, on a node that is paused."""
        self.update(name, lambda node: {"metadata": pausing(node, operands)})
        if is_node_ready(node := self.read(name)):
            self._wait_for_pods_to_stop(node, operands)

    def pause_plugin(self, nodes: Collection[KubeObject], operands: Collection[str] = ALL_OPERANDS) -> None:
        """Take the pods of the plugin, or of the node's other stack, off the nodes, and wait until they are gone."""
        provisioned = [node for node in nodes if RELEASE_LABEL in labels_of(node)]
        for node in provisioned:
            if stack_of(node).is_operated:
                self.update(name_of(node), lambda node: {"metadata": _paused(pausing(node, operands))})
            elif runs_plugin(node):
                self.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"labels": {RELEASE_LABEL: PAUSED}}})
        # A kubelet that is down cannot end its pods; validation reports that node.
        for node in filter(is_node_ready, nodes):
            if RELEASE_LABEL in labels_of(node) or stack_of(node).is_operated:
                self._wait_for_pods_to_stop(node, operands)
            if stack_of(node).uses_claims:
                delete_gpu_slices(self.kube, name_of(node))  # kubelet would, but only half a minute later

    def wait_until_withdrawn(self, name: str) -> None:
        """From then on no GPU pod is scheduled here, and whatever the Node offers later is fresh."""
        offered = self._offers_after(name, PAUSE_SECONDS)
        if offered and not stack_of(self.read(name)).uses_claims:
            # kubelet zeroes a resource once, five minutes after its plugin left. If the API server is away just then,
            # the resource is offered for ever. A plugin that does run gets its capacity back at the next report.
            self.kube.patch(f"{NODES}/{name}/status", {"status": {"capacity": dict.fromkeys(offered, "0")}})
            offered = self._offers_after(name, REPORT_SECONDS)
        if offered:
            raise NodeError(
                name,
                f"{name} still offers {', '.join(offered)} after {PAUSE_SECONDS} s. Check that its kubelet runs, "
                "and stop any device plugin that this collection does not run.",
            )

    def resume_plugin(self, node: KubeObject) -> None:
        if labels_of(node).get(RELEASE_LABEL) == PAUSED:
            release = release_when_running(node, self.settings["nvidia_device_plugin_release"])
            self.mark(name_of(node), {"labels": {RELEASE_LABEL: release}, "annotations": {}})
        elif paused_operands(node):
            self.mark(name_of(node), {"labels": {}, "annotations": {}})

    def let_plugin_settle(self, name: str) -> None:
        """A new sidecar passes through the default config, and kubelet rejects pods while the plugin reloads."""

        def is_settled() -> bool:
            pods = self.stack_pods(self.read(name))
            statuses = (each for pod in pods for each in pod.get("status", {}).get("containerStatuses") or ())
            starts = [each.get("state", {}).get("running", {}).get("startedAt") for each in statuses]
            return all(datetime.fromisoformat(start) + SETTLING <= self.kube.now for start in filter(None, starts))

        poll(is_settled, bool, SETTLING.total_seconds())  # no longer, as a node's clock may be ahead

    def mark(self, name: str, marks: Marks) -> None:
        """Give a Node the marks with which its pods start. The GPU Operator's paused pods start with them."""

        def marked(node: KubeObject) -> KubeObject:
            return {"metadata": merged(resuming(node), marks)}

        self.update(name, marked)

    def assign(self, hosts: Sequence[tuple[KubeObject, Surveyed]]) -> None:
        """Restart the pods on their new config. A running pod's copy of the ConfigMap can lack it for a minute."""
        nodes = [node if RELEASE_LABEL in labels_of(node) else self._welcome(node, survey) for node, survey in hosts]
        self.pause_plugin(nodes, READERS)
        for node, survey in hosts:
            self.mark(name_of(node), wanted_marks(survey, self.settings["nvidia_device_plugin_release"]))

    def adopt(self, node: KubeObject, stack: Stack) -> KubeObject:
        """Mark a Node whose pods run already, so that they can be paused. Its labels are noted for uninstall.yml."""
        labels = {RELEASE_LABEL: release_for(self.settings["nvidia_device_plugin_release"], None, stack)}
        if stack.is_operated:
            labels[STACK_LABEL] = stack
            annotations = note_of_found(node, (CONFIG_LABEL, MIG_LAYOUT_LABEL))
        else:
            labels[PRESENT_LABEL] = "true"
            annotations = note_of_found(node, (PRESENT_LABEL, CONFIG_LABEL))
        return self.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"labels": labels, "annotations": annotations}})

    def set_gate(self, name: str, closed: bool) -> None:
        self.set_taint(name, GATE_TAINT, closed)

    def set_taint(self, name: str, key: str, is_wanted: bool) -> None:
        def tainted(node: KubeObject) -> KubeObject:
            taints = [taint for taint in node["spec"].get("taints") or () if taint["key"] != key]
            if is_wanted:
                taints.append({"key": key, "effect": "NoSchedule"})
            return {"spec": {"taints": taints}}

        self.update(name, tainted)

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

    def _offers_after(self, name: str, seconds: int) -> dict[str, int]:
        return poll(lambda: self.offers(self.read(name)), lambda offered: not offered, seconds)

    def _wait_for_pods_to_stop(self, node: KubeObject, operands: Collection[str]) -> None:
        if left := poll(lambda: self.stack_pods(node, operands), lambda left: not left, PAUSE_SECONDS):
            name, pods = name_of(node), ", ".join(map(full_name, left))
            raise NodeError(name, f"{name}: these pods did not stop in {PAUSE_SECONDS} s: {pods}.")
        if stack_of(node).is_operated and "operator-validator" in operands:
            self._end_operator_tests(name_of(node))

    def _end_operator_tests(self, name: str) -> None:
        """No label stops them, and they open the cards. The validator makes them anew."""

        def running() -> list[KubeObject]:
            return list(filter(is_operator_test, self.kube.active_pods(name)))

        for pod in running():
            self.kube.delete(f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name_of(pod)}")
        if left := poll(running, lambda left: not left, PAUSE_SECONDS):
            raise NodeError(name, f"{name}: {full_name(left[0])} did not stop in {PAUSE_SECONDS} s.")

    def _welcome(self, node: KubeObject, survey: Surveyed) -> KubeObject:
        """Before a node's first labels: note those that it has, for uninstall.yml, and close the gate."""
        if survey["gate"] and not gpu_resources(node, "allocatable") and not is_gated(node):
            self.set_gate(name_of(node), closed=True)
        if wanted_stack(survey).is_operated:
            return self.adopt(node, wanted_stack(survey))
        if labels_of(node).keys() & {PRESENT_LABEL, CONFIG_LABEL}:
            annotations = note_of_found(node, (PRESENT_LABEL, CONFIG_LABEL))
            self.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"annotations": annotations}})
        return node


def _paused(marks: Marks) -> Marks:
    return {**marks, "labels": {**marks["labels"], RELEASE_LABEL: PAUSED}}
