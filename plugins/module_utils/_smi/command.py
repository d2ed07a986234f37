"""Calling nvidia-smi, and whatever else a sick GPU can hang, always under a time limit."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._base.errors import GpuError

# The GPU Operator runs the driver in a container, and mounts that container's root here.
DRIVER_CONTAINER = "/run/nvidia/driver"


class SmiTimeout(GpuError):
    pass


class Answer(NamedTuple):
    status: int
    text: str


def run_within(seconds: float, command: Sequence[str], environment: Mapping[str, str] | None = None) -> Answer | None:
    """None if the time runs out."""
    environment = os.environ if environment is None else environment
    # A call stuck in the kernel outlives SIGKILL, so nothing may wait on it or on a pipe that it holds.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env={**environment, "LC_ALL": "C"}
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            return None
        output.seek(0)
        return Answer(status, output.read().strip())


def driver_root() -> str | None:
    """The root file system that has nvidia-smi."""
    if shutil.which("nvidia-smi"):
        return "/"
    return DRIVER_CONTAINER if os.path.lexists(f"{DRIVER_CONTAINER}/usr/bin/nvidia-smi") else None


class Smi:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def ask(self, *arguments: str) -> Answer:
        enter = ["chroot", DRIVER_CONTAINER] if driver_root() == DRIVER_CONTAINER else []
        if answer := run_within(self.seconds, [*enter, "nvidia-smi", *arguments]):
            return answer
        raise SmiTimeout(f"nvidia-smi {' '.join(arguments)} gave no answer in {self.seconds:g} s")
