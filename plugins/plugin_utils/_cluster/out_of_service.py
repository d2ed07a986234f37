"""How many nodes are out of service, counted from the Nodes themselves. gpu_roll_batch is the most that may be."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject
from .fleet import some
from .node_marks import PAUSED, RELEASE_LABEL
from .node_state import NodeState


def nodes_out(nodes: Iterable[KubeObject], excused: Collection[str]) -> dict[str, NodeState]:
    """By name. `excused` are the Nodes of the hosts that have gpu_out_of_service."""
    return {state.name: state for state in map(NodeState, nodes) if state.why_out and state.name not in excused}


def places_of(out: Mapping[str, NodeState]) -> set[str]:
    return {state.place for state in out.values()}


def read_nodes_out(kube: Kube, excused: Collection[str]) -> dict[str, NodeState]:
    """A roll asks this for each of its nodes, so the Nodes that are in service are not fetched."""
    nodes = [
        *kube.items(NODES, fieldSelector="spec.unschedulable=true"),
        *kube.items(NODES, labelSelector=f"{RELEASE_LABEL}={PAUSED}"),
    ]
    # No selector can ask for a condition.
    for row in kube.rows(NODES, labelSelector=RELEASE_LABEL, fieldSelector="spec.unschedulable=false"):
        if row["Status"] != "Ready" and (node := kube.get(f"{NODES}/{row['Name']}")):
            nodes.append(node)
    return nodes_out(nodes, excused)


def describe_full_budget(out: Mapping[str, NodeState], batch: int) -> str:
    listed = some([f"{name} ({out[name].why_out})" for name in sorted(out)])
    return (
        f"no more nodes may go out of service, as gpu_roll_batch is {batch} and these are out already: {listed}. "
        "Bring them back with site.yml or maintain.yml, or raise gpu_roll_batch. "
        "For a node that stays down, give its host gpu_out_of_service with the reason."
    )
