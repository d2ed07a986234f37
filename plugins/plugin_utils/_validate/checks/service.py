"""Whether a Node takes jobs: its kubelet, a cordon, a roll that stopped, a fence and the gate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils._base.record import KubeletFacts
from ..._cluster.fence import fence_of
from ..._cluster.node_marks import CLOSED_TAINT, GATE_TAINT, has_taint, is_gated, one_line, roll_of
from ..._cluster.node_state import NodeState
from ..._k8s.objects import KubeObject, condition
from ..._text.printable import printable
from ..finding import Finding

FENCED = "repair.fenced"


def stopped_kubelet_findings(kubelet: KubeletFacts, node: KubeObject) -> Iterator[Finding]:
    """The Node stays Ready for a minute after kubelet stops. Both times are by the node's own clock."""
    has_started_since = (condition(node, "Ready").get("lastHeartbeatTime") or "") > kubelet["checked_at"]
    if not kubelet["is_running"] and not has_started_since:
        yield Finding("kubelet.stopped", "kubelet is not running on the host", None, "running", "stopped")


def unfinished_roll_findings(node: KubeObject) -> Iterator[Finding]:
    if reason := NodeState(node).maintenance:
        yield Finding("roll.maintenance", f"the Node is in maintenance, and takes no jobs: {reason}")
    elif roll := roll_of(node):
        state = "is cordoned" if _is_cordoned(node) else "is still marked as out of service"
        reason = printable(" ".join(roll["reason"].split()))
        yield Finding("roll.unfinished", f"the Node {state}, because a roll took it out and stopped: {reason}")
    elif has_taint(node, CLOSED_TAINT):
        yield Finding("roll.closed", "the Node takes no new pods, as a roll has closed it until its turn")


def fence_findings(node: KubeObject, beside: Sequence[Finding] = ()) -> Iterator[Finding]:
    if not (fence := fence_of(node)):
        return
    is_told = any(one_line(finding.message) == fence["reason"] for finding in beside)
    message, advice = f"the Node is fenced, and takes no new pods{'' if is_told else ': ' + fence['reason']}", None
    if fence["given_up"]:
        message = f"the Node stays fenced, as {fence['given_up']}: {'; '.join(fence['evidence']) or fence['reason']}"
        advice = "Have the card checked or replaced. Then run maintain.yml with gpu_maintenance=in."
    yield Finding(FENCED, message, advice)


def closed_to_jobs_warnings(node: KubeObject, gate_is_lifted: bool) -> Iterator[Finding]:
    if _is_cordoned(node) and not roll_of(node):
        yield Finding("kubelet.cordoned", "the Node is cordoned", "Uncordon it when it may take jobs.")
    if is_gated(node) and not gate_is_lifted:
        yield Finding("kubelet.gated", f"the Node still has the taint {GATE_TAINT}, so it takes no jobs")


def _is_cordoned(node: KubeObject) -> bool:
    return bool(node.get("spec", {}).get("unschedulable"))
