"""A card's copies, held against its rated bandwidth and against the other cards of its kind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median_high

from ....module_utils._base.record import Gpu, NodeRecord
from ....module_utils._burn_in.readings import DeviceReading
from ..checks.health import is_on_board
from .results import CopyName, Measurement

# DCGM's own floors are 50 to 70% of a card's rated bandwidth (nvvs/diag-skus.yaml.in).
# Azure's for an H100 are 76% of its PCIe link and 70% of its NVLinks, so a link at half speed falls below this.
SHARE_OF_RATED = 0.5
# Our own choice. Copies that leave the card also vary with the server's memory and switches.
SHARE_OF_MEDIAN: dict[CopyName, float] = {"on-card": 0.75, "to-card": 0.6, "from-card": 0.6, "to-peer": 0.6}
WORDS: dict[CopyName, str] = {
    "on-card": "within its own memory",
    "to-card": "from the host",
    "from-card": "to the host",
    "to-peer": "to its quickest peer",
}


def gpu_of(facts: NodeRecord, reading: DeviceReading) -> Gpu:
    return next((gpu for gpu in facts["gpus"] if gpu.get("index") == reading["index"]), Gpu())


class Peers:
    """Every figure of the run, by what it may be compared with."""

    def __init__(self, readings: Iterable[tuple[NodeRecord, DeviceReading]]) -> None:
        self._rates: dict[object, list[float]] = defaultdict(list)
        for facts, reading in readings:
            for name, rate in _rates(reading):
                self._rates[_kind(name, facts, reading)].append(rate)

    def measurements(self, facts: NodeRecord, reading: DeviceReading) -> Iterator[Measurement]:
        gpu = gpu_of(facts, reading)
        for name, rate in _rates(reading):
            rates = self._rates[_kind(name, facts, reading)]
            median = median_high(rates) if len(rates) > 1 else None  # of two cards, the quicker sets the standard
            floors = []
            # Off a board, only some cards may be bridged. A vGPU's rate depends on the other machines on its card.
            is_comparable = name != "to-peer" or is_on_board(gpu)
            if median and is_comparable and gpu.get("virtualization") != "VGPU":
                floors.append(SHARE_OF_MEDIAN[name] * median)
            if rated := rating(name, facts, reading):
                floors.append(SHARE_OF_RATED * rated)
            floor = round(max(floors), 1) if floors else None
            yield {
                "name": name,
                "gb_per_second": rate,
                "server": _server(name, facts, gpu),
                "median": median,
                "floor": floor,
                "passed": rate >= (floor or 0),
            }


def rating(name: CopyName, facts: NodeRecord, reading: DeviceReading) -> float | None:
    """What the hardware should give this copy, where that is known."""
    gpu, figures = gpu_of(facts, reading), reading["figures"]
    if name == "on-card":
        return figures.get("rated") if _has_all_its_memory(gpu, reading) else None
    if reading["profile"] or gpu.get("virtualization") == "VGPU":
        return None
    if name != "to-peer":
        return figures.get("link") if figures.get("is_near") else None
    links = gpu.get("nvlinks")
    if not links or not is_on_board(gpu):
        return None
    # Through a switch all links reach any peer. Without one, the quickest peer has at least an even share.
    peers = 1 if facts["fabric"]["kind"] else max(1, len(facts["gpus"]) - 1)
    return round(sum(link["gb_per_second"] for link in links["up"]) / peers, 1)


def _rates(reading: DeviceReading) -> Iterator[tuple[CopyName, float]]:
    figures = reading["figures"]
    rates: dict[CopyName, float | None] = {
        "on-card": figures.get("on_card"),
        "to-card": figures.get("to_card"),
        "from-card": figures.get("from_card"),
        "to-peer": figures.get("to_peer"),
    }
    return ((name, rate) for name, rate in rates.items() if rate is not None)


def _kind(name: CopyName, facts: NodeRecord, reading: DeviceReading) -> object:
    gpu = gpu_of(facts, reading)
    return name, reading["model"], reading["profile"], gpu.get("memory_mib"), _server(name, facts, gpu)


def _server(name: CopyName, facts: NodeRecord, gpu: Gpu) -> str | None:
    """A copy that leaves the card also depends on the server, and on the slot that the card sits in."""
    if name == "on-card":
        return None
    slot = next((card["slot_width"] for card in facts["pci"] if card["bus_id"] == gpu.get("bus_id")), None)
    return f"{facts['machine']}, x{slot} slot" if slot else facts["machine"]


def _has_all_its_memory(gpu: Gpu, reading: DeviceReading) -> bool:
    return not reading["profile"] and gpu.get("virtualization") != "VGPU" and gpu.get("memory_mib") is not None
