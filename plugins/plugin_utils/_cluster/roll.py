"""The one way in which a node goes out of service and comes back.

Each step asks the cluster anew and may be repeated, since the plan may be old and the run before may have died.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._hostplan.survey import Surveyed
from .._intent.intent import DrainMode, Stack
from .._k8s.objects import KubeObject, full_name, labels_of, name_of
from .disruption import empties_node, evictable, gpu_users, is_serving, may_disrupt
from .drain import Drain, NodeBusy, wait_for_jobs
from .fleet import some
from .node_control import NodeControl, NodeError
from .node_marks import RELEASE_LABEL, ROLL_ANNOTATION, RollNote, roll_annotation, roll_of
from .out_of_service import describe_full_budget, is_out_already, read_nodes_out


class Turn(NamedTuple):
    """One node's turn in a roll, with its own host's consent and patience."""

    node: str
    reason: str
    has_consent: bool
    drain_seconds: int
    frees_gpus: bool = True  # false for a node that a stopped roll left out, and that only has to come back
    empties: bool = False  # the pods that use no GPU go too
    drain: DrainMode = "evict"
    stack: Stack = "plugin"


def turn_of(survey: Surveyed, node: KubeObject, reason: str = "") -> Turn:
    """`reason` names work that frees the GPUs and is not among the survey's steps."""
    planned = survey["extra"]["reason"] if survey["extra"] else "; ".join(survey["steps"])
    return Turn(
        node=name_of(node),
        reason=reason or planned or "its plugin config is changing",
        has_consent=survey["allow_disruption"],
        drain_seconds=survey["drain_timeout"],
        frees_gpus=bool(reason) or may_disrupt(survey, node),
        empties=empties_node(survey),
        drain=survey["drain"],
        stack=survey["stack"],
    )


class Roll:
    def __init__(
        self,
        control: NodeControl,
        batch: int,
        keep_claim: Callable[[], object],
        say: Callable[[str], object] = lambda line: None,
    ) -> None:
        self._control = control
        self._kube = control.kube
        self._batch = batch
        self._keep_claim = keep_claim
        self._say = say

    def cordon(self, turn: Turn) -> None:
        """Count the node as out, if the budget has room. Two calls must not overlap: both would take the last place."""

        def cordoned(node: KubeObject) -> KubeObject:
            if not is_out_already(node):
                self._require_room(turn.node)
            earlier = roll_of(node)
            is_our_cordon = not node["spec"].get("unschedulable") or bool(earlier and earlier["cordoned"])
            note = RollNote(
                cordoned=is_our_cordon,
                changed=bool(earlier and earlier["changed"]),
                reason=turn.reason,
                maintenance=earlier["maintenance"] if earlier else None,
            )
            return {"spec": {"unschedulable": True}, "metadata": {"annotations": roll_annotation(note)}}

        self._control.update(turn.node, cordoned)
        if turn.stack == "operator" and RELEASE_LABEL not in labels_of(node := self._control.read(turn.node)):
            self._control.adopt(node, turn.stack)

    def take_out(self, turns: Sequence[Turn]) -> list[str]:
        """Leave the nodes cordoned, with no GPU in use or on offer. Return the pods that were evicted."""
        for turn in turns:
            self.cordon(turn)
        freeing = [turn for turn in turns if turn.frees_gpus]
        evicted = []
        for turn in freeing:
            evicted += self._clear(turn, everything=turn.empties)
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

    def keep_out(self, name: str, reason: str) -> None:
        """In place of putting it back: the node is in maintenance."""
        self._write_note(name, lambda note: {**note, "reason": f"in maintenance: {reason}", "maintenance": reason})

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
        if turn.drain != "evict":
            self._let_jobs_end(turn)
        pods = self._kube.active_pods(turn.node)
        if not turn.has_consent:
            if users := gpu_users(pods):
                raise _came_late(turn, users)
            return []
        leaving = evictable(pods, everything)
        if turn.drain != "evict" and (jobs := gpu_users(leaving)):
            raise _busy(turn, sorted(map(full_name, jobs)))
        return Drain(self._kube, turn.node, leaving).run(turn.drain_seconds, self._keep_claim)

    def _let_jobs_end(self, turn: Turn) -> None:
        seconds = turn.drain_seconds if turn.drain == "wait" else 0
        shown: list[str] = []

        def while_waiting(jobs: list[str]) -> None:
            self._keep_claim()
            if seconds and jobs != shown:
                self._say(
                    f"{turn.node}: cordoned, and waiting for {some(jobs)} to end (for at most {seconds} s in all)"
                )
                shown[:] = jobs

        if jobs := wait_for_jobs(self._kube, turn.node, seconds, while_waiting):
            raise _busy(turn, jobs)

    def _write_note(self, name: str, edit: Callable[[RollNote], RollNote]) -> None:
        def noted(node: KubeObject) -> KubeObject:
            if not (note := roll_of(node)):
                raise NodeError(name, f"{name}: someone has removed the annotation {ROLL_ANNOTATION}. Run again.")
            return {"metadata": {"annotations": roll_annotation(edit(note))}}

        self._control.update(name, noted)


def _busy(turn: Turn, jobs: Sequence[str]) -> NodeBusy:
    if turn.drain == "wait":
        cause = f"{some(jobs)} did not end in {turn.drain_seconds} s (gpu_drain_timeout)"
    else:
        cause = f"it runs {some(jobs)}"
    return NodeBusy(turn.node, f"{turn.node} is left as it is for a later run: {cause}.")


def _came_late(turn: Turn, users: Sequence[KubeObject]) -> NodeError:
    advice = "Run again." if turn.has_consent else "Let that end, or set gpu_allow_disruption: true for this host."
    return NodeError(
        turn.node,
        f"{turn.node}: {some(sorted(map(full_name, users)))} began to use its GPUs after the plan was made, "
        f"so the node is left as it is. {advice}",
    )
