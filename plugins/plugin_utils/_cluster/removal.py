"""Taking the collection's marks off Nodes, and its objects out of the cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from ...module_utils._runtime.runtimes import HANDLER
from .._hostplan.stacks import OWN_LAYOUTS
from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject, annotations_of, labels_of, name_of
from .._nvidia.stacks import Stack
from . import fence
from . import node_marks as marks
from .changes import Change
from .dra_release import RELEASE as DRA_RELEASE
from .in_use import InUse
from .installation import MADE_HERE, NODE_FEATURE_CRD, RUNTIME_CLASSES, Installation
from .node_control import NodeControl
from .node_marks import PAUSE_ANNOTATION

NFD_PREFIX, NFD_LABELS = "feature.node.kubernetes.io/", "nfd.node.kubernetes.io/feature-labels"
OWN_LABELS = (marks.PRESENT_LABEL, marks.CONFIG_LABEL, marks.RELEASE_LABEL, marks.STACK_LABEL, marks.RDMA_LABEL)
OWN_ANNOTATIONS = "gpufleet.cluster/"
KEPT_TO_THE_END = (marks.ROLL_ANNOTATION, PAUSE_ANNOTATION)  # see Roll.put_back and last_node_changes
NAMESPACE_CONTENTS = (
    *(
        f"/api/v1/namespaces/{{}}/{kind}"
        for kind in ("secrets", "configmaps", "services", "persistentvolumeclaims", "pods")
    ),
    *(f"/apis/apps/v1/namespaces/{{}}/{kind}" for kind in ("daemonsets", "deployments", "statefulsets")),
    "/apis/batch/v1/namespaces/{}/cronjobs",
)


def remove_marks(control: NodeControl, node: KubeObject) -> None:
    if marks.is_gated(node):
        control.set_gate(name_of(node), closed=False)
    fence.lift(control, name_of(node), forgets_cures=True)
    labels = dict.fromkeys(OWN_LABELS) | marks.labels_as_found(node)
    if marks.stack_of(node).is_operated:
        del labels[marks.PRESENT_LABEL]
        # The MIG manager would apply an older name, so a label that is not the collection's stays.
        if not labels_of(node).get(marks.MIG_LAYOUT_LABEL, "").startswith(OWN_LAYOUTS):
            labels.pop(marks.MIG_LAYOUT_LABEL, None)
    own = [key for key in annotations_of(node) if key.startswith(OWN_ANNOTATIONS)]
    annotations = dict.fromkeys(key for key in own if key not in KEPT_TO_THE_END)
    control.kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"labels": labels, "annotations": annotations}})


def last_node_changes(control: NodeControl, nodes: Iterable[KubeObject]) -> Iterator[Change]:
    """The GPU Operator's pods keep the cards open, so they stay off a node until its host has been cleaned."""
    for node in nodes:
        if marks.RELEASE_LABEL in labels_of(node):
            continue
        if marks.CARDS_ANNOTATION in annotations_of(node):  # maintain.yml notes it on any Node
            patch = {"metadata": {"annotations": {marks.CARDS_ANNOTATION: None}}}
            yield Change(
                f"forget the cards of {name_of(node)}", partial(control.kube.patch, f"{NODES}/{name_of(node)}", patch)
            )
        if marks.RDMA_LABEL in labels_of(node):  # its tag may have been run alone
            unlabel = {"metadata": {"labels": {marks.RDMA_LABEL: None}}}
            yield Change(
                f"stop the RDMA plugin on {name_of(node)}",
                partial(control.kube.patch, f"{NODES}/{name_of(node)}", unlabel),
            )
        if PAUSE_ANNOTATION in annotations_of(node):
            resume = partial(control.mark, name_of(node), {"labels": {}, "annotations": {}})
            yield Change(f"give {name_of(node)} back to the GPU Operator", resume)


def release_removals(installation: Installation, in_use: InUse, had_operator: bool) -> list[Change]:
    """`in_use` is what the nodes that stay have."""
    if Stack.PLUGIN in in_use.stacks:
        changes = installation.leftovers(in_use)
    else:
        changes = [installation.removal(release.name) for release in installation.own_releases]
        if Stack.DRA not in in_use.stacks and installation.owns(DRA_RELEASE):
            changes.append(installation.removal(DRA_RELEASE))
    if had_operator and not {Stack.PLUGIN, Stack.OPERATOR} <= in_use.stacks:  # else the leftovers have them
        changes += installation.operator_leftovers(in_use)
    return changes + installation.exporter_changes((), None if in_use.has_own_release else False)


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
