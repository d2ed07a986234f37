"""A plan: what a run will change, and what stands in its way."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject
from .fleet import refuse, some
from .node_state import NodeState
from .out_of_service import describe_full_budget
from .turn import Turn

CONSENT = "Set gpu_allow_disruption: true for these hosts, or leave them out with --limit. "


@dataclass
class Plan:
    skips_unconsented: bool = False
    batch: int = 1  # the nodes that may roll at a time, beside those that stay out
    lines: list[str] = field(default_factory=list)
    turns: dict[str, Turn] = field(default_factory=dict)  # by host, of those with work
    busy: set[str] = field(default_factory=set)  # those among them that run a job
    rolling: list[str] = field(default_factory=list)  # in order
    first_batches: list[int] = field(default_factory=list)  # the sizes of those that hold only the trial nodes
    held: dict[str, str] = field(default_factory=dict)  # left as they are though they have work, and why
    cluster: list[str] = field(default_factory=list)
    unconsented: list[tuple[str, str]] = field(default_factory=list)  # host and reason
    obstacles: list[tuple[str, str]] = field(default_factory=list)  # what no consent would get past

    @property
    def has_work(self) -> bool:
        return bool(self.turns or self.cluster)

    def require_consent(self, advice: str = CONSENT) -> None:
        """And that nothing else stands in the way."""
        refuse(self.unconsented + self.obstacles, advice if self.unconsented else "")

    def hold(self, host: str, reason: str) -> None:
        self.held[host] = f"left as it is: {reason}"
        self.lines.append(f"{host}: {self.held[host]}")

    def hold_if_busy(self, survey: Surveyed, node: KubeObject, jobs: Sequence[str]) -> bool:
        """A node that a stopped roll left cordoned is not held: its turn gives it back."""
        is_held = survey["drain"] == "idle-only" and bool(jobs) and not NodeState(node).is_in_roll
        if is_held:
            self.hold(survey["host"], f"gpu_drain is idle-only, and it runs {some(jobs)}.")
        return is_held

    def add(self, host: str, turn: Turn, reasons: Sequence[str], notes: Sequence[str] = ()) -> bool:
        """`reasons` need consent. Return whether the host is part of the run."""
        if reasons and not turn.has_consent:
            reason = f"the run would {'; '.join(reasons)}."
            if self.skips_unconsented:
                self.hold(host, f"it needs gpu_allow_disruption, as {reason}")
                return False
            self.unconsented.append((host, reason))
        self.turns[host] = turn
        self.lines += [f"{host}:", *(f"  - {line}" for line in turn.lines), *(f"  {note}" for note in notes)]
        return True

    def line_up(
        self, rolling: Mapping[str, NodeState], staying_out: Mapping[str, str], trials: Collection[str]
    ) -> None:
        """Order the hosts that roll, and shrink the batch by the other nodes that are out."""
        # A node that is out already goes first, so that no other joins it. Idle nodes go before busy ones.
        self.rolling = sorted(
            rolling, key=lambda host: (not rolling[host].is_out_already, host not in trials, host in self.busy)
        )
        own_nodes = {state.name for state in rolling.values()}
        others = {name: why for name, why in staying_out.items() if name not in own_nodes}
        if len(others) >= self.batch:
            full = describe_full_budget(others, self.batch)
            self.obstacles += [(host, full) for host, state in rolling.items() if not state.is_out_already]
        self.batch = max(1, self.batch - len(others))
        if trials:
            out = sum(state.is_out_already for state in rolling.values())
            later = sum(not rolling[host].is_out_already for host in trials) - 1
            self.first_batches = [*self._batches_of(out), 1, *self._batches_of(later)]

    def _batches_of(self, count: int) -> list[int]:
        return [min(self.batch, count - start) for start in range(0, count, self.batch)]
