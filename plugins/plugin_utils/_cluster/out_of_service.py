"""How many nodes are out of service, counted from the Nodes themselves. gpu_roll_batch is the most that may be."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress

from ...module_utils._base.errors import GpuError
from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject, annotations_of, is_node_ready, labels_of, name_of
from .fleet import some
from .node_marks import PAUSED, RELEASE_LABEL, ROLL_ANNOTATION, maintenance_of, runs_plugin


def why_out(node: KubeObject) -> str | None:
    """A node that its administrator has cordoned is theirs to answer for, so a dead machine need not stop all rolls."""
    if ROLL_ANNOTATION in annotations_of(node):
        return "in maintenance" if _is_in_maintenance(node) else "in a roll"
    if RELEASE_LABEL not in labels_of(node) or node["spec"].get("unschedulable"):
        return None
    if not is_node_ready(node):
        return "not Ready"
    if not runs_plugin(node):
        return "its plugin is paused"
    return None


def _is_in_maintenance(node: KubeObject) -> bool:
    with suppress(GpuError):  # a note that cannot be read still counts, and stops only a run on that node
        return maintenance_of(node) is not None
    return False


def is_out_already(node: KubeObject) -> bool:
    """Whether taking it out costs nothing. Someone may have uncordoned the node of a stopped roll."""
    takes_jobs = not node["spec"].get("unschedulable") and is_node_ready(node) and runs_plugin(node)
    return why_out(node) is not None and not takes_jobs


def nodes_out(nodes: Iterable[KubeObject]) -> dict[str, str]:
    """Why each is out, by its name."""
    return {name_of(node): why for node in nodes if (why := why_out(node))}


def read_nodes_out(kube: Kube) -> dict[str, str]:
    """A roll asks this for each of its nodes, so the Nodes that are in service are not fetched."""
    nodes = [
        *kube.items(NODES, fieldSelector="spec.unschedulable=true"),
        *kube.items(NODES, labelSelector=f"{RELEASE_LABEL}={PAUSED}"),
    ]
    # No selector can ask for a condition.
    for row in kube.rows(NODES, labelSelector=RELEASE_LABEL, fieldSelector="spec.unschedulable=false"):
        if row["Status"] != "Ready" and (node := kube.get(f"{NODES}/{row['Name']}")):
            nodes.append(node)
    return nodes_out(nodes)


def describe_full_budget(out: Mapping[str, str], batch: int) -> str:
    listed = some([f"{name} ({why})" for name, why in sorted(out.items())])
    return (
        f"no more nodes may go out of service, as gpu_roll_batch is {batch} and these are out already: {listed}. "
        "Bring them back with site.yml or maintain.yml, or raise gpu_roll_batch. "
        f"To give up on a node, cordon it and run `kubectl annotate node NAME {ROLL_ANNOTATION}-`."
    )
