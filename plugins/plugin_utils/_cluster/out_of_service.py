"""How many nodes are out of service, counted from the Nodes themselves. gpu_roll_batch is the most that may be."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject, name_of
from .fleet import some
from .node_marks import PAUSED, RELEASE_LABEL, ROLL_ANNOTATION
from .node_state import NodeState


def nodes_out(nodes: Iterable[KubeObject]) -> dict[str, str]:
    """Why each is out, by its name."""
    return {name_of(node): why for node in nodes if (why := NodeState(node).why_out)}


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
