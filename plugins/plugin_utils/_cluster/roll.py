"""The one way in which a node goes out of service and comes back.

Each step asks the cluster anew and may be repeated, since the plan may be old and the run before may have died.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject, full_name, name_of
from .disruption import evictable, gpu_users, is_serving, may_disrupt, plans_reboot
from .drain import Drain
from .fleet import some
from .node_control import NodeControl, NodeError
from .node_marks import ROLL_ANNOTATION, RollNote, roll_annotation, roll_of
from .out_of_service import describe_full_budget, is_out_already, read_nodes_out


class Turn(NamedTuple):
    """One node's turn in a roll, with its own host's consent and patience."""

    node: str
    reason: str
    has_consent: bool
    drain_seconds: int
    frees_gpus: bool = True  # false for a node that a stopped roll left out, and that only has to come back
    reboots: bool = False


def turn_of(survey: Surveyed, node: KubeObject, reason: str = "") -> Turn:
    """`reason` names work that frees the GPUs and is not among the survey's steps."""
    return Turn(
        node=name_of(node),
        reason=reason or "; ".join(survey["steps"]) or "its plugin config is changing",
        has_consent=survey["allow_disruption"],
        drain_seconds=survey["drain_timeout"],
        frees_gpus=bool(reason) or may_disrupt(survey, node),
        reboots=plans_reboot(survey),
    )


class Roll:
    def __init__(self, control: NodeControl, batch: int, keep_claim: Callable[[], object]) -> None:
        self._control = control
        self._kube = control.kube
        self._batch = batch
        self._keep_claim = keep_claim

    def cordon(self, turn: Turn) -> None:
        """Count the node as out, if the budget has room. Two calls must not overlap: both would take the last place."""

        def cordoned(node: KubeObject) -> KubeObject:
            if not is_out_already(node):
                self._require_room(turn.node)
            earlier = roll_of(node)
            is_our_cordon = not node["spec"].get("unschedulable") or bool(earlier and earlier["cordoned"])
            note = RollNote(cordoned=is_our_cordon, reason=turn.reason, changed=bool(earlier and earlier["changed"]))
            return {"spec": {"unschedulable": True}, "metadata": {"annotations": roll_annotation(note)}}

        self._control.update(turn.node, cordoned)

    def take_out(self, turns: Sequence[Turn]) -> list[str]:
        """Leave the nodes cordoned, with no GPU in use or on offer. Return the pods that were evicted."""
        for turn in turns:
            self.cordon(turn)
        freeing = [turn for turn in turns if turn.frees_gpus]
        evicted = []
        for turn in freeing:
            evicted += self._clear(turn, everything=turn.reboots)
        self._control.pause_plugin([self._control.read(turn.node) for turn in freeing])
        for turn in freeing:
            self._control.wait_until_withdrawn(turn.node)
            # Until now a pod that tolerates the cordon, or that the scheduler had already placed, could get a GPU.
            evicted += self._clear(turn, everything=False)
        for turn in turns:
            self._write_note(turn.node, lambda note: {**note, "changed": True})
        return evicted

    def require_unused(self, turn: Turn) -> None:
        """For a node that the plan found offering nothing, and so changes with no cordon."""
        if is_serving(self._control.read(turn.node)):
            raise NodeError(turn.node, f"{turn.node} began to offer GPUs after the plan was made. Run again.")
        if users := gpu_users(self._kube.active_pods(turn.node)):
            raise _came_late(turn, users)

    def empty(self, turn: Turn) -> list[str]:
        """Before a reboot: evict the pods that use no GPU too."""
        if not turn.has_consent:
            raise NodeError(turn.node, f"{turn.node}: evicting all its pods needs gpu_allow_disruption.")
        return self._clear(turn, everything=True)

    def put_back(self, name: str) -> None:
        """A node that someone else had cordoned stays so."""

        def returned(node: KubeObject) -> KubeObject | None:
            if not (note := roll_of(node)):
                return None
            spec = {"unschedulable": None} if note["cordoned"] else {}
            return {"spec": spec, "metadata": {"annotations": {ROLL_ANNOTATION: None}}}

        self._control.update(name, returned)

    def stop(self, name: str, reason: str) -> bool:
        """After a failure. The plugin comes back, and so does a node whose change had not begun.

        Return whether the node stays out of service.
        """
        node = self._control.read(name)
        self._control.resume_plugin(node)
        note = roll_of(node)
        if not note or not note["changed"]:
            self.put_back(name)
            return False
        self._write_note(name, lambda note: {**note, "reason": f"stopped: {reason}"})
        return True

    def _require_room(self, name: str) -> None:
        others = {other: why for other, why in read_nodes_out(self._kube).items() if other != name}
        if len(others) >= self._batch:
            raise NodeError(name, f"{name}: {describe_full_budget(others, self._batch)}")

    def _clear(self, turn: Turn, everything: bool) -> list[str]:
        pods = self._kube.active_pods(turn.node)
        if turn.has_consent:
            return Drain(self._kube, turn.node, evictable(pods, everything)).run(turn.drain_seconds, self._keep_claim)
        if users := gpu_users(pods):
            raise _came_late(turn, users)
        return []

    def _write_note(self, name: str, edit: Callable[[RollNote], RollNote]) -> None:
        def noted(node: KubeObject) -> KubeObject:
            if not (note := roll_of(node)):
                raise NodeError(name, f"{name}: someone has removed the annotation {ROLL_ANNOTATION}. Run again.")
            return {"metadata": {"annotations": roll_annotation(edit(note))}}

        self._control.update(name, noted)


def _came_late(turn: Turn, users: Sequence[KubeObject]) -> NodeError:
    advice = "Run again." if turn.has_consent else "Let that end, or set gpu_allow_disruption: true for this host."
    return NodeError(
        turn.node,
        f"{turn.node}: {some(sorted(map(full_name, users)))} began to use its GPUs after the plan was made, "
        f"so the node is left as it is. {advice}",
    )
