"""What NVIDIA's module wrote to this boot's kernel log. Only codes and bus ids are kept, never a line."""

from __future__ import annotations

import re
import shutil
from collections import Counter

from .._base.record import KernelLog
from .._smi.command import run_within

# The journal first: on a busy node the kernel's own buffer soon drops old lines.
READERS = (("journalctl", "--dmesg", "--boot", "--quiet", "--output=cat", "--grep=NVRM"), ("dmesg",))
SLOT = r"([0-9a-fA-F]{4}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})"
# Under MIG, the instance follows the address.
XID = re.compile(rf"NVRM: Xid \((?:PCI:)?{SLOT}[^)\n]{{0,99}}\): (\d{{1,4}})\b")
START_FAILURE = re.compile(rf"NVRM: GPU {SLOT}\.\d: RmInitAdapter failed")
MODULE_LOADED = "NVRM: loading NVIDIA"


def read_kernel_log(seconds: float) -> KernelLog | None:
    """None where the log is closed to this user."""
    for command in READERS:
        answer = run_within(seconds, command) if shutil.which(command[0]) else None
        if answer and not answer.status and (answer.text or command == READERS[-1]):
            return parse_kernel_log(answer.text)
    return None


def parse_kernel_log(text: str) -> KernelLog:
    # Loading the module starts every card afresh, so what came before is over.
    current = text.rpartition(MODULE_LOADED)[2]
    xids = Counter((_bus_id(slot), int(code)) for slot, code in XID.findall(current))
    return {
        "xids": [{"bus_id": bus_id, "code": code, "count": count} for (bus_id, code), count in xids.items()],
        "start_failures": sorted(set(map(_bus_id, START_FAILURE.findall(current)))),
        # Written while the module loads, so before the line that says so.
        "open_modules_refused": "is not supported by open" in text,
    }


def _bus_id(slot: str) -> str:
    return f"{slot.lower()}.0"
