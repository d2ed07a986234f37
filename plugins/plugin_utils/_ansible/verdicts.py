"""Printing the verdicts of a run, and writing its reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from ansible.utils.display import Display

from ...module_utils._base.errors import GpuError
from .._cluster.offerings import Dra
from .._k8s.client import ACTIVE, PODS
from .._k8s.dra_api import read_objects
from .._report.files import SHOW_USE, report_paths, write_reports
from .._report.fleet_report import add_claims, fleet_report, gpu_pods, node_entry
from .._report.report_types import PodEntry
from .._report.summary import summarise
from .._report.table import render
from .._validate.smoke import Outcome
from .._validate.verdict import Judged
from .action import TaskResult
from .cluster_action import ClusterAction
from .output import show


def publish(action: ClusterAction, judged: Sequence[Judged], smoke: Mapping[str, Outcome] | None = None) -> TaskResult:
    result = summarise(judged, smoke or {})
    rows, findings = result["nodes"], result["findings"]
    show(render(rows, findings))
    if not (paths := report_paths(action.settings)):
        return dict(result)
    shows_use = paths.keys() & SHOW_USE and any(host.offering for host in judged)
    pods = _gpu_pods(action) if shows_use else None
    pools = [host.offering.pool for host in judged if isinstance(host.offering, Dra) and host.offering.pool]
    claims = read_objects(action.kube, "resourceclaims") if pools and pods is not None else None
    if pods is not None and claims:
        add_claims(pods, claims, pools)
    nodes = [node_entry(row, host, pods, has_claims=claims is not None) for row, host in zip(rows, judged, strict=True)]
    report = fleet_report(nodes, findings, datetime.now(UTC))
    return {**result, **write_reports(report, paths, action.check_mode)}


def _gpu_pods(action: ClusterAction) -> dict[str, list[PodEntry]] | None:
    try:
        return gpu_pods(action.kube.items(PODS, fieldSelector=ACTIVE))
    except GpuError as error:
        Display().warning(f"The reports cannot say which GPUs are in use. {error}")
        return None
