"""What NVIDIA's module wrote to the kernel's log. The node record has only codes and bus ids, never a line."""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

from .._base.errors import GpuError
from .._base.files import read_record, replace_file
from .._base.record import KernelLog, Xid
from .._smi.command import run_within

# The journal first: on a busy node the kernel's own buffer soon drops old lines.
READERS = (("journalctl", "--dmesg", "--boot", "--quiet", "--output=cat", "--grep=NVRM"), ("dmesg",))
ALL_BOOTS = ("journalctl", "_TRANSPORT=kernel", "--quiet", "--output=short-iso", "--no-hostname", "--grep=NVRM")
SLOT = r"([0-9a-fA-F]{4}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})"
# Under MIG, the instance follows the address.
XID = re.compile(rf"NVRM: Xid \((?:PCI:)?{SLOT}[^)\n]{{0,99}}\): (\d{{1,4}})\b")
START_FAILURE = re.compile(rf"NVRM: GPU {SLOT}\.\d: RmInitAdapter failed")
MODULE_LOADED = "NVRM: loading NVIDIA"
RESETS, FORMAT = "/run/gpufleet/resets.json", 1  # a boot empties both this and the log


class Resets(TypedDict):
    loads: int  # how often the module had been loaded
    xids: list[Xid]  # those that each card had when it was reset


class KernelText(NamedTuple):
    this_boot: str
    all_boots: str
    cleared: list[Xid]  # by a reset


def read_kernel_text(seconds: float, of_all_boots: bool = False) -> KernelText | None:
    """None where the log is closed to this user. A large journal takes a while to search."""
    if (text := _read_text(seconds)) is None:
        return None
    history = run_within(seconds, ALL_BOOTS) if of_all_boots and shutil.which(ALL_BOOTS[0]) else None
    return KernelText(text, history.text if history and not history.status else "", _cleared(text))


def kernel_log_of(text: KernelText) -> KernelLog:
    log = without_cleared(parse_kernel_log(text.this_boot), text.cleared)
    current = Counter({(xid["bus_id"], xid["code"]): xid["count"] for xid in log["xids"]})
    return {**log, "earlier_xids": _listed((_xids_in(text.this_boot) | _xids_in(text.all_boots)) - current)}


def note_reset(bus_id: str, seconds: float) -> None:
    """The kernel does not log a reset, so the card's old Xids would go on counting."""
    text = _read_text(seconds) or ""
    xids = [xid for xid in _cleared(text) if xid["bus_id"] != bus_id]
    xids += [xid for xid in parse_kernel_log(text)["xids"] if xid["bus_id"] == bus_id]
    replace_file(RESETS, json.dumps({"format": FORMAT, "loads": text.count(MODULE_LOADED), "xids": xids}))


def without_cleared(log: KernelLog, cleared: Sequence[Xid]) -> KernelLog:
    """Fewer than were cleared means that the log has lost its old lines, and then all that it has count."""
    before = {(xid["bus_id"], xid["code"]): xid["count"] for xid in cleared}
    xids: list[Xid] = []
    for xid in log["xids"]:
        new = xid["count"] - before.get((xid["bus_id"], xid["code"]), 0)
        if new:
            xids.append({**xid, "count": new if new > 0 else xid["count"]})
    return {**log, "xids": xids}


def _cleared(text: str) -> list[Xid]:
    """The counts start again when the module is loaded, so the note holds only until then."""
    with suppress(GpuError):  # a note that cannot be read clears nothing
        note = read_record(RESETS, FORMAT, Resets)
        if note and note["loads"] == text.count(MODULE_LOADED):
            return list(note["xids"])
    return []


def _read_text(seconds: float) -> str | None:
    for command in READERS:
        answer = run_within(seconds, command) if shutil.which(command[0]) else None
        if answer and not answer.status and (answer.text or command == READERS[-1]):
            return answer.text
    return None


def parse_kernel_log(text: str) -> KernelLog:
    # Loading the module starts every card afresh, so what came before is over.
    current = text.rpartition(MODULE_LOADED)[2]
    return {
        "xids": _listed(_xids_in(current)),
        "start_failures": sorted(set(map(_bus_id, START_FAILURE.findall(current)))),
        # Written while the module loads, so before the line that says so.
        "open_modules_refused": "is not supported by open" in text,
    }


def _xids_in(text: str) -> Counter[tuple[str, int]]:
    return Counter((_bus_id(slot), int(code)) for slot, code in XID.findall(text))


def _listed(xids: Counter[tuple[str, int]]) -> list[Xid]:
    return [{"bus_id": bus_id, "code": code, "count": count} for (bus_id, code), count in xids.items()]


def _bus_id(slot: str) -> str:
    return f"{slot.lower()}.0"
