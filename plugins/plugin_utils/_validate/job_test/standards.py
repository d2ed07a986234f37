"""What a figure is held against: a floor from its hardware, and the faster ones of its kind."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from ..checks.health import ON_BOARD
from .results import Figure
from .script import Product, Reading

# Dense FP16 TFLOPS and multiprocessors, from NVIDIA's data sheets. A MIG instance has its share of both.
RATED = {
    r"\bV100": (112, 80),
    r"\bT4\b": (65, 40),
    r"\bA[18]00\b": (312, 108),
    r"\bA30\b": (165, 56),
    r"\bA10\b": (125, 72),
    r"\bA40\b": (150, 84),
    r"\bL4\b": (121, 58),
    r"\bL40S?\b": (181, 142),
    r"\b(H[128]00|GH200)\b": (756, 114),
    r"\bG?B[23]00\b": (2250, 148),
}
VGPU = re.compile(r"GRID|-\d+[ABCQ]$")  # its rate depends on the other machines on its card
# Our own choices. A card at its power limit sustains far less than its rating.
SHARE_OF_RATED, SHARE_OF_LINKS = 0.25, 0.5
SHARE_OF_PEERS, SHARE_OF_PAIRS = 0.8, 0.7
SHARE_ON_CPU = 0.1  # a pod shares its processors with all else
CARDS_ON_A_BOARD = 4


class Standards:
    def __init__(self, figures: Iterable[tuple[Hashable, float]], share: float) -> None:
        values = defaultdict(list)
        for kind, value in figures:
            values[kind].append(value)
        # Not the median, so that a few sound ones set the standard among many that are slow.
        self._peers = {kind: sorted(of_kind)[len(of_kind) * 3 // 4] for kind, of_kind in values.items() if of_kind[1:]}
        self._share = share

    def judge(self, kind: Hashable, value: float, is_wrong: bool, floor: float | None) -> Figure:
        peers = self._peers.get(kind)
        least = float(f"{max(floor or 0, self._share * (peers or 0)):.4g}") or None
        passed = not is_wrong and value >= (least or 0)
        return {"value": value, "peers": peers, "floor": least, "is_wrong": is_wrong, "passed": passed}


def card_kind(product: Product, node: str) -> Hashable:
    return product["model"], product["multiprocessors"], node if VGPU.search(product["model"]) else None


def card_floor(product: Product) -> float | None:
    for name, (tflops, multiprocessors) in RATED.items():
        if re.search(name, product["model"]) and not VGPU.search(product["model"]):
            return SHARE_OF_RATED * tflops * product["multiprocessors"] / multiprocessors
    return None


def is_board(reading: Reading) -> bool:
    """Only there do NVLinks join all cards, and is every network card beside a GPU."""
    products = reading["products"]
    return len(products) >= CARDS_ON_A_BOARD and all(ON_BOARD.search(product["model"]) for product in products)


def within_floor(reading: Reading) -> float | None:
    return SHARE_OF_LINKS * reading["nvlink_gb_per_second"] or None if is_board(reading) else None


def between_floor(alone: Iterable[Reading], cards: int) -> float | None:
    """From the nodes' readings of the first round. A ring uses one port for each card, and is as fast as they all."""
    limits = []
    for reading in alone:
        ports = [port for port in reading["ports"] if port["is_infiniband"]] or reading["ports"]
        if not (is_board(reading) and reading["sum"] and reading["has_rdma_devices"] and len(ports) >= cards / 2):
            return None
        limits += [sum(port["gbit_per_second"] for port in ports[:cards]) / 8, reading["sum"]["gb_per_second"]]
    return SHARE_OF_LINKS * min(limits)
