"""What keeps a DaemonSet's pod off a Node."""

from __future__ import annotations

from .objects import KubeObject
from .scheduling import read_constraints

# The DaemonSet controller adds tolerations for these.
BUILT_IN_TAINTS = "node.kubernetes.io/"


def unmet_labels(spec: KubeObject, node: KubeObject) -> list[str]:
    """What the selector and the affinity ask for, and the Node lacks."""
    return read_constraints(spec).unmet_labels(node)


def untolerated_taints(spec: KubeObject, node: KubeObject) -> list[str]:
    taints = read_constraints(spec).untolerated_taints(node)
    return [f"{taint.key}:{taint.effect}" for taint in taints if not taint.key.startswith(BUILT_IN_TAINTS)]
