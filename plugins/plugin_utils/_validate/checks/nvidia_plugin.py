"""A node that NVIDIA's device plugin serves, whoever installed it: its pods, its resources and GFD's labels."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import RuntimeFacts
from ....module_utils._runtime.runtimes import HANDLER
from ..._cluster.nvidia_workloads import EXPORTER, GFD, MPS, NFD_MASTER, NFD_WORKER, PLUGIN, Workload
from ..._k8s.objects import KubeObject, gpu_resources
from ..._nvidia.plugin_config import OLDEST_VERSION
from ..cluster_view import ClusterView
from ..expectation import Expectation, cards_given_to
from ..finding import Finding
from .gpu_operator import cuda_test_findings
from .node import capacity_findings, label_findings, labelled_findings, registration_findings
from .plugin import daemonset_findings, daemonset_for, nfd_findings, program_findings, serves
from .pod import pods_on, recent_crashes, with_known_cause

PLUGIN_FLOOR = (0, 17, 3)  # fixes CVE-2025-23266
REGISTERED = "Registered device plugin"


def nvidia_plugin_findings(expected: Expectation, runtime: RuntimeFacts | None, view: ClusterView) -> Iterator[Finding]:
    node, is_own, plugin = expected.offering.node, expected.has_own_plugin, expected.plugin
    of_pod = daemonset_findings(plugin, node, view) if plugin else program_findings(PLUGIN, node, view, is_own)
    for finding in of_pod:
        yield from _with_cause(finding, expected, runtime, view)
    yield from cuda_test_findings(node, view)
    has_gfd = is_own or serves(GFD, node, view)
    if has_gfd:
        yield from program_findings(GFD, node, view, is_own)
    if expected.config and expected.config.sharing.method == "mps":
        yield from program_findings(MPS, node, view, is_own)
    for finding in _offers(node, expected, view, has_gfd):
        yield from _with_cause(finding, expected, runtime, view)
    if is_own and view.wants_exporter:
        yield from program_findings(EXPORTER, node, view, None)
    if plugin and expected.version < PLUGIN_FLOOR:
        found, floor = (".".join(map(str, version)) for version in (expected.version, PLUGIN_FLOOR))
        message = f"device plugin {found} has a known flaw that lets a container reach the host"
        yield Finding("plugin.insecure", message, f"Upgrade it to {floor} or later.", floor, found)
    if has_gfd and view.on_node(NFD_WORKER, node):
        for finding in program_findings(NFD_WORKER, node, view, None):
            yield finding._replace(severity="warning")


def _offers(node: KubeObject, expected: Expectation, view: ClusterView, has_gfd: bool) -> Iterator[Finding]:
    record, config, version = expected.offered_record, expected.config, expected.version
    if (expected.record and not record) or not (expected.is_from_labels or (record and config)):
        yield from registration_findings(gpu_resources(node, "allocatable"), gpu_resources(node, "capacity"))
    elif expected.is_from_labels:
        cards = None if expected.hides_cards else expected.cards
        yield from labelled_findings(record, node, config, version, cards, has_gfd)
    elif expected.record and record and config:
        yield from capacity_findings(record, node, config, version, plugin_runs=True)
        gfd = daemonset_for(GFD, node, view, expected.has_own_plugin) if has_gfd else None
        seen_by_gfd = cards_given_to(gfd, expected.record) if gfd else None
        if gfd and seen_by_gfd:
            # Before 0.15, GFD had version numbers of its own.
            yield from label_findings(seen_by_gfd, node, config, max(gfd.version or version, OLDEST_VERSION))


def _with_cause(
    finding: Finding, expected: Expectation, runtime: RuntimeFacts | None, view: ClusterView
) -> Iterator[Finding]:
    """What lies behind a symptom comes before it, and so is the error that is reported."""
    node, plugin = expected.offering.node, expected.plugin
    is_about_offers = finding.id in ("health.unhealthy", "plugin.not-registered")
    if plugin and is_about_offers:
        if finding.id == "plugin.not-registered" and _has_registered(plugin, node, view):
            message = f"{finding.message}, although its log says that it registered with kubelet"
            advice = "Delete the node's plugin pod, so that it registers again. If that does not help, restart kubelet."
            finding = finding._replace(message=message, next=advice)
        elif finding.id == "plugin.not-registered" and not expected.runtime_class and not runtime:
            hint = "The pod has no runtimeClassName, so NVIDIA's runtime must be the node's default."
            finding = finding._replace(next=f"{finding.next} {hint}")
        finding = with_known_cause(finding, plugin, node, view)
    if runtime and finding.id in ("plugin.crashing", "plugin.not-registered", "plugin.sandbox"):
        yield from _wrong_runtime(finding, runtime, expected.runtime_class, view)
    if plugin and is_about_offers and not gpu_resources(node, "allocatable"):
        yield from recent_crashes(plugin, node, view)
    if finding.id in ("gfd.labels-missing", "gfd.labels-differ"):
        yield from nfd_findings(node, view)
        if finding.id == "gfd.labels-missing" and not _has_nfd(view):
            message = f"{finding.message}: the cluster has no NFD, which puts them on the Node"
            yield finding._replace(id="gfd.nfd-missing", message=message, next="Install Node Feature Discovery.")
        if gfd := daemonset_for(GFD, node, view, expected.has_own_plugin):
            finding = with_known_cause(finding, gfd, node, view)
    yield finding


def _has_registered(plugin: Workload, node: KubeObject, view: ClusterView) -> bool:
    """The plugin does not notice when kubelet drops its connection."""
    logs = (view.log(placed.pod, placed.main_container, False) for placed in pods_on(plugin, node, view))
    return any(REGISTERED in log.rpartition("Starting Plugins")[2] for log in logs)


def _has_nfd(view: ClusterView) -> bool:
    return bool(view.running(NFD_WORKER)) or any(found.program == NFD_MASTER for found in view.deployments())


def _wrong_runtime(symptom: Finding, runtime: RuntimeFacts, name: str | None, view: ClusterView) -> Iterator[Finding]:
    if not (live := runtime["live"]):
        return
    if name and (handler := view.handlers[name]) not in live["handlers"]:
        message = f"the plugin's RuntimeClass {name} needs the handler {handler}, which the node's runtime lacks"
        yield Finding("runtime.class-handler", message, "Add it to the runtime's config.", handler, live["handlers"])
    elif not name and HANDLER not in (live["default"] or "") and symptom.id != "plugin.sandbox":
        message = (
            f"the plugin's pod has no RuntimeClass, and the default runtime is {live['default']}; {symptom.message}"
        )
        yield Finding("runtime.not-default", message, None, runtime["handler"], live["default"])
