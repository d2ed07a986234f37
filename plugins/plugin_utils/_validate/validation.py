"""Judge every host against the cluster, until all is well or the time is up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ...module_utils._base.errors import GpuError
from .._cluster.fleet import Fleet
from .._cluster.gpu_nodes import is_gpu_node
from .._hostplan.survey import Survey
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, PODS, Kube, poll
from .._k8s.gc_pause import uncollected
from .._k8s.objects import KubeObject, annotations_of, gpu_counts, is_active, name_of, only
from .checks.idle import STATIC_POD_HASH
from .cluster_reader import LogReader, read_view
from .cluster_view import ClusterView
from .verdict import Judged, judge, with_idle_findings

Hosts = list[tuple[Survey, KubeObject | None]]
Jobs = dict[str, list[KubeObject]]  # by Node name


def validate(kube: Kube, settings: ClusterSettings, surveys: Sequence[Survey], is_rolling: bool) -> list[Judged]:
    first = surveys[0]
    only_node = first["node_name"] if is_rolling and first["kind"] == "surveyed" else None
    jobs: Jobs = defaultdict(list)
    # The checks for idle GPUs need every pod, so the first look takes the DaemonSets' pods from that list.
    lists_all = not is_rolling and sum(map(_has_gpus, surveys)) > 1
    first_list = [_noting(jobs, kube.items(PODS))] * lists_all

    @uncollected()
    def look() -> tuple[ClusterView, Hosts, list[Judged]]:
        pods = first_list.pop() if first_list else kube.active_pods_on([only_node]) if only_node else None
        # Pods first: a Node read after its pod was seen ready is at least as new.
        view, hosts = read_view(kube, settings, pods), _with_nodes(kube, surveys, only_node)
        return view, hosts, [judge(survey, node, view, is_rolling) for survey, node in hosts]

    view, hosts, judged = poll(
        look, lambda seen: not any(each.verdict.may_heal for each in seen[2]), settings["gpu_validate_timeout"]
    )
    with_logs = view._replace(log=LogReader(kube))
    judged = [
        judge(survey, node, with_logs, is_rolling) if each.verdict.may_heal else each
        for (survey, node), each in zip(hosts, judged, strict=True)
    ]
    if is_rolling:
        return judged

    def jobs_on(node: KubeObject) -> list[KubeObject]:
        return jobs[name_of(node)] if lists_all else kube.active_pods(name_of(node))

    return [
        with_idle_findings(each, jobs_on(each.node)) if each.node and _has_gpus(each.survey) else each
        for each in judged
    ]


def _has_gpus(survey: Survey) -> bool:
    return survey["kind"] == "surveyed" and bool(survey["facts"]["gpus"])


def _with_nodes(kube: Kube, surveys: Sequence[Survey], only_node: str | None) -> Hosts:
    first = surveys[0]
    if first["kind"] == "without-ssh" and first["every_gpu_node"]:
        found: Hosts = [(first | {"host": name_of(node)}, node) for node in kube.items(NODES) if is_gpu_node(node)]
        if not found:
            raise GpuError(
                f"No Node of the cluster in {kube.source} has a GPU resource, or a label of NFD's or GFD's that shows "
                "an NVIDIA card. If some have one, list them in the group gpu_nodes of an inventory, and pass -i."
            )
        return found
    nodes = list(kube.items(NODES, fieldSelector=f"metadata.name={only_node}")) if only_node else None
    node_of = Fleet(kube, surveys, nodes).node_of
    return [(survey, node_of.get(survey["host"])) for survey in surveys]


def _noting(jobs: Jobs, pods: Iterable[KubeObject]) -> Iterator[KubeObject]:
    """Pass the pods on, and keep of the active ones what the checks for idle GPUs read."""
    for pod in pods:
        if is_active(pod) and (node := pod["spec"].get("nodeName")):
            metadata = only(pod["metadata"], "name", "namespace", "uid")
            metadata["annotations"] = only(annotations_of(pod), STATIC_POD_HASH)
            containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
            with_gpus = [each for each in containers if gpu_counts(each.get("resources", {}).get("limits"))]
            jobs[node].append({"metadata": metadata, "spec": {"containers": with_gpus}})
        yield pod
