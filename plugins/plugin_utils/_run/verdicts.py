"""Printing the verdicts of a run, and writing its reports."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from ...module_utils._base.errors import GpuError
from .._cluster.disruption import card_use
from .._cluster.fleet import refuse_bad_input
from .._cluster.offerings import Dra
from .._hostplan.survey import facts_of
from .._intent.setting_types import ClusterSettings
from .._k8s.client import ACTIVE, PODS
from .._k8s.dra_api import read_objects
from .._k8s.objects import KubeObject, annotations_of, full_name
from .._k8s.trimmed_pods import STATIC_POD_HASH
from .._report.files import SHOW_USE, report_paths, write_reports
from .._report.fleet_report import add_claims, fleet_report, gpu_pods, node_entry
from .._report.report_types import PodEntry
from .._report.summary import summarise
from .._report.table import describe_finding, group_findings, render
from .._validate.finding import has_error
from .._validate.smoke import Outcome, smoke_test
from .._validate.validation import validate
from .._validate.verdict import Judged
from .context import Context, Result

SETTLED_SECONDS = 10


def validate_and_publish(context: Context, lifts_gates: bool) -> Result:
    refuse_bad_input(surveys := context.run.surveys())
    judged = validate(context.kube, context.settings, surveys, False, lifts_gates, context.warn)
    if context.is_preview or not context.settings["gpu_validate_smoke_test"]:
        return publish(context, judged)
    # The test's pod asks for a resource, and a DRA driver offers none.
    testable = [host for host in judged if not isinstance(host.offering, Dra)]
    sound = [host.node for host in testable if host.node and not has_error(host.verdict.findings)]
    return publish(context, judged, smoke_test(context.kube, context.settings, sound))


def report_if_asked(context: Context) -> Result:
    """For a run that has validated each node in its turn, or has stopped. An older report must not pass for its own."""
    if not report_paths(context.settings):
        return {}
    seconds = min(SETTLED_SECONDS, context.settings["gpu_validate_timeout"])
    settings: ClusterSettings = {**context.settings, "gpu_validate_timeout": seconds}
    try:
        judged = validate(context.kube, settings, context.run.surveys(), False, warn=context.warn)
    except GpuError as error:
        if not context.run.recall("stopped"):
            raise
        context.warn(str(error))  # the verdict must still say why the roll has stopped
        return {}
    return publish(context, judged)


def publish(
    context: Context, judged: Sequence[Judged], smoke: Mapping[str, Outcome] | None = None, time: datetime | None = None
) -> Result:
    result = summarise(judged, smoke or {})
    rows, findings = result["nodes"], result["findings"]
    # An error that only one host has is told once, by that host's failure.
    alone = (group.findings[0] for group in group_findings(findings) if len(group.findings) == 1)
    untold = [found for found in alone if found["severity"] == "error" and context.failures_are_plain]
    context.run.note("untold", list(map(describe_finding, untold)))
    context.show(render(rows, [found for found in findings if found not in untold]))
    if not (paths := report_paths(context.settings)):
        return dict(result)
    shows_use = paths.keys() & SHOW_USE and any(host.offering for host in judged)
    pods, names = _gpu_pods(context, judged) if shows_use else (None, {})
    pools = [host.offering.pool for host in judged if isinstance(host.offering, Dra) and host.offering.pool]
    claims = read_objects(context.kube, "resourceclaims") if pools and pods is not None else None
    if pods is not None and claims:
        add_claims(pods, claims, pools)
    nodes = [node_entry(row, host, pods, claims is not None, names) for row, host in zip(rows, judged, strict=True)]
    report = fleet_report(nodes, findings, time or datetime.now(UTC))
    context.run.note("reported", True)
    written = write_reports(report, paths, context.is_preview)
    if written.get("failed"):  # no verdict follows
        tell_the_rest(context, ())
    return {**result, **written}


def tell_the_rest(context: Context, failures: Collection[str]) -> None:
    """The errors that were kept back for a failure, and are in none."""
    if rest := [error for error in context.run.recall("untold") or () if not any(error in why for why in failures)]:
        context.show(rest)
    context.run.forget("untold")


def _gpu_pods(context: Context, judged: Sequence[Judged]) -> tuple[dict[str, list[PodEntry]] | None, dict[str, str]]:
    """By Node; and the names of the pods that have a process on a card, by their uids."""
    users = {uid for host in judged if (facts := facts_of(host.survey)) for uid in card_use(facts).pod_uids}
    names: dict[str, str] = {}

    def noting() -> Iterator[KubeObject]:
        for pod in context.kube.items(PODS, fieldSelector=ACTIVE):
            if (uid := annotations_of(pod).get(STATIC_POD_HASH) or pod["metadata"].get("uid")) in users:
                names[uid] = full_name(pod)
            yield pod

    try:
        return gpu_pods(noting()), names
    except GpuError as error:
        context.warn(f"The reports cannot say which GPUs are in use. {error}")
        return None, {}
