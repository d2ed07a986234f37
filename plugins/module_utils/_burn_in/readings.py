"""What the tests of a node's cards give back, before any judging. It is plain JSON."""

from __future__ import annotations

from typing import Literal, TypedDict

# "unavailable" says nothing of the card: CUDA could not be given it. "in-use" is the same, for want of room.
StopKind = Literal["hung", "crashed", "error", "unavailable", "in-use"]


class Stop(TypedDict):
    kind: StopKind
    message: str


class Device(TypedDict):
    """A whole card, or one MIG instance."""

    index: int
    uuid: str
    model: str
    profile: str | None
    instance: int | None


class Figures(TypedDict, total=False):
    """Those that were reached before any stop. Rates are in GB/s."""

    tested_mib: int
    wrong_words: int
    first_wrong: str
    rated: float
    on_card: float
    to_card: float
    from_card: float
    is_near: bool  # those two were timed from the CPUs beside the card
    link: float  # the most that its way to them carries
    to_peer: float  # to the quickest of them
    garbled_peers: list[int]


class DeviceReading(Device):
    figures: Figures
    stop: Stop | None


class DcgmRun(TypedDict):
    level: int
    status: int | None  # None if it gave no answer in time
    output: str


class Readings(TypedDict):
    devices: list[DeviceReading]
    dcgm: DcgmRun | None  # None if dcgmi is not installed, or was not asked for
