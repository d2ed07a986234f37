"""The step between two rounds of the roll. It waits until some hosts can go on, and lets them take their next steps.

Ansible takes the steps of a round side by side, so all of them have ended when this runs again.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ....module_utils._base.errors import GpuError
from ..._cluster.fleet import some
from ..._cluster.jobs.eviction import needs_nodes
from ..._cluster.node_state import NodeState
from ..._cluster.roll import describe_wait
from ..._cluster.turn import Turn
from ..._k8s.client import poll
from .. import turns
from ..context import Context, Result
from ..run import Schedule
from ..turn_steps import leave_for_later
from .order import Crew, Moves, choose
from .sighting import Sighting

REST = 10  # a wait may last days, so it keeps the API server busy for a tenth of the time at most


def next_round(context: Context) -> Result:
    run = context.run
    if (schedule := run.schedule) is None or run.recall("rolled"):
        return {}
    run.note("rounds", (run.recall("rounds") or 0) + 1)
    in_hand, closed = run.names_with("in-hand"), run.recall("closed")
    if not _Dispatch(context, schedule).lets_some_go_on():
        run.note("rolled", True)
    return {"changed": (in_hand, closed) != (run.names_with("in-hand"), run.recall("closed"))}


class _Dispatch:
    def __init__(self, context: Context, schedule: Schedule) -> None:
        self.context, self.run, self.schedule = context, context.run, schedule
        self.shown: list[str] = []

    def lets_some_go_on(self) -> bool:
        run, hosts = self.run, self.schedule["rolling"]
        # Ansible runs no rescue for a host that has become unreachable, or that a hook has ended.
        lost = [host for host in hosts if run.next_steps(host)]
        for host in lost:
            run.note("stopped", run.recall("stopped") or host)
            run.let_take(host, run.progress(host)["taken"])
        if self.context.is_preview and not run.recall("stopped"):
            for host in hosts:
                run.let_take(host, None)
        elif run.recall("stopped"):
            waiting = [host for host in self._left() if self._is_only_cordoned(host) and host not in lost]
            self._put_off(waiting, "the roll has stopped.")
        else:
            try:
                poll(self._look, bool, math.inf, REST)
            except GpuError as error:
                self._put_off(self._left(), f"the roll could not go on. {error}")
        return any(map(run.next_steps, hosts))

    def _look(self) -> bool:
        """Return whether the wait is over."""
        self.context.keep_claim()
        if (window := self.context.window) and window.is_over:
            begun = [host for host in self._left() if self._is_only_cordoned(host) and not self._since(host)]
            self._put_off([host for host in self._left() if host not in begun], window.why_left)
        self._spare_the_uncordoned()
        while (left := self._left()) and not (moves := self._choose(left)):
            pass  # some were put off, which leaves their places to others
        if left and moves:
            self._move(moves)
        return not left or any(map(self.run.next_steps, self.schedule["rolling"]))

    def _spare_the_uncordoned(self) -> None:
        """With the nodes that share their jobs."""
        for host, turn in self._left().items():
            if self._is_only_cordoned(host) and not NodeState(self.context.control.read(turn.node)).is_cordoned:
                mates = [mate for mate in self.run.place(host)["crew"] if mate != host and self._is_only_cordoned(mate)]
                self._put_off([host], "someone has uncordoned it.")
                self._put_off(mates, f"it shares a job with {turn.node}, which someone has uncordoned.")

    def _choose(self, left: dict[str, Turn]) -> Moves | None:
        run, batch = self.run, self.schedule["batch"]
        sighting = Sighting(self.context, self.schedule, left)
        interrupted = run.of_hosts("interrupted").values()
        is_homeless = any(needs_nodes(job, sighting.jobs, time.time()) for job in interrupted)
        self.context.keep_jobs_off(is_homeless)
        first = self.schedule["rolling"][0]
        if run.progress(first)["put_off"] and (turn := run.turn(first)) and turn.goes_first:
            self._put_off(left, f"{turn.node} must go first.")
            return None
        crews = sighting.crews(list(left)[:batch])
        if is_homeless or any(crew.is_busy for crew in crews):  # a later node may have come free
            crews = sighting.crews(left)
        stuck = [(crew, why) for crew in crews if (why := sighting.obstacle(crew))]
        able = [crew for crew in crews if all(crew is not other for other, _why in stuck)]
        leading = first if first in left and left[first].goes_first else None
        moves = choose(able, batch, run.names_with("proven"), leading)
        # What is stuck may come free while others are changed, unless it holds a place or none is left.
        late = [(crew, why) for crew, why in stuck if crew.cordoned or crew.is_out or not able or leading in crew.kinds]
        for crew in (*moves.wait, *moves.cordon):
            if crew.must_wait and (why := self._why_no_longer(crew, sighting.awaited(crew.hosts), left)):
                late.append((crew, why))
        for crew, why in late:
            self._put_off(crew.hosts, why)
        if late:
            return None
        self._show(moves, able, sighting, left)
        return moves

    def _why_no_longer(self, crew: Crew, awaited: Sequence[str], left: dict[str, Turn]) -> str | None:
        if (window := self.context.window) and window.is_over:
            return window.why_left
        since, seconds = self._since(*crew.hosts), _patience(crew, left)
        if since and time.time() >= since + seconds:
            return f"{some(awaited)} did not end in {seconds} s (gpu_drain_timeout)."
        return None

    def _move(self, moves: Moves) -> None:
        run = self.run
        for crew in moves.give_way:
            for host in filter(self._is_only_cordoned, crew.hosts):
                self._give_way(host)
        for crew in moves.cordon:
            for host in crew.hosts:
                run.note("place", {**run.place(host), "name": crew.place, "crew": crew.hosts}, host)
                if (turn := run.turn(host)) and not self._is_only_cordoned(host):
                    self._note_early_work(host)
                    run.let_take(host, [step.id for step in turn.steps].index("cordon") + 1)
        for crew in moves.wait:
            for host in crew.hosts:
                run.note("place", {**run.place(host), "since": self._since(*crew.hosts) or time.time()}, host)
        for crew, going in moves.change:
            for host in crew.hosts:
                run.note("place", {**run.place(host), "name": crew.place, "crew": crew.hosts, "since": None}, host)
            for host in going:
                self._note_early_work(host)
                run.let_take(host, None)

    def _note_early_work(self, host: str) -> None:
        """A new kernel or kubeadm is installed before the cordon, with which any other change begins."""
        if set(turns.EARLY) & set(self.run.steps_left(host)):
            self.context.journal.begin_turns([host])

    def _give_way(self, host: str) -> None:
        """Its node is uncordoned, and its turn will begin anew."""
        if turn := self.run.turn(host):
            self.context.roll().stop(turn.node, "it gave way to a node that came free")
            self.context.let_go(turn.node)
            undoing = list(turns.put_off(turn).steps)
            self.run.give_turn(host, turns.anew(turn, undoing), may_take=len(undoing))
            self.context.say(f"{turn.node}: uncordoned for now, as another node has come free first")

    def _show(self, moves: Moves, crews: Sequence[Crew], sighting: Sighting, left: dict[str, Turn]) -> None:
        lines = [
            describe_wait(
                [left[host].node for host in crew.hosts],
                sighting.awaited(crew.hosts),
                self._since(*crew.hosts) or time.time(),
                _patience(crew, left),
                self.context.window,
            )
            for crew in moves.wait
        ]
        others = [host for crew in crews if crew.must_wait and not crew.cordoned for host in crew.hosts]
        if lines and others:
            lines.append(f"Also busy, and taken first if they come free first: {some(others)}")
        if lines and lines != self.shown:
            self.context.show(lines)
        self.shown = lines

    def _put_off(self, hosts: Iterable[str], why: str) -> None:
        for host in list(hosts):
            if turn := self.run.turn(host):
                with suppress(GpuError):  # the node is then still in hand, and the run's end tries again
                    leave_for_later(self.context, host, turn, f"{turn.node} is left as it is for a later run: {why}")

    def _left(self) -> dict[str, Turn]:
        run = self.run
        unfinished = (host for host in self.schedule["rolling"] if run.steps_left(host))
        return {host: turn for host in unfinished if (turn := run.turn(host)) and turn.rolls}

    def _is_only_cordoned(self, host: str) -> bool:
        turn = self.run.turn(host)
        return bool(turn and self.run.recall("in-hand", turn.node) and "free" in self.run.steps_left(host))

    def _since(self, *hosts: str) -> float | None:
        return min(filter(None, (self.run.place(host)["since"] for host in hosts)), default=None)


def _patience(crew: Crew, left: dict[str, Turn]) -> int:
    return min(left[host].drain_seconds for host in crew.hosts if left[host].drain == "wait")
