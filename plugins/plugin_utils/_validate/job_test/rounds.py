"""The job test of a fleet, in three rounds at most."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..burn_in.results import Outcome
from ..finding import Finding
from .alone import NOT_MEASURED, Alone, judge_alone, not_measured
from .pairs import Trial, nodes_at_fault, pair_findings, sound_nodes, try_pairs
from .pods import Attempt
from .results import JobTest
from .seats import Seat


class Runner(Protocol):
    def alone(self, seats: Sequence[Seat]) -> Sequence[Sequence[Attempt]]: ...

    def together(self, pairs: Sequence[tuple[Seat, Seat]]) -> Sequence[Sequence[Attempt]]: ...


class Tested(NamedTuple):
    result: JobTest
    findings: list[Finding]


def first_round(seats: Sequence[Seat], runner: Runner, on_cpu: bool) -> list[Alone]:
    free = [seat for seat in seats if not seat.why_not]
    return judge_alone(seats, dict(zip((seat.node for seat in free), runner.alone(free), strict=True)), on_cpu)


def run_rounds(seats: Sequence[Seat], runner: Runner, on_cpu: bool) -> dict[str, Tested]:
    """By Node."""
    alone = first_round(seats, runner, on_cpu)
    members = [each for each in alone if each.reading and outcome_of(each.findings)[0] == "passed"]
    trials = try_pairs(members, runner.together, on_cpu)
    sound, own, pairing = sound_nodes(trials), defaultdict(list), {member.seat.node for member in members}
    for trial in trials:
        for node in trial.nodes:
            own[node].append(trial)
    at_fault = nodes_at_fault(trials, sound)
    could_pair = sum(bool(seat.why_not or seat.for_pairs) for seat in seats) > 1
    tested = {}
    for each in alone:
        node = each.seat.node
        findings = [*each.findings, *pair_findings(each, own[node], sound, at_fault)]
        if node in pairing and not own[node]:
            lonely = "no other node was free and sound for an all-reduce with it"
            findings.append(not_measured(lonely) if could_pair else Finding("job.not-checked", lonely))
        tested[node] = tested_as(each, findings, own[node], on_cpu)
    return tested


def tested_as(alone: Alone, findings: Sequence[Finding], trials: Sequence[Trial], on_cpu: bool) -> Tested:
    """As in a validation, a node has one error at most."""
    outcome, reason = outcome_of(findings)
    first_error = next((finding for finding in findings if finding.severity == "error"), None)
    node = alone.seat.node
    result: JobTest = {
        "outcome": outcome,
        "reason": reason,
        "on_cpu": on_cpu,
        "network": alone.network,
        "cards": list(alone.cards),
        "within": alone.within,
        "pairs": [
            {"partner": each.partner_of(node), "round": each.round, "gb_per_second": each.figure} for each in trials
        ],
        "rails": [],
    }
    kept = {finding.message: finding for finding in findings if finding.severity != "error" or finding is first_error}
    return Tested(result, list(kept.values()))


def outcome_of(findings: Sequence[Finding]) -> tuple[Outcome, str]:
    if error := next((finding for finding in findings if finding.severity == "error"), None):
        return "failed", error.message
    if gap := next((finding for finding in findings if finding.id == NOT_MEASURED), None):
        return "not-measured", gap.message.partition(": ")[2]
    return "passed", ""
