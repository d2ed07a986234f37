"""What a burn-in found on one host. It is part of the JSON report, and so a public format."""

from __future__ import annotations

from typing import Literal, TypedDict

Outcome = Literal["passed", "failed", "not-measured"]
CopyName = Literal["on-card", "to-card", "from-card", "to-peer"]


class Measurement(TypedDict):
    name: CopyName
    gb_per_second: float  # on the card, the bytes read and the bytes written are added up
    server: str | None  # the model of server and the slot that its kind share; None for a copy within the card
    median: float | None  # of its kind in this run; None if it has no peer
    floor: float | None  # the least that passes; None if nothing is known to judge it by
    passed: bool


class CardResult(TypedDict):
    """Of a whole card, or of one MIG instance."""

    name: str  # such as GPU 0, or GPU 0 MIG 2
    index: int
    uuid: str
    model: str  # its kind, with the profile of a MIG instance
    outcome: Outcome
    reason: str  # empty if it passed
    tested_mib: int
    measurements: list[Measurement]


class BurnIn(TypedDict):
    outcome: Outcome
    reason: str  # empty if it passed
    dcgm: Outcome | None  # None if dcgmi was not run
    cards: list[CardResult]
