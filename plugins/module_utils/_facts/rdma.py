"""A node's InfiniBand and RoCE ports, and how their error counters have grown."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from .._base.files import replace_file
from .._base.record import RdmaFacts, RdmaPort
from .._base.system_facts import read_text
from .pci_tree import BUS_ID, PCI_DEVICES, bridges_above, share_a_switch

ADAPTERS = Path("/sys/class/infiniband")
LINK_LAYERS = ("InfiniBand", "Ethernet")
COUNTERS = (
    "link_downed",
    "link_error_recovery",
    "symbol_error",
    "port_rcv_errors",
    "excessive_buffer_overrun_errors",
    "local_link_integrity_errors",
)
RATE = re.compile(r"(\d+(?:\.\d+)?) Gb/sec(?: \((\d+)X)?")
PEER_MEMORY = ("/sys/module/nvidia_peermem", "/sys/kernel/mm/memory_peers/nv_mem")
# Growth needs an earlier reading. /run is emptied at boot, as the counters are.
HISTORY, HISTORY_FORMAT = Path("/run/gpufleet/rdma-counters.json"), 1
WINDOW_SECONDS, SECONDS_BETWEEN_READINGS = 3600, 600


class Reading(TypedDict):
    uptime: float
    counters: dict[str, dict[str, int]]  # by port


def read_counters(adapters: Path = ADAPTERS) -> Reading:
    counters = {_name(port): _counters(port) for port in _ports(adapters)}
    return {"uptime": float(read_text("/proc/uptime").partition(" ")[0] or 0), "counters": counters}


def earliest_that_counts(now: Reading, may_write: bool, history: Path = HISTORY) -> Reading:
    """The newest reading that is an hour old, or else the oldest, so that a second run sees what the first saw."""
    if not now["counters"]:
        return now
    readings: list[Reading] = []
    with suppress(ValueError, KeyError, TypeError):
        stored = json.loads(read_text(history))
        if stored["format"] == HISTORY_FORMAT:
            readings = [reading for reading in stored["readings"] if reading["uptime"] <= now["uptime"]]
    while len(readings) > 1 and readings[1]["uptime"] <= now["uptime"] - WINDOW_SECONDS:
        del readings[0]
    if not readings or readings[-1]["uptime"] <= now["uptime"] - SECONDS_BETWEEN_READINGS:
        readings.append(now)
        if may_write:
            with suppress(OSError):  # without root, growth is seen only within this run
                replace_file(str(history), json.dumps({"format": HISTORY_FORMAT, "readings": readings}))
    return readings[0]


def read_rdma(
    gpus: Iterable[str], before: Reading, is_b200_board: bool, adapters: Path = ADAPTERS, devices: Path = PCI_DEVICES
) -> RdmaFacts:
    now, above_gpus = read_counters(adapters), [bridges_above(devices / bus_id) for bus_id in gpus]
    return {
        "ports": [_port(port, above_gpus, before, now, is_b200_board) for port in _ports(adapters)],
        "has_peer_memory": any(Path(path).exists() for path in PEER_MEMORY),
        "uptime": int(now["uptime"]),
        "growth_seconds": int(now["uptime"] - before["uptime"]),
    }


def _ports(adapters: Path) -> Iterator[Path]:
    """Without virtual functions, of which a card may have a hundred, and which only repeat its port."""
    for adapter in sorted(adapters.glob("*")):
        if not (adapter / "device/physfn").exists():
            yield from (
                port for port in sorted(adapter.glob("ports/*")) if read_text(port / "link_layer") in LINK_LAYERS
            )


def _name(port: Path) -> str:
    return f"{port.parents[1].name}/{port.name}"


def _counters(port: Path) -> dict[str, int]:
    texts = {name: read_text(port / "counters" / name) for name in COUNTERS}
    return {name: int(text) for name, text in texts.items() if text.isdecimal()}


def _port(port: Path, above_gpus: list[list[str]], before: Reading, now: Reading, is_b200_board: bool) -> RdmaPort:
    name, adapter = _name(port), port.parents[1]
    device = adapter / "device"
    bus_id, bridges, rate = device.resolve().name, bridges_above(device), RATE.match(read_text(port / "rate"))
    counters, earlier = now["counters"].get(name, {}), before["counters"].get(name, {})
    return {
        "name": name,
        "bus_id": bus_id if BUS_ID.fullmatch(bus_id) else None,
        "board": read_text(adapter / "board_id"),
        "firmware": read_text(adapter / "fw_ver"),
        "link_layer": read_text(port / "link_layer"),
        "state": read_text(port / "state").rpartition(" ")[2],
        "physical_state": read_text(port / "phys_state").partition(": ")[2],
        "gbit_per_second": float(rate[1]) if rate else None,
        "lanes": int(rate[2]) if rate and rate[2] else None,
        "is_beside_gpu": any(share_a_switch(bridges, gpu_bridges) for gpu_bridges in above_gpus),
        "manages_nvswitch": is_b200_board and "SW_MNG" in read_text(device / "vpd"),
        "counters": counters,
        "growth": {key: count - earlier[key] for key, count in counters.items() if count > earlier.get(key, count)},
    }
