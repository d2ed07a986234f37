"""The page's words for states, units and figures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .._validate.burn_in.results import Measurement
from .job_test_table import computed_on
from .report_types import NodeEntry, Offer, UnitKind, WhyUseUnknown

SHARES: tuple[UnitKind, ...] = ("time-slice", "mps-share")
TALLIED = ("failed", "out-of-service", "not-measured", "partly-checked", "passed")
WHY_USE_UNKNOWN: dict[WhyUseUnknown, str] = {
    "no-node": "no Node was read for the host",
    "no-pod-list": "the run could not list the pods of all namespaces",
    "no-dra-list": "the run could not list DRA's ResourceSlices or ResourceClaims",
    "divided-on-demand": "the DRA driver divides the cards on demand",
    "other-resource": "requests for the plugin's own resource are not counted",
}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def gib(mib: int) -> str:
    return f"{mib / 1024:.1f}".removesuffix(".0") + " GiB"


def tally(nodes: Sequence[NodeEntry]) -> list[tuple[str, str]]:
    """States with their words. Each node is counted once, so that the numbers add up to the fleet."""
    counts = Counter(node["state"] if node["state"] in TALLIED else "passed" for node in nodes)
    return [(state, f"{counts[state]} {state.replace('-', ' ')}") for state in TALLIED if counts[state]]


def card_line(node: NodeEntry) -> str:
    """A job test learns the cards even of a host that was not read."""
    test = node["job_test"]
    return node["cards"] or (computed_on(test) if test and test["cards"] else "No card is known")


def verdict_words(node: NodeEntry) -> str:
    words = {"warning": "passed with a warning", "partly-checked": "partly checked"}
    return words.get(node["state"], node["verdict"])


def unit_words(offer: Offer) -> str:
    if offer["unit"] == "unknown":
        return "Whole cards or shares: not checked"
    if offer["unit"] not in SHARES:
        return "MIG instances" if offer["profile"] else "Whole cards"
    is_mps, device = offer["unit"] == "mps-share", "instance" if offer["profile"] else "card"
    words = f"{offer['shares']} {'MPS shares' if is_mps else 'time-slices'} per {device}"
    if size := offer["memory_per_share_mib"]:
        words += f", {gib(size)} each" if is_mps else f", {gib(size)} each (not enforced)"
    return words


def speed_words(measurement: Measurement) -> str:
    speed, median = measurement["gb_per_second"], measurement["median"]
    return f"{speed:.1f} GB/s" + (f", {speed / median:.0%} of the median" if median else "")
