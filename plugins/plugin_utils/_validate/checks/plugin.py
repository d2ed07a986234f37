"""Whether the programs that a node needs are on it, and running: the plugin, and those around it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._cluster.node_marks import CONFIG_LABEL, RELEASE_LABEL
from ..._cluster.nvidia_workloads import (
    ALLOCATORS,
    DRA,
    DRIVER,
    EXPORTER,
    GFD,
    MPS,
    NFD_MASTER,
    NFD_WORKER,
    PROVIDER_PLUGIN,
    TOOLKIT,
    VALIDATOR,
    Workload,
)
from ..._k8s.daemon_placement import unmet_labels
from ..._k8s.objects import KubeObject, full_name, labels_of
from ..._k8s.scheduling import read_constraints
from ..advice import RUN_SITE
from ..cluster_view import ClusterView
from ..finding import Finding
from .pod import SIDECAR_RESTARTING, is_ready, pod_findings

# The plugin's pod has an id for each cause. The others have one each, and the cause in the message.
DOWN_IDS = {
    DRIVER: "driver.pod-down",
    TOOLKIT: "toolkit.pod-down",
    VALIDATOR: "operator.validator-down",
    DRA: "dra.pod-down",
    MPS: "plugin.mps-daemon-down",
    GFD: "gfd.pod-down",
    EXPORTER: "exporter.pod-down",
    NFD_WORKER: "gfd.nfd-worker-down",
}
LABELS_THROUGH_NFD = re.compile(r"feature\.node\.kubernetes\.io/|nvidia\.com/(mps\.capable|gpu\.deploy\.)")


def daemonset_for(program: str, node: KubeObject, view: ClusterView, is_own: bool | None = None) -> Workload | None:
    """The one with a pod on the node, or else the one that comes nearest to selecting it."""
    found = [daemonset for daemonset in view.running(program) if is_own in (None, daemonset.is_own)]
    found = [daemonset for daemonset in found if view.pods_of(daemonset, node)] or found
    if len(found) == 1:
        return found[0]
    return min(found, key=lambda daemonset: len(unmet_labels(daemonset.spec, node)), default=None)


def serves(program: str, node: KubeObject, view: ClusterView) -> bool:
    daemonsets = view.running(program)
    return any(view.pods_of(daemonset, node) or not unmet_labels(daemonset.spec, node) for daemonset in daemonsets)


def selection_findings(node: KubeObject, config: str, release: str) -> Iterator[Finding]:
    for label, wanted in ((CONFIG_LABEL, config), (RELEASE_LABEL, release)):
        if (found := labels_of(node).get(label)) != wanted:
            message = f"the label {label} is {found or 'missing'}, and the inventory needs {wanted}"
            kind = "sharing.config-differs" if found and label == CONFIG_LABEL else "plugin.label"
            yield Finding(kind, message, RUN_SITE, wanted, found)


def second_plugin_findings(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    daemonsets = [daemonset for program in ALLOCATORS for daemonset in view.on_node(program, node)]
    # Where the GPU Operator brings the driver, Google's plugin waits for its own for ever, and does no harm.
    names = sorted(
        full_name(daemonset.item)
        for daemonset in daemonsets
        if daemonset.program != PROVIDER_PLUGIN or any(map(is_ready, view.pods_of(daemonset, node)))
    )
    if len(names) < 2:
        return
    if any(daemonset.program == DRA for daemonset in daemonsets):
        trouble = "a device plugin and the DRA driver run on the node, and may give one card to two pods"
    else:
        trouble = f"{len(names)} device plugins run on the node, and the last to register wins"
    advice = "Remove all but one, or keep them to different nodes."
    if any(daemonset.is_operand for daemonset in daemonsets):
        advice += " The GPU Operator leaves its own out with devicePlugin.enabled=false."
    yield Finding("plugin.duplicate", f"{trouble}: {', '.join(names)}", advice, 1, names)


def program_findings(program: str, node: KubeObject, view: ClusterView, is_own: bool | None) -> Iterator[Finding]:
    if daemonset := daemonset_for(program, node, view, is_own):
        yield from daemonset_findings(daemonset, node, view)
    else:
        advice = RUN_SITE if is_own is not False else f"Turn the {program} on where the device plugin was installed."
        message = f"no {program} pod is on the node, as no DaemonSet runs it"
        yield Finding(DOWN_IDS.get(program, "plugin.no-daemonset"), message, advice, "a DaemonSet", None)


def daemonset_findings(daemonset: Workload, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    for finding in pod_findings(daemonset, node, view):
        if finding.id == "plugin.not-selected" and daemonset.program != NFD_WORKER and _waits_for_nfd(daemonset, node):
            yield from nfd_findings(node, view)
        if finding.id == SIDECAR_RESTARTING:
            yield finding
        else:
            yield finding._replace(id=DOWN_IDS.get(daemonset.program, finding.id))


def nfd_findings(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    """Asked only about a label that is missing or wrong."""
    masters = [deployment.item for deployment in view.deployments() if deployment.program == NFD_MASTER]
    if masters and not any(master.get("status", {}).get("readyReplicas") for master in masters):
        name = full_name(masters[0])
        message = f"NFD's master {name} has no ready pod, so no label reaches the Node"
        yield Finding("gfd.nfd-master-down", message, f"Describe the Deployment {name} and its pods.", "a ready pod", 0)
    if view.running(NFD_WORKER):
        yield from (found for found in program_findings(NFD_WORKER, node, view, None) if found.severity == "error")


def _waits_for_nfd(daemonset: Workload, node: KubeObject) -> bool:
    constraints = read_constraints(daemonset.spec)
    wanted = list(constraints.selector)
    if constraints.unmet_affinity(node):
        wanted += [requirement for term in constraints.terms or () for requirement in term]
    return any(LABELS_THROUGH_NFD.match(need.key) and need.key not in labels_of(node) for need in wanted)
