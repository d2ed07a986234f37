"""A stand-in for the kubelets of light nodes, and for NFD's master: it starts and ends pods, and reports GPUs.

It serves only the Nodes that are added through it, and leaves alone the pods that carry the annotation BY_HAND.
"""

import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from lab import layout
from lab.light import programs
from lab.light.cluster import NODES, LightCluster
from lab.light.pod_status import pod_status
from lab.light.programs import KubeObject, Outcome
from lab.process import LabError
from lab.standins.image.machine import Record

BY_HAND = "lab.gpufleet.cluster/by-hand"
SLICES = "/apis/resource.k8s.io/v1/resourceslices"
ROOM = {"cpu": "128", "memory": "1024Gi", "pods": "110"}


class Offer(NamedTuple):
    node: str
    devices: dict[str, int]


@dataclass
class LightNode:
    read_machine: Callable[[], Record | None]
    is_down: bool = False
    pods: dict[str, KubeObject] = field(default_factory=dict)  # by uid
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by the pod's uid
    offered: dict[str, int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # those that NFD has put on it


class Kubelets:
    """Its threads end with the cluster."""

    def __init__(self, cluster: LightCluster) -> None:
        self.cluster = cluster
        self.offers: list[Offer] = []  # every change of what a Node offers, in order
        self.ended: list[str] = []  # the pods that it has stopped, as NAMESPACE/NAME
        self._nodes: dict[str, LightNode] = {}
        self._node_objects: dict[str, KubeObject] = {}
        self._configmaps: dict[tuple[str, str], KubeObject] = {}
        self._work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        watches = {NODES: self._on_node, "/api/v1/pods": self._on_pod, "/api/v1/configmaps": self._on_configmap}
        for path, handler in watches.items():
            threading.Thread(target=self._watch, args=(path, handler), daemon=True).start()
        threading.Thread(target=self._serve, daemon=True).start()

    def add_node(
        self,
        name: str,
        read_machine: Callable[[], Record | None] = lambda: None,
        labels: Mapping[str, str] | None = None,
        node_info: Mapping[str, str] | None = None,
    ) -> None:
        """A program reads the machine when it starts. That has the form of the recorded cases, as gpu_facts's has."""
        self._nodes[name] = LightNode(read_machine)
        metadata = {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})},
        }
        status = {
            "capacity": ROOM,
            "allocatable": ROOM,
            "conditions": [_ready_condition("True")],
            "nodeInfo": {"kubeletVersion": f"v{layout.KUBERNETES_VERSION}", **(node_info or {})},
        }
        self.cluster.call("POST", NODES, {"metadata": metadata, "status": status})

    def set_down(self, name: str, is_down: bool = True) -> None:
        """A kubelet that is down starts, ends and reports nothing. Its Node is NotReady at once."""
        self._nodes[name].is_down = is_down
        status = {"conditions": [_ready_condition("Unknown" if is_down else "True")]}
        self.cluster.call("PATCH", f"{NODES}/{name}/status", {"status": status})

    def _watch(self, path: str, handler: Callable[[bool, KubeObject], None]) -> None:
        for kind, item in self.cluster.watch(path):
            self._work.put(partial(handler, kind == "DELETED", item))

    def _serve(self) -> None:
        while True:
            try:
                self._work.get()()
            except LabError:
                continue  # the object has gone, or the cluster has
            except Exception:
                traceback.print_exc()

    def _on_node(self, is_gone: bool, node: KubeObject) -> None:
        name = node["metadata"]["name"]
        if is_gone:
            self._node_objects.pop(name, None)
        else:
            self._node_objects[name] = node
            self._sync(name)

    def _on_pod(self, is_gone: bool, pod: KubeObject) -> None:
        name, uid = pod["spec"].get("nodeName"), pod["metadata"]["uid"]
        if name not in self._nodes:
            return
        node, had_master = self._nodes[name], self._has_nfd_master()
        if is_gone or BY_HAND in pod["metadata"].get("annotations", {}):
            node.pods.pop(uid, None)
            node.outcomes.pop(uid, None)
        else:
            node.pods[uid] = pod
        self._sync(name)
        if self._has_nfd_master() and not had_master:
            self._sync_all()

    def _on_configmap(self, is_gone: bool, configmap: KubeObject) -> None:
        key = configmap["metadata"]["namespace"], configmap["metadata"]["name"]
        if is_gone:
            self._configmaps.pop(key, None)
        else:
            self._configmaps[key] = configmap
            self._sync_all()

    def _sync_all(self) -> None:
        for name in list(self._nodes):
            self._sync(name)

    def _sync(self, name: str) -> None:
        node = self._nodes.get(name)
        if node is None or node.is_down or name not in self._node_objects:
            return
        for pod in list(node.pods.values()):
            with suppress(LabError):  # it has gone meanwhile
                self._sync_pod(node, pod)
        self._report_devices(name, node)
        if self._has_nfd_master():
            self._publish_labels(name, node)

    def _sync_pod(self, node: LightNode, pod: KubeObject) -> None:
        metadata, node_object = pod["metadata"], self._node_objects[pod["spec"]["nodeName"]]
        path, uid = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}", metadata["uid"]
        if "deletionTimestamp" in metadata:
            del node.pods[uid]
            if node.outcomes.pop(uid, None):
                self.ended.append(f"{metadata['namespace']}/{metadata['name']}")
            self.cluster.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})
            return
        if pod["status"]["phase"] in ("Succeeded", "Failed"):
            node.outcomes.pop(uid, None)
            return
        before = node.outcomes.get(uid)
        # A program that runs reads its config and the cards again only when the Node names another config.
        if before and not before.waits_for and not before.crash:
            chosen = programs.chosen_config(pod, node_object, self._configmaps)
            if before.config_name in ("", chosen):
                return
        node.outcomes[uid] = programs.start(pod, node_object, node.read_machine(), self._configmaps)
        if node.outcomes[uid] != before:
            status = pod_status(pod, node.outcomes[uid], _now())
            if published := node.outcomes[uid].resource_slice:
                self._publish_slice(published)
            self.cluster.call("PATCH", f"{path}/status", {"metadata": {"uid": uid}, "status": status})

    def _publish_slice(self, resource_slice: KubeObject) -> None:
        """It outlives its pod, as it does for half a minute under a real kubelet."""
        self.cluster.call("DELETE", f"{SLICES}?fieldSelector=spec.nodeName={resource_slice['spec']['nodeName']}")
        self.cluster.call("POST", SLICES, resource_slice)

    def _report_devices(self, name: str, node: LightNode) -> None:
        outcomes = node.outcomes.values()
        has_daemon = any(outcome.program == programs.MPS and outcome.uses_mps for outcome in outcomes)
        devices: dict[str, int] = {}
        for outcome in outcomes:
            if has_daemon or not outcome.uses_mps:
                devices |= outcome.devices
        if devices != node.offered:
            counts = {resource: str(count) for resource, count in devices.items()}
            # As kubelet: a plugin that has gone keeps its capacity for a while, and its key for ever.
            status = {"capacity": counts, "allocatable": dict.fromkeys(node.offered, "0") | counts}
            self.offers.append(Offer(name, devices))
            node.offered = devices
            self.cluster.call("PATCH", f"{NODES}/{name}/status", {"status": status})

    def _publish_labels(self, name: str, node: LightNode) -> None:
        labels = {key: value for outcome in node.outcomes.values() for key, value in outcome.labels.items()}
        if labels != node.labels:
            self.cluster.call("PATCH", f"{NODES}/{name}", {"metadata": {"labels": dict.fromkeys(node.labels) | labels}})
            node.labels = labels

    def _has_nfd_master(self) -> bool:
        nodes = list(self._nodes.values())
        return any(outcome.program == programs.NFD_MASTER for node in nodes for outcome in node.outcomes.values())


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _ready_condition(status: str) -> KubeObject:
    return {"type": "Ready", "status": status, "lastHeartbeatTime": _now(), "lastTransitionTime": _now()}
