"""Printing the verdicts of a run, and writing its reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from ...module_utils._base.errors import GpuError
from .._cluster.fleet import refuse_bad_input
from .._cluster.offerings import Dra
from .._k8s.client import ACTIVE, PODS
from .._k8s.dra_api import read_objects
from .._report.files import SHOW_USE, report_paths, write_reports
from .._report.fleet_report import add_claims, fleet_report, gpu_pods, node_entry
from .._report.report_types import PodEntry
from .._report.summary import summarise
from .._report.table import render
from .._validate.finding import has_error
from .._validate.smoke import Outcome, smoke_test
from .._validate.validation import validate
from .._validate.verdict import Judged
from .context import Context, Result


def validate_and_publish(context: Context, lifts_gates: bool) -> Result:
    refuse_bad_input(surveys := context.run.surveys())
    judged = validate(context.kube, context.settings, surveys, False, lifts_gates, context.warn)
    if context.is_preview or not context.settings["gpu_validate_smoke_test"]:
        return publish(context, judged)
    # The test's pod asks for a resource, and a DRA driver offers none.
    testable = [host for host in judged if not isinstance(host.offering, Dra)]
    sound = [host.node for host in testable if host.node and not has_error(host.verdict.findings)]
    return publish(context, judged, smoke_test(context.kube, context.settings, sound))


def publish(context: Context, judged: Sequence[Judged], smoke: Mapping[str, Outcome] | None = None) -> Result:
    result = summarise(judged, smoke or {})
    rows, findings = result["nodes"], result["findings"]
    context.show(render(rows, findings))
    if not (paths := report_paths(context.settings)):
        return dict(result)
    shows_use = paths.keys() & SHOW_USE and any(host.offering for host in judged)
    pods = _gpu_pods(context) if shows_use else None
    pools = [host.offering.pool for host in judged if isinstance(host.offering, Dra) and host.offering.pool]
    claims = read_objects(context.kube, "resourceclaims") if pools and pods is not None else None
    if pods is not None and claims:
        add_claims(pods, claims, pools)
    nodes = [node_entry(row, host, pods, has_claims=claims is not None) for row, host in zip(rows, judged, strict=True)]
    report = fleet_report(nodes, findings, datetime.now(UTC))
    return {**result, **write_reports(report, paths, context.is_preview)}


def _gpu_pods(context: Context) -> dict[str, list[PodEntry]] | None:
    try:
        return gpu_pods(context.kube.items(PODS, fieldSelector=ACTIVE))
    except GpuError as error:
        context.warn(f"The reports cannot say which GPUs are in use. {error}")
        return None
