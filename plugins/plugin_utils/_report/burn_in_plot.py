"""Where the page draws each card of a burn-in beside its peers: one line for each model and kind of copy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .._validate.burn_in.results import CopyName, Measurement
from .burn_in_table import COPIES
from .report_types import NodeEntry

HEADROOM = 1.05
POSITIONS = 200  # cards that pass at one position share a dot, as a fleet may have thousands


class Reading(NamedTuple):
    host: str
    card: str
    measurement: Measurement


class Dot(NamedTuple):
    percent: float
    first: Reading
    cards: int


class Strip(NamedTuple):
    copy: str
    cards: int
    top: float  # GB/s at the right end; the left end is 0
    median: float | None
    floor: float | None
    passed: list[Dot]
    slow: list[Dot]


def strips_by_model(nodes: Sequence[NodeEntry]) -> dict[str, list[Strip]]:
    readings: dict[str, dict[CopyName, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        for card in node["burn_in"]["cards"] if node["burn_in"] else ():
            for measurement in card["measurements"]:
                readings[card["model"]][measurement["name"]].append(Reading(node["host"], card["name"], measurement))
    return {
        model: [_strip(words, by_copy[copy]) for copy, words in COPIES.items() if copy in by_copy]
        for model, by_copy in sorted(readings.items())
    }


def _strip(copy: str, readings: list[Reading]) -> Strip:
    measurements = [reading.measurement for reading in readings]
    # Cards of one model may be judged in several groups, such as with and without NVLink. Then no one line is true.
    medians, floors = {found["median"] for found in measurements}, {found["floor"] for found in measurements}
    median = medians.pop() if len(medians) == 1 else None
    floor = floors.pop() if len(floors) == 1 else None
    top = HEADROOM * max(median or 0, floor or 0, *(found["gb_per_second"] for found in measurements)) or 1
    passed, slow = defaultdict(list), []
    for reading in readings:
        percent = round(reading.measurement["gb_per_second"] / top * POSITIONS) * 100 / POSITIONS
        if reading.measurement["passed"]:
            passed[percent].append(reading)
        else:
            slow.append(Dot(percent, reading, 1))
    dots = [Dot(percent, alike[0], len(alike)) for percent, alike in passed.items()]
    return Strip(copy, len(readings), top, median, floor, dots, slow)
