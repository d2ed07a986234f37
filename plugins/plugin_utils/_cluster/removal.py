"""Taking the collection's marks off Nodes, and its objects out of the cluster."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...module_utils._runtime.runtimes import HANDLER
from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject, annotations_of, labels_of, name_of
from . import node_marks as marks
from .installation import MADE_HERE, NODE_FEATURE_CRD, RUNTIME_CLASSES, Change, Installation
from .node_control import NodeControl

NFD_PREFIX, NFD_LABELS = "feature.node.kubernetes.io/", "nfd.node.kubernetes.io/feature-labels"
OWN_LABELS = (marks.PRESENT_LABEL, marks.CONFIG_LABEL, marks.RELEASE_LABEL)
NAMESPACE_CONTENTS = (
    *(
        f"/api/v1/namespaces/{{}}/{kind}"
        for kind in ("secrets", "configmaps", "services", "persistentvolumeclaims", "pods")
    ),
    *(f"/apis/apps/v1/namespaces/{{}}/{kind}" for kind in ("daemonsets", "deployments", "statefulsets")),
    "/apis/batch/v1/namespaces/{}/cronjobs",
)


def release_node(control: NodeControl, node: KubeObject) -> None:
    name = name_of(node)
    control.uncordon(name)
    if marks.is_gated(node):
        control.set_gate(name, closed=False)
    found = marks.labels_as_found(node)
    annotations = dict.fromkeys((marks.HARDWARE_ANNOTATION, marks.FOUND_ANNOTATION))
    control.kube.patch(
        f"{NODES}/{name}", {"metadata": {"labels": dict.fromkeys(OWN_LABELS) | found, "annotations": annotations}}
    )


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


def _is_made_here(item: KubeObject | None) -> bool:
    return item is not None and MADE_HERE.items() <= labels_of(item).items()


def _holds_more(kube: Kube, installation: Installation) -> bool:
    """Whether someone else keeps something in the namespace. What has an owner goes, or counts, with its owner."""
    return any(
        not (_is_made_here(item) or item["metadata"].get("ownerReferences") or name_of(item) == "kube-root-ca.crt")
        for contents in NAMESPACE_CONTENTS
        for item in kube.items(contents.format(installation.namespace))
    )
