"""What validation knows of a cluster, beside its Nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from .._cluster.nvidia_workloads import Workload
from .._cluster.offerings import GpuPools, Offering, offering_of
from .._k8s.objects import KubeObject, name_of
from .._nvidia.plugin_config import Version

# The pods that the GPU Operator's validator starts, by their label `app`. They belong to no DaemonSet.
CUDA_TEST, PLUGIN_TEST = "nvidia-cuda-validator", "nvidia-device-plugin-validator"


class ClusterView(NamedTuple):
    release: str
    version: Version  # the inventory's, for a plugin that does not tell its own
    now: datetime
    handlers: Mapping[str, str]  # by RuntimeClass
    daemonsets: Sequence[Workload]
    pods: Mapping[tuple[str, str], Sequence[KubeObject]]  # by Node name, and DaemonSet uid or a test's name
    # These ask the API server, so a healthy node must not need them, or only with the same arguments as all others.
    configs: Callable[[str, str], Mapping[str, object] | None]  # a ConfigMap's documents; a GpuError if malformed
    warning: Callable[[KubeObject], str]  # the latest Warning event about an object
    deployments: Callable[[], Sequence[Workload]]
    current_revision: Callable[[Workload], str | None]  # the hash of a DaemonSet's template
    gpu_pools: GpuPools
    log: Callable[[KubeObject, str, bool], str]  # of a pod's container, or of its previous run
    wants_exporter: bool = False

    def running(self, program: str) -> list[Workload]:
        return [daemonset for daemonset in self.daemonsets if daemonset.program == program]

    def pods_of(self, daemonset: Workload, node: KubeObject) -> Sequence[KubeObject]:
        return self.pods.get((name_of(node), daemonset.item["metadata"]["uid"]), ())

    def test_pods(self, test: str, node: KubeObject) -> Sequence[KubeObject]:
        return self.pods.get((name_of(node), test), ())

    def on_node(self, program: str, node: KubeObject) -> list[Workload]:
        return [daemonset for daemonset in self.running(program) if self.pods_of(daemonset, node)]

    def offering(self, node: KubeObject) -> Offering:
        return offering_of(node, self.daemonsets, lambda daemonset: bool(self.pods_of(daemonset, node)), self.gpu_pools)
