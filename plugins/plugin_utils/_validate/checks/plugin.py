"""Whether the programs that a node needs are on it, and running: the plugin, and those around it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._cluster.node_marks import CONFIG_LABEL, RELEASE_LABEL, release_for
from ..._cluster.nvidia_workloads import (
    DRIVER,
    EXPORTER,
    GFD,
    MPS,
    NFD_MASTER,
    NFD_WORKER,
    PLUGIN,
    TOOLKIT,
    Workload,
)
from ..._k8s.daemon_placement import unmet_labels
from ..._k8s.objects import KubeObject, full_name, labels_of
from ..advice import RUN_SITE
from ..cluster_view import ClusterView
from ..finding import Finding
from .pod import pod_findings

# The plugin's pod has an id for each cause. The others have one each, and the cause in the message.
DOWN_IDS = {
    DRIVER: "driver.pod-down",
    TOOLKIT: "toolkit.pod-down",
    MPS: "plugin.mps-daemon-down",
    GFD: "gfd.pod-down",
    EXPORTER: "exporter.pod-down",
    NFD_WORKER: "gfd.nfd-worker-down",
}
LABELS_THROUGH_NFD = re.compile(r"feature\.node\.kubernetes\.io/|nvidia\.com/(mps\.capable|gpu\.deploy\.)")


def daemonset_for(program: str, node: KubeObject, view: ClusterView, is_own: bool | None = None) -> Workload | None:
    """The one with a pod on the node, or else the one that comes nearest to selecting it."""
    found = [each for each in view.running(program) if is_own in (None, each.is_own)]
    found = [each for each in found if view.pods_of(each, node)] or found
    if len(found) == 1:
        return found[0]
    return min(found, key=lambda each: len(unmet_labels(each.spec, node)), default=None)


def serves(program: str, node: KubeObject, view: ClusterView) -> bool:
    return any(view.pods_of(each, node) or not unmet_labels(each.spec, node) for each in view.running(program))


def selection_findings(node: KubeObject, config: str, main_release: str) -> Iterator[Finding]:
    for label, wanted in ((CONFIG_LABEL, config), (RELEASE_LABEL, release_for(main_release, config))):
        if (found := labels_of(node).get(label)) != wanted:
            message = f"the label {label} is {found or 'missing'}, and the inventory needs {wanted}"
            kind = "sharing.config-differs" if found and label == CONFIG_LABEL else "plugin.label"
            yield Finding(kind, message, RUN_SITE, wanted, found)


def second_plugin_findings(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    if len(names := sorted(full_name(each.item) for each in view.on_node(PLUGIN, node))) > 1:
        message = f"{len(names)} device plugins run on the node, and the last to register wins: {', '.join(names)}"
        yield Finding("plugin.duplicate", message, "Remove all but one, or keep them to different nodes.", 1, names)


def program_findings(program: str, node: KubeObject, view: ClusterView, is_own: bool | None) -> Iterator[Finding]:
    daemonset = daemonset_for(program, node, view, is_own)
    if daemonset is None:
        advice = "Run site.yml, or install NVIDIA's chart."
        message = f"no {program} pod is on the node, as no DaemonSet runs it"
        yield Finding(DOWN_IDS.get(program, "plugin.no-daemonset"), message, advice, "a DaemonSet", None)
        return
    for finding in pod_findings(daemonset, node, view):
        if finding.id == "plugin.not-selected" and program != NFD_WORKER and LABELS_THROUGH_NFD.search(finding.message):
            yield from nfd_findings(node, view)
        yield finding._replace(id=DOWN_IDS.get(program, finding.id))


def nfd_findings(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    """Asked only about a label that is missing or wrong."""
    masters = [each for each in view.deployments() if each.program == NFD_MASTER]
    if masters and not any(each.item.get("status", {}).get("readyReplicas") for each in masters):
        name = full_name(masters[0].item)
        message = f"NFD's master {name} has no ready pod, so no label reaches the Node"
        yield Finding("gfd.nfd-master-down", message, f"Describe the Deployment {name} and its pods.", "a ready pod", 0)
    if view.running(NFD_WORKER):
        yield from (each for each in program_findings(NFD_WORKER, node, view, None) if each.severity == "error")
