"""A plan: what a run will change, and what stands in its way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject
from .fleet import refuse, some
from .node_state import NodeState
from .out_of_service import describe_full_budget, places_of
from .turn import Turn

CONSENT = "Set gpu_allow_disruption: true for these hosts, or leave them out with --limit. "


@dataclass
class Plan:
    skips_unconsented: bool = False
    batch: int = 1  # the places that may be filled at a time, beside those that stay out
    lines: list[str] = field(default_factory=list)
    turns: dict[str, Turn] = field(default_factory=dict)  # by host, of those with work
    notes: dict[str, list[str]] = field(default_factory=dict)  # the warnings and effects of each turn
    beside: dict[str, list[str]] = field(default_factory=dict)  # by host, the work that is done outside any turn
    busy: set[str] = field(default_factory=set)  # those among them that run a job
    rolling: list[str] = field(default_factory=list)  # in order
    kinds: dict[str, str | None] = field(default_factory=dict)  # of their hardware, as far as the change depends on it
    out: dict[str, str] = field(default_factory=dict)  # the places of those that are out already
    together: list[list[str]] = field(default_factory=list)  # those that share jobs
    card_users: list[str] = field(default_factory=list)  # the uids of the pods that have a process on a card
    excused: set[str] = field(default_factory=set)  # the Nodes of the hosts that have gpu_out_of_service
    closed: list[str] = field(default_factory=list)  # the Nodes that a killed roll has left closed to new pods
    held: dict[str, str] = field(default_factory=dict)  # left as they are though they have work, and why
    cluster: list[str] = field(default_factory=list)
    unconsented: list[tuple[str, str]] = field(default_factory=list)  # host and reason
    obstacles: list[tuple[str, str]] = field(default_factory=list)  # what no consent would get past

    @property
    def has_work(self) -> bool:
        return bool(self.turns or self.cluster or self.closed)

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
        self.turns[host], self.notes[host] = turn, list(notes)
        self.lines += [f"{host}:", *(f"  - {line}" for line in turn.lines), *(f"  {note}" for note in notes)]
        return True

    def line_up(self, rolling: Mapping[str, NodeState], staying_out: Mapping[str, NodeState]) -> None:
        """Order the hosts that roll, and shrink the batch by the other nodes that are out."""
        self.out = {host: state.place for host, state in rolling.items() if state.is_out_already}
        # A node that is out already goes first, so that no other joins it. Idle nodes go before busy ones.
        in_order = sorted(rolling, key=lambda host: (host not in self.out, host in self.busy))
        trials = {self.kinds[host]: host for host in reversed(in_order) if host not in self.out}.values()
        first = [host for host in rolling if self.turns[host].goes_first]
        self.rolling = sorted(in_order, key=lambda host: (host not in first, host not in self.out, host not in trials))
        own_nodes = {state.name for state in rolling.values()}
        others = {name: state for name, state in staying_out.items() if name not in own_nodes}
        if len(places_of(others)) >= self.batch:
            full = describe_full_budget(others, self.batch)
            self.obstacles += [(host, full) for host in rolling if host not in self.out]
        elif len(places_of(others) | set(self.out.values())) >= self.batch:
            blocked = (
                f"it must go first, and a stopped roll has left {some(list(self.out))} out of service. "
                "Finish that roll with kubeadm_cluster_version unset, or raise gpu_roll_batch."
            )
            self.obstacles += [(host, blocked) for host in first if host not in self.out]
        self.batch = max(1, self.batch - len(places_of(others)))
