"""What NVIDIA's module wrote to the kernel's log. The node record has only numbers and bus ids, never a line."""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

from .._base.errors import GpuError
from .._base.files import read_record, replace_file
from .._base.record import KernelLog, Xid
from .._smi.command import run_within

OF_THE_DRIVER = "NVRM|SXid"
GREP = f"--grep={OF_THE_DRIVER}"
# The journal first: on a busy node the kernel's own buffer soon drops old lines.
READERS = (("journalctl", "--dmesg", "--boot", "--quiet", "--output=cat", GREP), ("dmesg",))
ALL_BOOTS = ("journalctl", "_TRANSPORT=kernel", "--quiet", "--output=short-iso", "--no-hostname", GREP)
SLOT = r"([0-9a-fA-F]{4}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})"
# Under MIG, the instance follows the address.
XID = re.compile(rf"NVRM: Xid \((?:PCI:)?{SLOT}[^)\n]{{0,99}}\): (\d{{1,4}})\b(.{{0,200}})")
SXID = re.compile(rf"SXid \(PCI:{SLOT}\.\d\): (\d{{1,5}}), ((?:Fatal|Non-fatal|Severity 1)\b.{{0,200}})")
# How Xids 144 to 150 and SXids word it. A process's name is in the line too, so a bare word will not do.
FATAL = re.compile(r" Fatal +XC\d|^Fatal|^Severity 1")
LINK = re.compile(r"(?: i\d+ +Link|atal, Link|detected on link) (\d{1,3})\b")
START_FAILURE = re.compile(rf"NVRM: GPU {SLOT}\.\d: RmInitAdapter failed")
MODULE_LOADED = "NVRM: loading NVIDIA"
RESETS, FORMAT = "/run/gpufleet/resets.json", 1  # a boot empties both this and the log


class Resets(TypedDict):
    loads: int  # how often the module had been loaded
    xids: list[Xid]  # those that each card had when it was reset


class Event(NamedTuple):
    bus_id: str
    code: int
    detail: str  # the rest of its line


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
    log = parse_kernel_log(text.this_boot, text.cleared)
    current = Counter({(xid["bus_id"], xid["code"]): xid["count"] for xid in log["xids"]})
    ever = _counts(_events(XID, text.this_boot)) | _counts(_events(XID, text.all_boots))
    earlier = [Xid(bus_id=bus_id, code=code, count=count) for (bus_id, code), count in (ever - current).items()]
    return {**log, "earlier_xids": earlier}


def note_reset(bus_id: str, seconds: float) -> None:
    """The kernel does not log a reset, so the card's old Xids would go on counting."""
    text = _read_text(seconds) or ""
    xids = [xid for xid in _cleared(text) if xid["bus_id"] != bus_id]
    xids += [xid for xid in parse_kernel_log(text)["xids"] if xid["bus_id"] == bus_id]
    replace_file(RESETS, json.dumps({"format": FORMAT, "loads": text.count(MODULE_LOADED), "xids": xids}))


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


def parse_kernel_log(text: str, cleared: Sequence[Xid] = ()) -> KernelLog:
    """Xids come in the order in which each was first logged."""
    # Loading the module starts every card afresh, so what came before is over.
    current = text.rpartition(MODULE_LOADED)[2]
    return {
        "xids": _listed(_after_resets(list(_events(XID, current)), cleared)),
        "switch_errors": _listed(_events(SXID, current)),
        "start_failures": sorted(set(map(_bus_id, START_FAILURE.findall(current)))),
        # Written while the module loads, so before the line that says so.
        "open_modules_refused": "is not supported by open" in text,
    }


def _events(pattern: re.Pattern[str], text: str) -> Iterator[Event]:
    return (Event(_bus_id(match[1]), int(match[2]), match[3]) for match in pattern.finditer(text))


def _counts(events: Iterable[Event]) -> Counter[tuple[str, int]]:
    return Counter((event.bus_id, event.code) for event in events)


def _after_resets(events: Sequence[Event], cleared: Sequence[Xid]) -> Iterator[Event]:
    """Fewer than were cleared means that the log has lost its old lines, and then all that it has count."""
    logged, before = _counts(events), {(xid["bus_id"], xid["code"]): xid["count"] for xid in cleared}
    to_skip = {key: count for key, count in before.items() if count <= logged[key]}
    for event in events:
        if to_skip.get(key := (event.bus_id, event.code)):
            to_skip[key] -= 1
        else:
            yield event


def _listed(events: Iterable[Event]) -> list[Xid]:
    details_of: dict[tuple[str, int], list[str]] = {}
    for event in events:
        details_of.setdefault((event.bus_id, event.code), []).append(event.detail)
    xids = []
    for (bus_id, code), details in details_of.items():
        xid = Xid(bus_id=bus_id, code=code, count=len(details))
        if fatal := list(filter(FATAL.search, details)):
            xid["is_fatal"] = True
        if links := {int(link) for detail in fatal or details for link in LINK.findall(detail)}:
            xid["links"] = sorted(links)
        xids.append(xid)
    return xids


def _bus_id(slot: str) -> str:
    return f"{slot.lower()}.0"
