"""Taking the collection's marks off Nodes, and its objects out of the cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ...module_utils._base.errors import GpuError
from ...module_utils._runtime.runtimes import HANDLER
from .._hostplan.removal_plan import plan_removal
from .._hostplan.stacks import OWN_LAYOUTS
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject, annotations_of, full_name, labels_of, name_of
from . import fence
from . import node_marks as marks
from .changes import Change
from .disruption import Disruption, drain_of, unevictable_users
from .dra_release import RELEASE as DRA_RELEASE
from .eviction_risks import EvictionRisks
from .fleet import Fleet
from .gpu_operator.operands import PAUSE_ANNOTATION
from .in_use import InUse
from .installation import MADE_HERE, NODE_FEATURE_CRD, RUNTIME_CLASSES, Installation
from .node_control import NodeControl
from .node_steps import pods_by_node
from .out_of_service import nodes_out
from .plan import Plan, host_alone
from .roll import Roll, Turn

NFD_PREFIX, NFD_LABELS = "feature.node.kubernetes.io/", "nfd.node.kubernetes.io/feature-labels"
OWN_LABELS = (marks.PRESENT_LABEL, marks.CONFIG_LABEL, marks.RELEASE_LABEL, marks.STACK_LABEL)
OWN_ANNOTATIONS = "gpufleet.cluster/"
STOPPING = {
    "plugin": "stop the plugin and GFD",
    "operator": "stop the GPU Operator's pods until the host is cleaned",
    "dra": "stop the DRA driver",
}
NAMESPACE_CONTENTS = (
    *(
        f"/api/v1/namespaces/{{}}/{kind}"
        for kind in ("secrets", "configmaps", "services", "persistentvolumeclaims", "pods")
    ),
    *(f"/apis/apps/v1/namespaces/{{}}/{kind}" for kind in ("daemonsets", "deployments", "statefulsets")),
    "/apis/batch/v1/namespaces/{}/cronjobs",
)


def plan_leaving(fleet: Fleet, kube: Kube, settings: ClusterSettings) -> Plan:
    plan = Plan(batch=settings["gpu_roll_batch"])
    served = {host: node for host, node in fleet.node_of.items() if marks.RELEASE_LABEL in labels_of(node)}
    pods_on, risks = pods_by_node(kube, [name_of(node) for node in served.values()]), EvictionRisks(kube)
    for survey in fleet.members:
        host, node = survey["host"], fleet.node(survey)
        work = plan_removal(survey["facts"], survey["remove_packages"])
        steps, reasons, drain = list(work["steps"].values()), list(work["disrupts"]), Disruption([], [], [], False)
        if host in served:
            marks.labels_as_found(node)  # one that cannot be read is refused before any node changes
            drain = drain_of(survey, pods_on[name_of(node)], everything=False)
            waiting = [f"wait for {full_name(pod)} to end" for pod in drain.awaited]
            evicting = [f"evict {full_name(pod)}" for pod in drain.evictions]
            steps = [*waiting, *evicting, f"{STOPPING[marks.stack_of(node)]}, and remove the labels", *steps]
            reasons = [*evicting, *unevictable_users(pods_on[name_of(node)]), *reasons]
        if steps and not plan.hold_if_busy(survey, node, drain.awaited):
            planned = host_alone(steps)
            planned["is_busy"] = bool(drain.awaited or drain.evictions)
            plan.add_host(survey, planned, reasons, risks.warnings(drain.evictions))
            plan.obstacles += [(host, obstacle) for obstacle in risks.obstacles(drain.evictions)]
    plan.line_up({host: node for host, node in served.items() if host in plan.hosts}, nodes_out(fleet.nodes))
    return plan


def release_nodes(roll: Roll, control: NodeControl, turns: Sequence[Turn]) -> None:
    """One batch. A node that has left no longer counts as out of service."""
    try:
        roll.take_out(turns)
    except GpuError as error:
        for turn in turns:
            roll.stop(turn.node, str(error))
        raise
    for turn in turns:
        roll.put_back(turn.node)
        remove_marks(control, control.read(turn.node))


def remove_marks(control: NodeControl, node: KubeObject) -> None:
    if marks.is_gated(node):
        control.set_gate(name_of(node), closed=False)
    fence.lift(control, name_of(node), forgets_cures=True)
    labels = dict.fromkeys(OWN_LABELS) | marks.labels_as_found(node)
    if marks.stack_of(node) == "operator":
        del labels[marks.PRESENT_LABEL]
        # The MIG manager would apply an older name, so a label that is not the collection's stays.
        if not labels_of(node).get(marks.MIG_LAYOUT_LABEL, "").startswith(OWN_LAYOUTS):
            labels.pop(marks.MIG_LAYOUT_LABEL, None)
    own = [key for key in annotations_of(node) if key.startswith(OWN_ANNOTATIONS)]
    annotations = dict.fromkeys(key for key in own if key != PAUSE_ANNOTATION)  # see resume_operators
    control.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"labels": labels, "annotations": annotations}})


def resume_operators(control: NodeControl, nodes: Iterable[KubeObject]) -> Iterator[Change]:
    """The GPU Operator's pods keep the cards open, so they stay off a node until its host has been cleaned."""
    for node in nodes:
        if PAUSE_ANNOTATION in annotations_of(node) and marks.RELEASE_LABEL not in labels_of(node):
            resume = partial(control.mark, name_of(node), {"labels": {}, "annotations": {}})
            yield Change(f"give {name_of(node)} back to the GPU Operator", resume)


