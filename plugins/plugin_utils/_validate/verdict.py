"""The verdict on one host: the whole chain from the bus to the labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._base.record import RuntimeFacts, empty_gpus
from ...module_utils._mig_boot import LAYOUT_FILE
from .._cluster.nvidia_workloads import GFD, TOOLKIT
from .._cluster.offerings import DevicePlugin, Dra, Offering, ProviderPlugin
from .._hostplan.survey import DeclaredOut, FailureCause, Survey, Surveyed, Unreachable, facts_of
from .._hostplan.work import Part
from .._k8s.objects import KubeObject
from .._nvidia.plugin_config import ConfigDocument, Version, parse_config
from .advice import RUN_SITE
from .burn_in.gate import failed_burn_in_findings
from .burn_in.results import BurnIn
from .checks.access import access_findings
from .checks.bus import lost_card_findings
from .checks.dra import dra_findings
from .checks.gpu_operator import (
    cuda_test_findings,
    findings_before_plugin,
    operator_state_findings,
    plugin_test_findings,
)
from .checks.host import host_findings
from .checks.idle import idle_findings
from .checks.jobs import job_findings
from .checks.node import invalid_layout_findings, kubelet_findings
from .checks.nvidia_plugin import nvidia_plugin_findings
from .checks.other_offerings import other_offering_findings
from .checks.plugin import program_findings, second_plugin_findings, serves
from .checks.pod import SIDECAR_RESTARTING
from .checks.rdma_offer import RdmaCounts, rdma_counts, rdma_host_findings, rdma_offer_findings
from .checks.runtime_class import pods_without_class_findings, runtime_class_findings
from .checks.service import (
    FENCED,
    closed_to_jobs_warnings,
    fence_findings,
    stopped_kubelet_findings,
    unfinished_roll_findings,
)
from .checks.setup import HostScope
from .cluster_view import ClusterView
from .expectation import Expectation, expectation_for
from .finding import Finding, has_error, up_to_first_break
from .job_test.results import JobTest
from .node_jobs import NodeJobs
from .registry.entry import Severity

REFUSAL_IDS: dict[Part, str] = {
    "driver": "driver.inventory-refused",
    "toolkit": "toolkit.inventory-refused",
    "mig": "mig.inventory-refused",
    "plugin": "sharing.inventory-refused",
}
FAILURE_IDS: dict[FailureCause, str] = {
    "connection": "host.unreachable",
    "facts": "host.unreadable",
    "task": "host.task-failed",
}


class Verdict(NamedTuple):
    findings: list[Finding]
    may_heal: bool = False  # the facts are fixed, but the cluster may only be late


class Judged(NamedTuple):
    survey: Survey
    node: KubeObject | None
    verdict: Verdict
    # What the node was judged by: the inventory's where the collection manages it, and else what is live.
    plugin_version: Version
    config: ConfigDocument | None
    capacity: Mapping[str, int] | None
    offering: Offering | None = None  # None for a host that is no Node
    rdma: RdmaCounts | None = None
    burn_in: BurnIn | None = None  # only from burn_in.yml, which judges no config and no capacity
    job_test: JobTest | None = None  # likewise, from job_test.yml


def judge(survey: Survey, node: KubeObject | None, view: ClusterView, is_rolling: bool = False) -> Judged:
    if node is None:
        verdict = Verdict(up_to_first_break(_no_node(survey)))
        if survey["kind"] == "surveyed":
            return Judged(survey, None, verdict, view.version, survey["config"], survey["capacity"])
        return Judged(survey, None, verdict, view.version, None, None)
    expected = expectation_for(survey, node, view)
    findings = up_to_first_break(
        lost_card_findings(survey, node),
        _on_host(survey, node, expected, view),
        rdma_host_findings(survey, node, view),
        # In a roll, the facts may be from the first seconds after a boot, so kubelet is waited for.
        () if is_rolling else _stopped_kubelet(survey, node),
        () if is_rolling else unfinished_roll_findings(node),
        () if is_rolling else failed_burn_in_findings(node),
        runtime_class_findings(expected, _runtime(survey), view),
        expected.findings,
    )
    may_heal = False
    if not has_error(findings):
        findings += up_to_first_break(_stopped_kubelet(survey, node), _in_cluster(survey, node, expected, view))
        may_heal = has_error(findings) or any(finding.id == SIDECAR_RESTARTING for finding in findings)
    if not has_error(findings):
        findings += up_to_first_break(access_findings(survey, expected, view))
    verdict, rdma = Verdict(findings, may_heal), rdma_counts(survey, node, view)
    return Judged(
        survey, node, verdict, expected.version, expected.document, expected.capacity, expected.offering, rdma
    )


def with_warnings(judged: Judged, jobs: NodeJobs, view: ClusterView, lifts_gates: bool) -> Judged:
    """Add what a roll does not ask of a node: what became of its jobs, and what else is worth knowing."""
    if judged.offering is None:
        return judged
    node, facts, findings = judged.offering.node, facts_of(judged.survey), list(judged.verdict.findings)
    if not has_error(findings):
        findings += job_findings(node, jobs, view)
    if not any(finding.layer == "roll" for finding in findings):
        findings += [finding._replace(severity="warning") for finding in unfinished_roll_findings(node)]
    findings = with_fence(findings, node)
    findings += closed_to_jobs_warnings(node, gate_is_lifted=lifts_gates and not has_error(findings))
    findings += pods_without_class_findings(judged.offering, judged.config, _runtime(judged.survey), jobs.active, view)
    if facts and facts["gpus"]:
        config = None if judged.config is None else parse_config(judged.config, judged.plugin_version)
        findings += idle_findings(facts, jobs.active, config)
    return judged._replace(verdict=judged.verdict._replace(findings=findings))


def with_fence(findings: Sequence[Finding], node: KubeObject) -> list[Finding]:
    """A node has one error at most, so beside its fault the fence is a warning."""
    others = [finding for finding in findings if finding.id != FENCED]
    severity: Severity = "warning" if has_error(others) else "error"
    return [*others, *(finding._replace(severity=severity) for finding in fence_findings(node, others))]


def unread_finding(survey: Unreachable | DeclaredOut) -> Finding:
    if survey["kind"] == "out-of-service":
        return Finding("host.out-of-service", f"the host is out of service: {survey['reason']}")
    return Finding(FAILURE_IDS[survey.get("cause", "connection")], survey["reason"], None, "facts", None)


def _no_node(survey: Survey) -> Iterator[Finding]:
    if survey["kind"] == "unreachable" or survey["kind"] == "out-of-service":
        yield unread_finding(survey)
        return
    if survey["kind"] == "surveyed":
        yield from _bus(survey)
    advice = "Join it to the cluster, or set gpu_node_name if it is there."
    yield Finding("kubelet.not-a-node", "the host is not a Node of this cluster", advice, "a Node", None)


def _bus(survey: Surveyed) -> Iterator[Finding]:
    return (finding for finding in host_findings(survey["facts"], survey["count"]) if finding.layer == "bus")


def _on_host(survey: Survey, node: KubeObject, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    if survey["kind"] != "surveyed":
        message = (
            "without SSH these were not checked: bus, driver, card health, MIG layout, toolkit, runtime, idle GPUs"
        )
        advice = "For those, list the hosts in gpu_nodes and leave gpu_validate_ssh on."
        yield Finding("host.not-checked", message, advice, severity="warning")
    elif expected.is_from_labels:
        yield from _bus(survey)
        message = "the driver is in a container, so these were not checked: card health, MIG layout, idle GPUs"
        yield Finding("host.not-checked", message, "Run nvidia-smi in the node's driver pod.", severity="warning")
    elif expected.is_managed:
        has_toolkit = not serves(TOOLKIT, node, view)
        yield from host_findings(survey["facts"], survey["count"], HostScope(has_toolkit, has_toolkit))
        yield from _unmet_inventory(survey)
    else:
        # Another install may need no handler, and may keep its toolkit and driver in pods.
        # Google's plugin and the DRA driver need no toolkit at all.
        needs_toolkit = not isinstance(expected.offering, (ProviderPlugin, Dra)) and not serves(TOOLKIT, node, view)
        scope = HostScope(runtime=False, toolkit=needs_toolkit)
        yield from host_findings(survey["facts"], survey["count"], scope)


def _unmet_inventory(survey: Surveyed) -> Iterator[Finding]:
    for part, reason in survey["refusals"].items():
        if part in REFUSAL_IDS:  # RDMA's does not count where another serves the node
            yield Finding(REFUSAL_IDS[part], "the inventory does not fit the node", reason)
    if "enrol" in survey["work"]["driver"]["steps"]:
        yield Finding("driver.key-not-enrolled", "Secure Boot does not trust the key that would sign its next module")
    if steps := survey["work"]["driver"]["disrupts"]:
        yield Finding("driver.not-as-asked", f"the driver is not the one asked for: still to {steps[0]}", RUN_SITE)
    if step := survey["work"]["driver"]["steps"].get("settings"):
        yield Finding(
            "driver.settings-differ", f"the GPUs' settings are not those asked for: still to {step}", RUN_SITE
        )
    if step := survey["work"]["toolkit"]["steps"].get("isolation"):
        yield Finding("toolkit.isolation-differs", f"the toolkit's isolation is not as it must be: still to {step}")
    work = survey["work"]["mig"]
    if "layout" in work["steps"]:
        message = f"the cards do not have their layout: still to {work['steps']['layout']}"
        yield Finding("mig.layout-differs", message, RUN_SITE)
    if "enable" in work["steps"] or "forget" in work["steps"] or LAYOUT_FILE in work["files"]:
        yield Finding("mig.lost-at-boot", "the next boot would not bring this layout back", RUN_SITE)
    for gpu in empty_gpus(survey["facts"]["gpus"]):
        if gpu["bus_id"] not in work["details"].get("layouts", ()):
            message = f"GPU {gpu['index']} has MIG on and no instances, so it offers nothing"
            yield Finding("mig.no-instances", message, "Set gpu_mig to a layout, or to all-disabled.")


def _stopped_kubelet(survey: Survey, node: KubeObject) -> Iterator[Finding]:
    if survey["kind"] == "surveyed":
        yield from stopped_kubelet_findings(survey["facts"]["kubelet"], node)


def _runtime(survey: Survey) -> RuntimeFacts | None:
    return survey["facts"]["runtime"] if survey["kind"] == "surveyed" else None


def _in_cluster(survey: Survey, node: KubeObject, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    yield from kubelet_findings(facts_of(survey) or {}, node)
    yield from findings_before_plugin(node, view)
    if not expected.has_own_plugin:
        yield from operator_state_findings(node, view)
    yield from second_plugin_findings(node, view)
    if isinstance(expected.offering, DevicePlugin):
        if expected.is_from_labels or not expected.has_own_plugin:
            yield from invalid_layout_findings(node)
        yield from nvidia_plugin_findings(expected, _runtime(survey), view)
    else:
        if isinstance(expected.offering, Dra):
            yield from dra_findings(expected.offering, expected, view)
        else:
            yield from other_offering_findings(expected, view)
        yield from cuda_test_findings(node, view)
        if serves(GFD, node, view):
            yield from program_findings(GFD, node, view, None)
    yield from plugin_test_findings(node, view)
    yield from rdma_offer_findings(survey, node, view)
