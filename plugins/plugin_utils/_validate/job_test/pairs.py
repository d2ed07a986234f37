"""The second and third rounds: every node with a neighbour, and then each suspect with a node that has passed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..finding import Finding
from ..registry.entry import Severity
from .alone import NOT_MEASURED, Alone, describe_slow, models_in, not_measured, stop_finding
from .nccl_log import why_host_copies
from .pods import Attempt
from .results import Figure
from .script import Reading, Sum
from .seats import Seat
from .standards import SHARE_OF_PAIRS, SHARE_ON_CPU, Standards, between_floor, is_board

Pair = tuple[Alone, Alone]
RunPairs = Callable[[Sequence[tuple[Seat, Seat]]], Sequence[Sequence[Attempt]]]
SLOW = "job.slow-between"


class Trial(NamedTuple):
    pair: Pair
    round: int
    attempts: Sequence[Attempt]
    figure: Figure | None = None
    fault: Finding | None = None  # of the two together

    @property
    def nodes(self) -> list[str]:
        return [member.seat.node for member in self.pair]

    @property
    def has_passed(self) -> bool:
        return self.fault is None

    @property
    def has_failed(self) -> bool:
        return self.fault is not None and self.fault.id != NOT_MEASURED

    def partner_of(self, node: str) -> str:
        return self.nodes[1 - self.nodes.index(node)]


def try_pairs(members: Sequence[Alone], run: RunPairs, on_cpu: bool) -> list[Trial]:
    def play(pairs: Sequence[Pair], number: int) -> list[Trial]:
        attempts = run([(one.seat, other.seat) for one, other in pairs]) if pairs else ()
        return [Trial(pair, number, each) for pair, each in zip(pairs, attempts, strict=True)]

    members = sorted(members, key=lambda member: member.seat.node)
    second = _judged(play(_neighbours(members), 2), on_cpu)
    return _judged([*second, *play(_with_sound_partners(members, second), 3)], on_cpu)


def sound_nodes(trials: Iterable[Trial]) -> set[str]:
    return {node for trial in trials if trial.has_passed for node in trial.nodes}


def nodes_at_fault(trials: Iterable[Trial], sound: set[str]) -> set[str]:
    """Those that have passed with none, and failed with one that has passed with another."""
    failed = (trial for trial in trials if trial.has_failed)
    return {node for trial in failed for node in trial.nodes if node not in sound and trial.partner_of(node) in sound}


def pair_findings(member: Alone, own: Sequence[Trial], sound: set[str], at_fault: set[str]) -> Iterator[Finding]:
    node = member.seat.node
    faults = [(trial.partner_of(node), trial.fault) for trial in reversed(own) if trial.fault and trial.has_failed]
    for partner, fault in faults:
        with_partner = f"with {partner}, {fault.message}"
        if node not in sound and partner in sound:
            yield fault._replace(message=f"{with_partner}; {partner} is sound with another node")
        elif node in sound and partner in sound:
            message = f"{with_partner}; each is sound with another node, so look at the way between them"
            yield Finding("job.pair-failed", message, severity="warning" if fault.id == SLOW else "error")
    partners = {partner for partner, _fault in faults}
    if faults and node not in sound and partners <= at_fault:
        yield not_measured(f"its partner {min(partners)} was at fault, and no other was left")
    elif faults and node not in sound and node not in at_fault:
        partner, fault = faults[0]
        message = f"with {partner}, {fault.message}; no sound node was there to tell which of the two is at fault"
        yield Finding("job.pair-failed", message, fault.next)
    elif not faults and node not in sound and own and own[-1].fault:
        yield own[-1].fault
    logs = (attempt.reading for trial in own if (attempt := trial.attempts[trial.nodes.index(node)]))
    if copies := next(filter(None, (why_host_copies(reading["log"]) for reading in logs if reading)), None):
        # Many other machines cannot do better.
        severity: Severity | None = None if member.reading and is_board(member.reading) else "warning"
        message = f"NCCL copies its network traffic through host memory, as {copies[0]}"
        yield Finding("job.host-copies", message, copies[1], severity=severity)


def _kind(member: Alone) -> Hashable:
    return member.network, member.reading and models_in(member.reading)


def _neighbours(members: Iterable[Alone]) -> list[Pair]:
    """Like with like, and those that are left over with any on the same network."""
    pairs: list[Pair] = []
    for kind_of in (_kind, lambda member: member.network):
        waiting: dict[Hashable, Alone] = {}
        for member in members:
            if other := waiting.pop(kind_of(member), None):
                pairs.append((other, member))
            else:
                waiting[kind_of(member)] = member
        members = list(waiting.values())
    return pairs


def _with_sound_partners(members: Sequence[Alone], earlier: Sequence[Trial]) -> list[Pair]:
    """Where too few have passed, one of each failed pair gets them, and the rest change partners among themselves."""
    sound, seconds, pairs = sound_nodes(earlier), {trial.nodes[1] for trial in earlier}, []
    suspects = [member for member in members if member.seat.node not in sound]
    suspects.sort(key=lambda member: member.seat.node in seconds)
    free = [member for member in members if member.seat.node in sound]
    for kind_of in (_kind, lambda member: member.network):
        partners = defaultdict(list)
        for member in reversed(free):
            partners[kind_of(member)].append(member)
        left = []
        for suspect in suspects:
            if partners[kind_of(suspect)]:
                pairs.append((partners[kind_of(suspect)].pop(), suspect))
            else:
                left.append(suspect)
        suspects, free = left, [member for of_kind in partners.values() for member in of_kind]
    failed = {frozenset(trial.nodes) for trial in earlier if trial.has_failed}
    others = _neighbours(suspects)
    return pairs + [pair for pair in others if frozenset(member.seat.node for member in pair) not in failed]


def _judged(trials: Sequence[Trial], on_cpu: bool) -> list[Trial]:
    rates = ((_pair_kind(trial), total["gb_per_second"]) for trial in trials if (total := _sum_of(trial)))
    standards = Standards(rates, SHARE_ON_CPU if on_cpu else SHARE_OF_PAIRS)
    judged = []
    for trial in trials:
        figure = None
        if total := _sum_of(trial):
            alone = [member.reading for member in trial.pair if member.reading]
            floor = between_floor(alone, min(len(reading["products"]) for reading in alone))
            figure = standards.judge(_pair_kind(trial), total["gb_per_second"], total["is_wrong"], floor)
        judged.append(trial._replace(figure=figure, fault=_fault(trial.attempts, figure)))
    return judged


def _pair_kind(trial: Trial) -> Hashable:
    """Each node takes part with as many cards as the smaller has."""
    cards = [member.reading["products"] for member in trial.pair if member.reading]
    models = frozenset(product["model"] for products in cards for product in products)
    return frozenset(member.network for member in trial.pair), models, min(map(len, cards), default=0)


def _readings(attempts: Iterable[Attempt]) -> list[Reading]:
    return [attempt.reading for attempt in attempts if attempt.reading]


def _sum_of(trial: Trial) -> Sum | None:
    sums = [reading["sum"] for reading in _readings(trial.attempts) if reading["sum"] and not reading["stop"]]
    return min(sums, key=lambda total: (not total["is_wrong"], total["gb_per_second"])) if len(sums) == 2 else None


def _fault(attempts: Sequence[Attempt], figure: Figure | None) -> Finding | None:
    if figure and figure["is_wrong"]:
        return Finding("job.wrong-sum", "an all-reduce gave a wrong sum")
    if figure:
        if figure["passed"]:
            return None
        message = f"an all-reduce runs at {describe_slow(figure, 'GB/s')}"
        return Finding(SLOW, message, expected=figure["floor"], found=figure["value"])
    if reason := next((attempt.why_not_run for attempt in attempts if attempt.why_not_run), None):
        return not_measured(f"its pair did not run: {reason}")
    stops = (stop_finding(reading, "an all-reduce") for reading in _readings(attempts))
    return next(filter(None, stops), not_measured("its pair gave no result"))