def release_removals(installation: Installation, in_use: InUse, had_operator: bool) -> list[Change]:
    """`in_use` is what the nodes that stay have."""
    if "plugin" in in_use.stacks:
        changes = installation.leftovers(in_use)
    else:
        changes = [installation.removal(release.name) for release in installation.own_releases]
        if "dra" not in in_use.stacks and installation.owns(DRA_RELEASE):
            changes.append(installation.removal(DRA_RELEASE))
    if had_operator and not {"plugin", "operator"} <= in_use.stacks:  # else the leftovers have them
        changes += installation.operator_leftovers(in_use)
    return changes + installation.exporter_changes((), None if in_use.stacks & {"plugin", "dra"} else False)


def removals(installation: Installation, nodes: list[KubeObject]) -> Iterator[Change]:
    """Once the releases are gone."""
    kube = installation.kube
    if not installation.has_other_nfd():
        for node in nodes:
            # NFD lists the labels that it set, those of its own domain without the prefix.
            if listed := annotations_of(node).get(NFD_LABELS):
                labels = dict.fromkeys(key if "/" in key else NFD_PREFIX + key for key in listed.split(","))
                patch = {"metadata": {"labels": labels, "annotations": {NFD_LABELS: None}}}
                yield Change(
                    f"remove NFD's and GFD's labels from {name_of(node)}",
                    partial(kube.patch, f"{NODES}/{name_of(node)}", patch),
                )
    if found := marks.labels_as_found(kube.get(installation.namespace_path) or {}):
        metadata = {"labels": found, "annotations": {marks.FOUND_ANNOTATION: None}}
        yield Change(
            "put back the namespace's Pod Security level",
            partial(kube.patch, installation.namespace_path, {"metadata": metadata}),
        )
    paths = {
        "the plugin configs": installation.configmap_path,
        f"the RuntimeClass {HANDLER}": f"{RUNTIME_CLASSES}/{HANDLER}",
    }
    if not _holds_more(kube, installation):
        paths[f"the namespace {installation.namespace}"] = installation.namespace_path
    for title, path in paths.items():
        if _is_made_here(kube.get(path)):
            yield Change(f"remove {title}", partial(kube.delete, path))


def remains(installation: Installation) -> Iterator[str]:
    for title, path in (
        (f"the namespace {installation.namespace}", installation.namespace_path),
        (f"the RuntimeClass {HANDLER}", f"{RUNTIME_CLASSES}/{HANDLER}"),
        ("NFD's CRDs, which Helm never removes", NODE_FEATURE_CRD),
    ):
        if installation.kube.get(path):
            yield title
    yield from (f"the release {release.name}, which other nodes use" for release in installation.own_releases)
    if installation.owns(DRA_RELEASE):
        yield f"the release {DRA_RELEASE}, which other nodes use"


def _is_made_here(item: KubeObject | None) -> bool:
    return item is not None and MADE_HERE.items() <= labels_of(item).items()


def _holds_more(kube: Kube, installation: Installation) -> bool:
    """Whether someone else keeps something in the namespace. What has an owner goes, or counts, with its owner."""
    return any(
        not (_is_made_here(item) or item["metadata"].get("ownerReferences") or name_of(item) == "kube-root-ca.crt")
        for contents in NAMESPACE_CONTENTS
        for item in kube.items(contents.format(installation.namespace))
    )
