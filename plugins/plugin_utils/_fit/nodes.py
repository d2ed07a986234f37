"""What each node offers, and what the pods on it hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...module_utils._runtime.runtimes import HANDLER
from .._cluster.node_marks import noted_access
from .._cluster.nvidia_workloads import DRA, PLUGIN, RDMA, RDMA_PLUGINS, TOOLKIT, program_in
from .._k8s.objects import (
    KubeObject,
    amounts,
    annotations_of,
    is_active,
    labels_of,
    name_of,
    only_gpus,
    pod_requests,
)
from .._k8s.runtime_class import needed_runtime_class
from .._k8s.scheduling import REQUIRED
from .._nvidia.gfd_labels import GfdLabels
from .._nvidia.plugin_config import GPU
from .kai_shares import Share
from .results import Sharing

SHARED = ".shared"
RESERVATION = "-reservation/gpu-reservation-"  # in the name of a pod by which KAI holds a card that it divides
# kubelet always reports these. A Node that was written without one sets no limit on it.
UNLIMITED = dict.fromkeys(("cpu", "memory", "ephemeral-storage", "pods"), 1 << 62)
# The services whose API servers run ExtendedResourceToleration, by the marks on their Nodes.
TOLERATING_LABELS = ("cloud.google.com/gke-", "eks.amazonaws.com/", "kubernetes.azure.com/", "oke.oraclecloud.com/")
TOLERATING_VERSIONS = ("-gke.", "-eks-")


@dataclass
class Node:
    name: str
    source: KubeObject
    allocatable: Counter[str]
    used: Counter[str] = field(default_factory=Counter)
    holders: list[tuple[str, dict[str, int]]] = field(default_factory=list)
    programs: dict[str, KubeObject] = field(default_factory=dict)  # the pods of the plugins and the toolkit
    repelling_namespaces: set[str] = field(default_factory=set)  # those with a pod here that has an anti-affinity

    @property
    def free(self) -> Counter[str]:
        return self.allocatable - self.used

    def lost(self, resource: str) -> int:
        """The devices that its plugin knows, and does not offer."""
        capacity = amounts((self.source.get("status") or {}).get("capacity"))
        return max(capacity[resource] - self.allocatable[resource], 0) if "/" in resource else 0

    def add_share(self, share: Share) -> None:
        """The most that there can be room for: a card that KAI divides counts as free, however full it is."""
        per_card = max(share.per_card(self.source), 1)  # a node whose cards will not do is still named as a cause
        whole = [(name, gpus[GPU]) for name, gpus in self.holders if GPU in gpus and RESERVATION not in name]
        self.allocatable[share.resource] = self.allocatable[GPU] * per_card
        self.used[share.resource] = sum(cards for _name, cards in whole) * per_card
        self.holders += [(name, {share.resource: cards * per_card}) for name, cards in whole]

    def sharing(self, resource: str) -> Sharing | None:
        # GFD's labels name a renamed resource without its suffix.
        if not self.allocatable[resource] or self.allocatable[resource + SHARED]:
            return None
        device = GfdLabels(labels_of(self.source)).device(resource)
        if device.method is None:
            return None
        replicas = device.replicas if (device.replicas or 0) > 1 else None
        return {"method": device.method, "replicas": replicas, "memory_mib": device.memory_mib}

    def unit(self, resource: str) -> str:
        """What one of a GPU resource is here."""
        if self.sharing(resource):
            return "share"
        return "MIG instance" if GfdLabels(labels_of(self.source)).device(resource).profile else "whole card"

    @property
    def is_isolating(self) -> bool:
        """Whether it is known that a pod's own NVIDIA_VISIBLE_DEVICES has no effect here."""
        access = noted_access(self.source)
        return access is not None and not access["is_open"]

    def needed_runtime_class(self, device_list: object = None) -> str | None:
        if access := noted_access(self.source):
            return HANDLER if access["needs_class"] else None
        if PLUGIN not in self.programs:
            return None
        return needed_runtime_class(self.programs[PLUGIN], self.programs.get(TOOLKIT), device_list)


@dataclass
class Cluster:
    nodes: list[Node]
    waiting: Counter[str] = field(default_factory=Counter)  # the GPUs asked for by pods that have no node yet
    adds_tolerations: bool | None = None  # by ExtendedResourceToleration. None if nothing tells.

    @property
    def has_hami(self) -> bool:
        return any("hami.io/node-nvidia-register" in annotations_of(node.source) for node in self.nodes)


def read_cluster(nodes: Iterable[KubeObject], pods: Iterable[KubeObject]) -> Cluster:
    """Pods are read one by one and not kept, as a large cluster has over a hundred thousand."""
    by_name = {name_of(node): Node(name_of(node), node, _allocatable(node)) for node in nodes}
    cluster = Cluster([by_name[name] for name in sorted(by_name)])
    if any(_is_of_a_tolerating_service(node.source) for node in cluster.nodes):
        cluster.adds_tolerations = True
    for pod in filter(is_active, pods):
        requests, node_name = pod_requests(pod["spec"]), pod["spec"].get("nodeName")
        if not node_name:
            cluster.waiting.update(only_gpus(requests))
        elif node := by_name.get(node_name):
            _add_pod(node, pod, requests)
        if pod_name(pod).startswith("kube-system/kube-apiserver-"):
            cluster.adds_tolerations = "ExtendedResourceToleration" in _enabled_admission_plugins(pod)
    return cluster


def pod_name(pod: KubeObject) -> str:
    metadata = pod.get("metadata") or {}
    return f"{metadata.get('namespace', 'default')}/{metadata.get('name')}"


def _add_pod(node: Node, pod: KubeObject, requests: Counter[str]) -> None:
    node.used.update(requests, pods=1)
    if gpus := only_gpus(requests):
        node.holders.append((pod_name(pod), gpus))
    if ((pod["spec"].get("affinity") or {}).get("podAntiAffinity") or {}).get(REQUIRED):
        node.repelling_namespaces.add(pod_name(pod).partition("/")[0])
    for container in pod["spec"].get("containers") or ():
        if "name" in container and (program := _program(container, pod)) in (PLUGIN, TOOLKIT, DRA, RDMA):
            node.programs[str(program)] = pod


def _program(container: KubeObject, pod: KubeObject) -> str | None:
    if container["name"] == "compute-domains":  # the DRA driver may run with this container alone
        return DRA
    is_rdma = RDMA_PLUGINS.search(f"{container['name']} {container.get('image', '')}")
    return RDMA if is_rdma else program_in(container, pod)


def _allocatable(node: KubeObject) -> Counter[str]:
    status = node.get("status") or {}
    return Counter({**UNLIMITED, **amounts(status.get("allocatable", status.get("capacity")))})


def _is_of_a_tolerating_service(node: KubeObject) -> bool:
    version = ((node.get("status") or {}).get("nodeInfo") or {}).get("kubeletVersion", "")
    is_labelled = any(label.startswith(TOLERATING_LABELS) for label in labels_of(node))
    return is_labelled or any(mark in version for mark in TOLERATING_VERSIONS)


def _enabled_admission_plugins(api_server: KubeObject) -> list[str]:
    """kubeadm and RKE2 run the API server as a pod, which shows its flags."""
    return [
        plugin
        for container in api_server["spec"].get("containers") or ()
        for flag in (*(container.get("command") or ()), *(container.get("args") or ()))
        if flag.startswith("--enable-admission-plugins=")
        for plugin in flag.partition("=")[2].split(",")
    ]
