"""Containers that NVIDIA's runtime started. They need its program in order to be entered, restarted or stopped."""

from __future__ import annotations

import time
from pathlib import Path

from .._base.system_facts import read_text

PROGRAM = "nvidia-container-runtime"


def outlast(seconds: float) -> bool:
    """Whether some still run after that time."""
    deadline = time.monotonic() + seconds
    while (found := any(map(_watches_one, Path("/proc").glob("[0-9]*")))) and time.monotonic() < deadline:
        time.sleep(0.5)
    return found


def _watches_one(process: Path) -> bool:
    name = read_text(process / "comm")
    if name == "containerd-shim":  # it runs in its container's bundle
        return PROGRAM in read_text(process / "cwd/runtime")
    return name == "conmon" and PROGRAM in read_text(process / "cmdline")
