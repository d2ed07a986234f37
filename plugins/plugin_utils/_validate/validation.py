"""Judge every host against the cluster, until all is well or the time is up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from .._cluster.fleet import Fleet
from .._cluster.gpu_nodes import is_gpu_node, is_picked_for_gpus
from .._cluster.nvidia_workloads import ALLOCATORS
from .._hostplan.survey import Survey, surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, PODS, Kube, poll
from .._k8s.gc_pause import uncollected
from .._k8s.objects import KubeObject, name_of
from .checks.certificates import certificate_findings
from .checks.peers import peer_findings
from .cluster_reader import LogReader, read_view
from .cluster_view import ClusterView
from .node_jobs import NodeJobs
from .verdict import Judged, judge, with_warnings


class Look(NamedTuple):
    view: ClusterView
    judged: list[Judged]
    passed_over: int  # Nodes that run a device plugin, and show no sign of a card


def validate(
    kube: Kube,
    settings: ClusterSettings,
    surveys: Sequence[Survey],
    is_rolling: bool,
    lifts_gates: bool = False,
    warn: Callable[[str], object] = lambda _message: None,
) -> list[Judged]:
    """`lifts_gates` says that the run goes on to let jobs on the nodes that pass. `warn` is for what fits no node."""
    first = surveys[0]
    only_node = first["node_name"] if is_rolling and first["kind"] == "surveyed" else None
    pods = _PodLists(kube, only_node, notes_jobs=not is_rolling and (len(surveys) > 1 or _is_every_node(first)))

    @uncollected()
    def look() -> Look:
        # Pods first: a Node read after its pod was seen ready is at least as new.
        view = read_view(kube, settings, pods.for_next_look(), only_node)
        if first["kind"] == "without-ssh" and first["every_gpu_node"]:
            nodes, passed_over = _gpu_nodes(kube, view)
            return Look(view, [judge(first | {"host": name_of(node)}, node, view) for node in nodes], passed_over)
        node_of = _nodes_by_host(kube, surveys, only_node)
        return Look(view, [judge(survey, node_of.get(survey["host"]), view, is_rolling) for survey in surveys], 0)

    def is_settled(seen: Look) -> bool:
        return not any(host.verdict.may_heal for host in seen.judged)

    view, judged, passed_over = poll(look, is_settled, settings["gpu_validate_timeout"])
    if passed_over:
        warn(
            f"Nodes that run a device plugin, offer no GPU and show no sign of a card were left out: {passed_over}. "
            "If one has a card, label it nvidia.com/gpu.present=true, or list it in an inventory."
        )
    with_logs = view._replace(log=LogReader(kube))
    judged = [
        judge(host.survey, host.node, with_logs, is_rolling) if host.verdict.may_heal else host for host in judged
    ]
    if is_rolling:
        return judged
    judged = [with_warnings(host, pods.jobs_on(host.node), view, lifts_gates) if host.node else host for host in judged]
    odd_ones = peer_findings({survey["host"]: survey["facts"] for survey in surveyed(surveys)})
    for host in judged:
        host.verdict.findings.extend(odd_ones.get(host.survey["host"], ()))
    for finding in certificate_findings(kube):
        for host in judged:
            host.verdict.findings.append(finding)
    return judged


class _PodLists:
    """The checks of users' pods need every pod, so the first look takes the DaemonSets' pods from that same list."""

    def __init__(self, kube: Kube, only_node: str | None, notes_jobs: bool) -> None:
        self.kube, self.only_node, self.notes_jobs = kube, only_node, notes_jobs
        self.jobs: dict[str, NodeJobs] | None = None  # by Node name

    def for_next_look(self) -> Iterable[KubeObject] | None:
        if self.only_node:
            return self.kube.items(PODS, fieldSelector=f"spec.nodeName={self.only_node}")
        if self.notes_jobs and self.jobs is None:
            self.jobs = defaultdict(NodeJobs)
            return self._noting(self.jobs)
        return None

    def jobs_on(self, node: KubeObject) -> NodeJobs:
        if self.jobs is None:
            return NodeJobs(self.kube.items(PODS, fieldSelector=f"spec.nodeName={name_of(node)}"))
        return self.jobs[name_of(node)]

    def _noting(self, jobs: dict[str, NodeJobs]) -> Iterator[KubeObject]:
        for pod in self.kube.items(PODS):
            if node := pod["spec"].get("nodeName"):
                jobs[node].add(pod)
            yield pod


def _is_every_node(survey: Survey) -> bool:
    return survey["kind"] == "without-ssh" and survey["every_gpu_node"]


def _nodes_by_host(kube: Kube, surveys: Sequence[Survey], only_node: str | None) -> Mapping[str, KubeObject]:
    if only_node:
        found = list(kube.items(NODES, fieldSelector=f"metadata.name={only_node}"))
        return {surveys[0]["host"]: found[0]} if found else {}
    return Fleet(surveys, kube.items(NODES)).node_of


def _gpu_nodes(kube: Kube, view: ClusterView) -> tuple[list[KubeObject], int]:
    """With the number of Nodes that run a plugin and were not taken for GPU nodes."""
    allocators = [daemonset for daemonset in view.daemonsets if daemonset.program in ALLOCATORS]
    gpu_pools = view.gpu_pools() or {}
    evident, with_plugin = [], []
    for node in kube.items(NODES):
        if is_gpu_node(node) or name_of(node) in gpu_pools or is_picked_for_gpus(node, allocators):
            evident.append(node)
        elif any(view.pods_of(daemonset, node) for daemonset in allocators):
            with_plugin.append(node)
    # NVIDIA's static manifest runs on every node, so its pod is no sign of a card. But it was meant for some node.
    if evident:
        return evident, len(with_plugin)
    if with_plugin:
        return with_plugin, 0
    raise GpuError(
        f"No Node of the cluster in {kube.source} has a GPU resource, a device plugin's pod, or a label or taint that "
        "shows an NVIDIA card. If some have one, list them in the group gpu_nodes of an inventory, and pass -i."
    )
