"""Where the page draws each card of a burn-in: on one strip with the cards that were judged by the same figures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .._validate.burn_in.results import CardResult, CopyName, Measurement
from .burn_in_table import COPIES
from .report_types import NodeEntry

HEADROOM = 1.05
POSITIONS = 200  # cards that pass at one position share a dot, as a fleet may have thousands


class Reading(NamedTuple):
    host: str
    card: CardResult
    measurement: Measurement


class Dot(NamedTuple):
    percent: float
    first: Reading
    cards: int


class Standard(NamedTuple):
    server: str
    median: float  # 0 if there is none
    floor: float  # likewise


class Strip(NamedTuple):
    standard: Standard
    cards: int
    passed: list[Dot]
    slow: list[Dot]


class Plot(NamedTuple):
    """Of one model and kind of copy. Its strips share a scale."""

    copy: str
    top: float  # GB/s at the right end; the left end is 0
    strips: list[Strip]


def plots_by_model(nodes: Sequence[NodeEntry]) -> dict[str, list[Plot]]:
    readings: dict[str, dict[CopyName, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        for card in node["burn_in"]["cards"] if node["burn_in"] else ():
            for measurement in card["measurements"]:
                readings[card["model"]][measurement["name"]].append(Reading(node["host"], card, measurement))
    return {
        model: [_plot(words, by_copy[copy]) for copy, words in COPIES.items() if copy in by_copy]
        for model, by_copy in sorted(readings.items())
    }


def _plot(copy: str, readings: list[Reading]) -> Plot:
    alike = defaultdict(list)
    for reading in readings:
        found = reading.measurement
        alike[Standard(found["server"] or "", found["median"] or 0, found["floor"] or 0)].append(reading)
    speeds = (reading.measurement["gb_per_second"] for reading in readings)
    top = HEADROOM * max(*speeds, *(standard.floor for standard in alike)) or 1
    return Plot(copy, top, [_strip(standard, alike[standard], top) for standard in sorted(alike)])


def _strip(standard: Standard, readings: list[Reading], top: float) -> Strip:
    passed, slow = defaultdict(list), []
    for reading in readings:
        percent = round(reading.measurement["gb_per_second"] / top * POSITIONS) * 100 / POSITIONS
        if reading.measurement["passed"]:
            passed[percent].append(reading)
        else:
            slow.append(Dot(percent, reading, 1))
    dots = [Dot(percent, alike[0], len(alike)) for percent, alike in passed.items()]
    return Strip(standard, len(readings), dots, slow)
