"""What validation knows of a cluster, beside its Nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from .._cluster.nvidia_workloads import Workload
from .._k8s.objects import KubeObject, name_of
from .._nvidia.plugin_config import Version


class ClusterView(NamedTuple):
    release: str
    version: Version  # the inventory's, for a plugin that does not tell its own
    now: datetime
    handlers: Mapping[str, str]  # by RuntimeClass
    daemonsets: Sequence[Workload]
    pods: Mapping[tuple[str, str], Sequence[KubeObject]]  # by Node name and DaemonSet uid
    # These ask the API server, so a healthy node must not need them, or only with the same arguments as all others.
    configs: Callable[[str, str], Mapping[str, Any] | None]  # a ConfigMap's documents; a GpuError for a malformed one
    warning: Callable[[KubeObject], str]  # the latest Warning event about an object
    deployments: Callable[[], Sequence[Workload]]
    log: Callable[[KubeObject, str, bool], str]  # of a pod's container, or of its previous run
    wants_exporter: bool = False

    def running(self, program: str) -> list[Workload]:
        return [each for each in self.daemonsets if each.program == program]

    def pods_of(self, daemonset: Workload, node: KubeObject) -> Sequence[KubeObject]:
        return self.pods.get((name_of(node), daemonset.item["metadata"]["uid"]), ())

    def on_node(self, program: str, node: KubeObject) -> list[Workload]:
        return [each for each in self.running(program) if self.pods_of(each, node)]
