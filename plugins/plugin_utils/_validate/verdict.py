"""The verdict on one host: the whole chain from the bus to the labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._base.record import RuntimeFacts, empty_gpus
from ...module_utils._mig_boot import LAYOUT_FILE
from ...module_utils._runtime.runtimes import HANDLER
from .._cluster.node_marks import roll_of
from .._cluster.nvidia_workloads import DRIVER, EXPORTER, GFD, MPS, NFD_WORKER, PLUGIN, TOOLKIT
from .._hostplan.survey import Survey, Surveyed, facts_of
from .._hostplan.work import Part
from .._k8s.objects import KubeObject, gpu_resources, labels_of
from .._nvidia.plugin_config import OLDEST_VERSION, PREFIX, ConfigDocument, Version, parse_config
from .advice import RUN_SITE
from .checks.host import host_findings
from .checks.idle import idle_findings
from .checks.node import (
    capacity_findings,
    invalid_layout_findings,
    kubelet_findings,
    label_findings,
    labelled_findings,
    registration_findings,
)
from .checks.plugin import daemonset_for, nfd_findings, program_findings, second_plugin_findings, serves
from .checks.pod import recent_crashes
from .checks.setup import HostScope
from .cluster_view import ClusterView
from .expectation import Expectation, expectation_for
from .finding import Finding, has_error, up_to_first_break

REFUSAL_IDS: dict[Part, str] = {
    "driver": "driver.inventory-refused",
    "toolkit": "toolkit.inventory-refused",
    "mig": "mig.inventory-refused",
    "plugin": "sharing.inventory-refused",
}
PLUGIN_FLOOR = (0, 17, 3)  # mends CVE-2025-23266
MIG_MANAGER_STATE = f"{PREFIX}mig.config.state"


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


def judge(survey: Survey, node: KubeObject | None, view: ClusterView, is_rolling: bool = False) -> Judged:
    if node is None:
        verdict = Verdict(up_to_first_break(_no_node(survey)))
        if survey["kind"] == "surveyed":
            return Judged(survey, None, verdict, view.version, survey["config"], survey["capacity"])
        return Judged(survey, None, verdict, view.version, None, None)
    expected = expectation_for(survey, node, view)
    findings = up_to_first_break(
        _on_host(survey, node, expected, view),
        () if is_rolling else _unfinished_roll(node),
        _runtime_class(survey, expected, view),
        expected.findings,
    )
    may_heal = False
    if not has_error(findings):
        findings += up_to_first_break(_in_cluster(survey, node, expected, view))
        may_heal = has_error(findings)
    return Judged(survey, node, Verdict(findings, may_heal), expected.version, expected.document, expected.capacity)


def with_idle_findings(judged: Judged, active_pods: Sequence[KubeObject]) -> Judged:
    facts, verdict = facts_of(judged.survey), judged.verdict
    if facts is None:
        return judged
    config = None if judged.config is None else parse_config(judged.config, judged.plugin_version)
    findings = [*verdict.findings, *idle_findings(facts, active_pods, config)]
    return judged._replace(verdict=verdict._replace(findings=findings))


def _no_node(survey: Survey) -> Iterator[Finding]:
    if survey["kind"] == "unreachable":
        advice = "Mend that, then run again. For the checks that need no SSH, set gpu_validate_ssh=false."
        yield Finding("host.unreachable", survey["reason"], advice, "facts", None)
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
        yield from host_findings(survey["facts"], survey["count"])
        yield from _unmet_inventory(survey)
    else:
        # Another install may need no handler, and may keep its toolkit and driver in pods.
        scope = HostScope(runtime=False, toolkit=not serves(TOOLKIT, node, view))
        yield from host_findings(survey["facts"], survey["count"], scope)


def _unmet_inventory(survey: Surveyed) -> Iterator[Finding]:
    for part, reason in survey["refusals"].items():
        yield Finding(REFUSAL_IDS[part], "the inventory does not fit the node", reason)
    if steps := survey["work"]["driver"]["disrupts"]:
        yield Finding("driver.not-as-asked", f"the driver is not the one asked for: still to {steps[0]}", RUN_SITE)
    if step := survey["work"]["driver"]["steps"].get("settings"):
        yield Finding(
            "driver.settings-differ", f"the GPUs' settings are not those asked for: still to {step}", RUN_SITE
        )
    if step := survey["work"]["toolkit"]["steps"].get("isolation"):
        yield Finding(
            "toolkit.isolation-differs", f"the toolkit does not follow gpu_isolation: still to {step}", RUN_SITE
        )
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


def _unfinished_roll(node: KubeObject) -> Iterator[Finding]:
    if roll := roll_of(node):
        message = f"a roll took the node out of service: {roll['reason']}"
        yield Finding("roll.unfinished", message, "Run site.yml again.")


def _runtime(survey: Survey) -> RuntimeFacts | None:
    return survey["facts"]["runtime"] if survey["kind"] == "surveyed" else None


def _runtime_class(survey: Survey, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    name = expected.runtime_class
    if name and name not in view.handlers:
        advice = RUN_SITE if expected.is_managed else "Create it, with the handler of NVIDIA's runtime."
        yield Finding("runtime.class-missing", f"the cluster has no RuntimeClass {name}", advice, name, None)
    elif name and expected.is_managed and (runtime := _runtime(survey)):
        wanted, found = runtime["handler"], view.handlers[name]
        if found != wanted:
            message = f"the RuntimeClass {name} has the handler {found}, and the node's is {wanted}"
            yield Finding("runtime.class-handler", message, "Delete the RuntimeClass, and run site.yml.", wanted, found)


def _in_cluster(survey: Survey, node: KubeObject, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    is_own = expected.is_managed
    yield from kubelet_findings(facts_of(survey) or {}, node)
    for program in (DRIVER, TOOLKIT):
        if serves(program, node, view):
            yield from program_findings(program, node, view, None)
    if not is_own and (state := labels_of(node).get(MIG_MANAGER_STATE, "success")) != "success":
        advice = "Read the log of the node's nvidia-mig-manager pod."
        yield Finding("mig.manager", f"the GPU Operator's MIG manager says {state}", advice, "success", state)
    if expected.is_from_labels or not is_own:
        yield from invalid_layout_findings(node)
    yield from second_plugin_findings(node, view)
    for finding in program_findings(PLUGIN, node, view, is_own):
        yield from _with_cause(finding, survey, node, expected, view)
    has_gfd = is_own or serves(GFD, node, view)
    if has_gfd:
        yield from program_findings(GFD, node, view, is_own)
    if expected.config and expected.config.sharing.method == "mps":
        yield from program_findings(MPS, node, view, is_own)
    for finding in _offers(node, expected, view, has_gfd):
        yield from _with_cause(finding, survey, node, expected, view)
    if is_own and view.wants_exporter:
        yield from program_findings(EXPORTER, node, view, None)
    if expected.plugin and expected.version < PLUGIN_FLOOR:
        found, floor = (".".join(map(str, each)) for each in (expected.version, PLUGIN_FLOOR))
        message = f"device plugin {found} has a known flaw that lets a container reach the host"
        yield Finding("plugin.insecure", message, f"Upgrade it to {floor} or later.", floor, found, "warning")
    if has_gfd and view.on_node(NFD_WORKER, node):
        yield from (each._replace(severity="warning") for each in program_findings(NFD_WORKER, node, view, None))
    if node.get("spec", {}).get("unschedulable") and not roll_of(node):
        advice = "Uncordon it when it may take jobs."
        yield Finding("kubelet.cordoned", "the Node is cordoned", advice, severity="warning")


def _offers(node: KubeObject, expected: Expectation, view: ClusterView, has_gfd: bool) -> Iterator[Finding]:
    record, config, version = expected.record, expected.config, expected.version
    if expected.is_from_labels:
        yield from labelled_findings(record, node, config, version, expected.cards, has_gfd)
    elif record and config:
        yield from capacity_findings(record, node, config, version, plugin_runs=True)
        if gfd := has_gfd and daemonset_for(GFD, node, view, expected.is_managed):
            # Before 0.15, GFD had version numbers of its own.
            yield from label_findings(record, node, config, max(gfd.version or version, OLDEST_VERSION))
    else:
        yield from registration_findings(node)


def _with_cause(
    finding: Finding, survey: Survey, node: KubeObject, expected: Expectation, view: ClusterView
) -> Iterator[Finding]:
    """What lies behind a symptom comes before it, and so is the error that is reported."""
    offers_nothing = not gpu_resources(node, "allocatable")
    if finding.id in ("plugin.crashing", "plugin.not-registered", "plugin.sandbox"):
        yield from _wrong_runtime(finding, survey, expected, view)
    if finding.id in ("health.unhealthy", "plugin.not-registered") and offers_nothing and expected.plugin:
        yield from recent_crashes(expected.plugin, node, view)
    if finding.id in ("gfd.labels-missing", "gfd.labels-differ"):
        yield from nfd_findings(node, view)
        if finding.id == "gfd.labels-missing" and not view.running(NFD_WORKER) and not view.deployments():
            message = f"{finding.message}: the cluster has no NFD, which puts them on the Node"
            yield finding._replace(id="gfd.nfd-missing", message=message, next="Install Node Feature Discovery.")
    yield finding


def _wrong_runtime(symptom: Finding, survey: Survey, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    runtime, name = _runtime(survey), expected.runtime_class
    if not runtime or not (live := runtime["live"]):
        return
    if name and (handler := view.handlers[name]) not in live["handlers"]:
        message = f"the plugin's RuntimeClass {name} needs the handler {handler}, which the node's runtime lacks"
        yield Finding("runtime.class-handler", message, "Add it to the runtime's config.", handler, live["handlers"])
    elif not name and HANDLER not in (live["default"] or "") and symptom.id != "plugin.sandbox":
        message = (
            f"the plugin's pod has no RuntimeClass, and the default runtime is {live['default']}; {symptom.message}"
        )
        advice = "Set runtimeClassName on the plugin's DaemonSet, or make NVIDIA's runtime the default."
        yield Finding("runtime.not-default", message, advice, runtime["handler"], live["default"])
