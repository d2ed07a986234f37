"""With the gate, a node that fails its burn-in takes no jobs until it passes one."""

from __future__ import annotations

from collections.abc import Iterator

from ..._cluster.node_control import NodeControl
from ..._cluster.node_marks import FORMAT, is_gated
from ..._k8s.objects import KubeObject, annotations_of, name_of
from ..._text.printable import printable
from ..finding import Finding
from .results import BurnIn

BURN_IN_ANNOTATION = "gpufleet.cluster/burn-in-failed"  # FORMAT:WHO CLOSED THE GATE:REASON
MAX_REASON = 500
CLOSED_HERE, FOUND_CLOSED = "closed", "kept-closed"


def failed_burn_in_findings(node: KubeObject) -> Iterator[Finding]:
    """An error, so that site.yml does not open the gate."""
    if (note := annotations_of(node).get(BURN_IN_ANNOTATION)) is not None:
        yield Finding(
            "burn-in.failed-earlier", f"the node failed its last burn-in: {printable(note.split(':', 2)[-1])}"
        )


def follow_outcome(control: NodeControl, node: KubeObject, burn_in: BurnIn, has_gate: bool) -> bool:
    """Return whether the Node was changed. A gate that something else had closed is left for site.yml to open."""
    name, earlier = name_of(node), annotations_of(node).get(BURN_IN_ANNOTATION)
    was_closed_here = (earlier or "").startswith(f"{FORMAT}:{CLOSED_HERE}:")

    def annotate(note: str | None) -> None:
        control.update(name, lambda _node: {"metadata": {"annotations": {BURN_IN_ANNOTATION: note}}})

    if burn_in["outcome"] == "failed" and has_gate:
        who = CLOSED_HERE if was_closed_here or not is_gated(node) else FOUND_CLOSED
        note = f"{FORMAT}:{who}:{burn_in['reason'][:MAX_REASON]}"
        if note == earlier and is_gated(node):
            return False
        annotate(note)
        control.set_gate(name, closed=True)
        return True
    if burn_in["outcome"] == "passed" and earlier is not None:
        if was_closed_here:
            control.set_gate(name, closed=False)
        annotate(None)
        return True
    return False
