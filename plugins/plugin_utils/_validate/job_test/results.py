"""What the job test found on one node. It is part of the JSON report, and so a public format."""

from __future__ import annotations

from typing import TypedDict

from ..burn_in.results import Outcome


class Figure(TypedDict):
    value: float
    peers: float | None  # what the fastest quarter of its kind reach in this run; None if it has no peer
    floor: float | None  # the least that passes; None if nothing is known to judge it by
    is_wrong: bool
    passed: bool


class CardFigure(TypedDict):
    name: str  # such as GPU 0, as its pod numbers it
    model: str
    tflops: Figure


class PairFigure(TypedDict):
    partner: str  # a Node
    round: int
    gb_per_second: Figure | None  # None if the all-reduce did not end


class RailFigure(TypedDict):
    port: str
    partner: str | None  # a host; None where the port sent to itself
    gbit_per_second: float | None  # None if perftest failed
    floor: float | None
    passed: bool


class JobTest(TypedDict):
    outcome: Outcome
    reason: str  # empty if it passed
    on_cpu: bool  # no GPU computed
    network: str | None  # as NCCL names it, such as IB or Socket
    cards: list[CardFigure]
    within: Figure | None  # the bus bandwidth among the node's own cards, in GB/s
    pairs: list[PairFigure]
    rails: list[RailFigure]
