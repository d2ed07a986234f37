"""Other installs that serve a node's GPUs already. They are never doubled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from ...module_utils._base.record import usable_cards
from .._hostplan.survey import Surveyed, wanted_stack
from .._k8s.client import Kube
from .._k8s.dra_api import read_gpu_pools
from .._k8s.objects import KubeObject, describe_resources, full_name, labels_of
from .node_marks import PRESENT_LABEL
from .nvidia_workloads import ALLOCATORS, DRA, DRIVER, TOOLKIT, Workload, workload_of
from .offerings import Dra, GpuPools, Operator, ProviderPlugin, is_marked, offering_by, offering_of, would_run


def rival_installs(
    surveys: Iterable[Surveyed], node_of: Mapping[str, KubeObject], foreign: Iterable[KubeObject], kube: Kube
) -> Iterator[tuple[str, str]]:
    """Each host with the reason to refuse it. `foreign` are the DaemonSets that the run will not own."""
    workloads = filter(None, map(workload_of, foreign))
    rivals = [workload for workload in workloads if workload.program in (*ALLOCATORS, DRIVER, TOOLKIT)]
    gpu_pools = cache(lambda: read_gpu_pools(kube))
    # These take in a release that the run takes over, whose nodes offer GPUs and have no marks yet.
    all_daemonsets = cache(lambda: list(filter(None, map(workload_of, kube.items("/apis/apps/v1/daemonsets")))))
    for survey in surveys:
        if not usable_cards(survey["facts"]):
            continue
        node = node_of[survey["host"]]
        others = [rival for rival in rivals if not (rival.is_operand and wanted_stack(survey).is_operated)]
        if reason := _rival_daemonset(node, others, gpu_pools):
            yield survey["host"], reason
        elif not is_marked(node) and not wanted_stack(survey).is_operated:
            offering = offering_of(node, all_daemonsets(), lambda _daemonset: False, gpu_pools)
            if isinstance(offering, (Dra, ProviderPlugin)) and offering.offered():
                offers = describe_resources(offering.offered())
                yield survey["host"], f"the Node already offers {offers}, from {offering.title}. {offering.withdrawal}"


def _rival_daemonset(node: KubeObject, rivals: list[Workload], gpu_pools: GpuPools) -> str | None:
    # The label that the collection adds would also draw in a chart that has so far had no pod here.
    labelled = {**node, "metadata": {**node["metadata"], "labels": {**labels_of(node), PRESENT_LABEL: "true"}}}
    here = [rival for rival in rivals if would_run(rival, labelled)]
    if any(rival.is_operand for rival in here):
        return f"the GPU Operator manages this node. {Operator(node).withdrawal}"
    if not here:
        return None
    rival = here[0]
    program = f"NVIDIA's {rival.program}" if rival.program == DRA else f"another {rival.program}"
    withdrawal = offering_by(rival, node, gpu_pools).withdrawal
    return f"the DaemonSet {full_name(rival.item)} runs {program} here. {withdrawal}"
