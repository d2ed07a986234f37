"""The one way in which a node goes out of service and comes back.

Each step asks the cluster anew and may be repeated, since the plan may be old and the run before may have died.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence

from .._intent.window import Window, time_words
from .._k8s.client import poll
from .._k8s.objects import KubeObject, full_name, labels_of
from .._nvidia.stacks import Stack
from .disruption import NO_USE, CardUse, evictable, gpu_users, is_serving, jobs_among, uses_gpus
from .drain import Drain, NodeBusy
from .fleet import some
from .gpu_operator.operands import TOOLKIT
from .jobs.membership import Jobs
from .node_control import NodeControl, NodeError
from .node_marks import FIGURES_ANNOTATION, RELEASE_LABEL, ROLL_ANNOTATION, RollNote, roll_annotation
from .node_state import NodeState
from .out_of_service import describe_full_budget, places_of, read_nodes_out
from .turn import Turn


class Roll:
    def __init__(
        self,
        control: NodeControl,
        batch: int,
        keep_claim: Callable[[], object],
        say: Callable[[str], object] = lambda line: None,
        excused: Collection[str] = (),
        window: Window | None = None,
    ) -> None:
        self._excused = excused
        self.window = window
        self._control = control
        self._kube = control.kube
        self._batch = batch
        self._keep_claim = keep_claim
        self._say = say
        self.read_use: Callable[[], CardUse] = lambda: NO_USE  # a turn that can ask its host sets this
        self.note_evictions: Callable[[list[KubeObject]], object] = lambda _pods: None
        self.when_idle: Callable[[Turn], object] = lambda _turn: None  # its jobs have left, and its plugin still runs

    def cordon(self, turn: Turn, place: str | None = None) -> None:
        """Count the node as out, if the budget has room. Two calls must not overlap: both would take the last place.

        The nodes that are given the same `place` count as one.
        """

        def cordoned(node: KubeObject) -> KubeObject:
            state = self._state(turn, node)
            # Idle nodes are all held at once, so gpu_roll_batch does not bind them.
            if not state.is_out_already and not turn.is_hold:
                self._require_room(turn.node, place or turn.node)
            note = RollNote(
                cordoned=not state.has_anothers_cordon,
                changed=bool(state.roll and state.roll["changed"]),
                reason=turn.reason,
                is_hold=turn.is_hold,
                maintenance=state.maintenance,
                place=place,
            )
            return {"spec": {"unschedulable": True}, "metadata": {"annotations": roll_annotation(note)}}

        self._control.update(turn.node, cordoned)

    def take_out(self, turns: Sequence[Turn]) -> list[str]:
        for turn in turns:
            self.cordon(turn)
        return self.free(turns)

    def free(self, turns: Sequence[Turn]) -> list[str]:
        """Leave cordoned nodes with no GPU in use or on offer. Return the pods that were evicted."""
        freeing = [turn for turn in turns if turn.evicts != "no pod"]
        evicted = []
        for turn in freeing:
            evicted += self._clear(turn, everything=turn.evicts == "all pods")
            self.when_idle(turn)
            if Stack(turn.stack).is_operated and RELEASE_LABEL not in labels_of(self._control.read(turn.node)):
                self._control.pause_operands(turn.node)
        self._control.pause_plugin([self._control.read(turn.node) for turn in freeing])
        for turn in freeing:
            if turn.pauses_toolkit:  # last, as the other pods need it in order to stop
                self._control.stop_operands(turn.node, [TOOLKIT])
            self._control.wait_until_withdrawn(turn.node)
            # Until now a pod that tolerates the cordon, or that the scheduler had already placed, could get a GPU.
            evicted += self._clear(turn, everything=False)
        for turn in turns:
            self.require_cordon(turn)
            self._write_note(turn.node, lambda note: {**note, "changed": True})
        return evicted

    def require_unused(self, turn: Turn) -> None:
        """For a node that the plan found offering nothing, and so changes with no cordon."""
        if is_serving(self._state(turn).node):
            raise NodeError(turn.node, f"{turn.node} began to offer GPUs after the plan was made. Run again.")
        if users := gpu_users(self._kube.active_pods(turn.node), self.read_use()):
            raise _came_late(turn, users)

    def empty(self, turn: Turn) -> list[str]:
        """Before a reboot: evict the pods that use no GPU too."""
        if not turn.has_consent:
            raise NodeError(turn.node, f"{turn.node}: evicting all its pods needs gpu_allow_disruption.")
        self._write_note(turn.node, lambda note: note)
        return self._clear(turn, everything=True)

    def put_back(self, name: str, stays_cordoned: bool = False) -> None:
        """A node that someone else had cordoned stays so."""

        def returned(node: KubeObject) -> KubeObject | None:
            if not (note := NodeState(node).roll):
                return None
            spec = {"unschedulable": None} if note["cordoned"] and not stays_cordoned else {}
            return {"spec": spec, "metadata": {"annotations": dict.fromkeys((ROLL_ANNOTATION, FIGURES_ANNOTATION))}}

        self._control.update(name, returned)

    def keep_out(self, name: str, reason: str) -> None:
        """In place of putting it back: the node is in maintenance."""
        why = f"in maintenance: {reason}"
        self._write_note(name, lambda note: {**note, "reason": why, "maintenance": reason, "place": None})

    def stop(self, name: str, reason: str) -> bool:
        """After a failure. The plugin comes back, and so does a node whose change had not begun.

        Return whether the node stays out of service.
        """
        state = NodeState(self._control.read(name))
        stays_out = bool(state.roll and state.roll["changed"])
        if stays_out:
            self._write_note(name, lambda note: {**note, "reason": f"stopped: {reason}"})
        self._control.resume_plugin(state.node)
        if not stays_out:
            self.put_back(name)
        return stays_out

    def _state(self, turn: Turn, node: KubeObject | None = None) -> NodeState:
        node = node or self._control.read(turn.node)
        if turn.uid not in (None, node["metadata"]["uid"]):
            raise NodeError(turn.node, f"{turn.node} is no longer the Node that the plan was made for. Run again.")
        return NodeState(node)

    def require_cordon(self, turn: Turn) -> None:
        if not self._state(turn).is_cordoned:
            raise NodeBusy(turn.node, f"{turn.node} is left as it is for a later run: someone has uncordoned it.")

    def nodes_out(self) -> dict[str, NodeState]:
        return read_nodes_out(self._kube, self._excused)

    def _require_room(self, name: str, place: str) -> None:
        others = {other: state for other, state in self.nodes_out().items() if other != name}
        if place not in (places := places_of(others)) and len(places) >= self._batch:
            raise NodeError(name, f"{name}: {describe_full_budget(others, self._batch)}")

    def _clear(self, turn: Turn, everything: bool) -> list[str]:
        def go_on() -> None:
            self._keep_claim()
            self.require_cordon(turn)

        def jobs_in(pods: list[KubeObject], use: CardUse) -> list[str]:
            return jobs_among(pods, Jobs(self._kube, use).with_companions(use, pods) if everything else use)

        use = self.read_use() if turn.drain == "evict" else self._let_jobs_end(turn, go_on, jobs_in)
        pods = self._kube.active_pods(turn.node)
        if turn.drain != "evict" and (jobs := jobs_in(pods, use)):
            raise self._busy(turn, jobs)
        if not turn.has_consent:
            if users := gpu_users(pods, use):
                raise _came_late(turn, users)
            return []
        drain = Drain(
            self._kube, evictable(pods, everything, use), lambda pod: uses_gpus(pod, use), self.note_evictions
        )
        return drain.run(turn.drain_seconds, go_on)

    def _let_jobs_end(
        self, turn: Turn, go_on: Callable[[], None], jobs_in: Callable[[list[KubeObject], CardUse], list[str]]
    ) -> CardUse:
        seconds, since = turn.drain_seconds if turn.drain == "wait" else 0, time.time()
        shown: list[str] = []

        def look() -> tuple[list[str], CardUse]:
            go_on()
            pods = self._kube.active_pods(turn.node)
            # The host is asked only once the cluster shows no job, since that costs far more.
            use = NO_USE if jobs_among(pods, NO_USE) else self.read_use()
            jobs = jobs_in(pods, use)
            if seconds and jobs and jobs != shown:
                self._say(describe_wait([turn.node], jobs, since, seconds, self.window))
                shown[:] = jobs
            return jobs, use

        jobs, use = poll(look, lambda seen: not seen[0] or (self.window and self.window.is_over), seconds)
        if jobs:
            raise self._busy(turn, jobs)
        return use

    def _busy(self, turn: Turn, jobs: Sequence[str]) -> NodeBusy:
        if turn.drain != "wait":
            cause = f"it runs {some(jobs)}."
        elif self.window and self.window.is_over:
            cause = self.window.why_left
        else:
            cause = f"{some(jobs)} did not end in {turn.drain_seconds} s (gpu_drain_timeout)."
        return NodeBusy(turn.node, f"{turn.node} is left as it is for a later run: {cause}")

    def _write_note(self, name: str, edit: Callable[[RollNote], RollNote]) -> None:
        """A node whose change has begun must be cordoned, even if someone has uncordoned it meanwhile."""

        def noted(node: KubeObject) -> KubeObject:
            state = NodeState(node)
            if not state.roll:
                raise NodeError(name, f"{name}: someone has removed the annotation {ROLL_ANNOTATION}. Run again.")
            note = edit({**state.roll, "cordoned": state.roll["cordoned"] or not state.is_cordoned})
            return {"spec": {"unschedulable": True}, "metadata": {"annotations": roll_annotation(note)}}

        self._control.update(name, noted)


def describe_wait(nodes: Sequence[str], jobs: Sequence[str], since: float, seconds: int, window: Window | None) -> str:
    return (
        f"{some(nodes)}: cordoned, and waiting for {some(jobs)} to end, since {time_words(since, window)} "
        f"(for at most {seconds} s in all)"
    )


def _came_late(turn: Turn, users: Sequence[KubeObject]) -> NodeError:
    advice = "Run again." if turn.has_consent else "Let that end, or set gpu_allow_disruption: true for this host."
    return NodeError(
        turn.node,
        f"{turn.node}: {some(sorted(map(full_name, users)))} began to use its GPUs after the plan was made, "
        f"so the node is left as it is. {advice}",
    )
