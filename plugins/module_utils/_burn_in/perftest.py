"""Measuring RDMA ports with perftest's ib_write_bw. Both ends must give it the same options."""

from __future__ import annotations

import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from .._base.errors import GpuError
from .._base.system_facts import read_text
from .._facts.rdma import ADAPTERS
from .._runtime.programs import find_program

FIRST_TCP_PORT = 18600
SECONDS, SECONDS_TO_CONNECT = 4, 20
IPV4_MAPPED = "0000:0000:0000:0000:0000:ffff:"
# Bytes, iterations, peak and average. Its JSON is not valid before release 24.01.
RESULT = re.compile(r"(?m)^ *\d+\s+\d+\s+[\d.]+\s+([\d.]+)\s+[\d.]+\s*$")


class RailReading(TypedDict):
    port: str
    gbit_per_second: float | None
    error: str


def serve(ports: Sequence[str], seconds: int) -> None:
    """Each server ends after one test, or after so many seconds."""
    for number, port in enumerate(ports):
        command = ["timeout", str(seconds), *_command(port, number)]
        silent = subprocess.DEVNULL
        subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, start_new_session=True)


def measure(ports: Sequence[str], address: str) -> list[RailReading]:
    """One after the other, so that they do not compete for memory."""
    return [_measure(port, [*_command(port, number), address]) for number, port in enumerate(ports)]


def reading_of(port: str, output: str) -> RailReading:
    if result := RESULT.search(output):
        return {"port": port, "gbit_per_second": float(result[1]), "error": ""}
    return {"port": port, "gbit_per_second": None, "error": " ".join(output.split())[-200:]}


def gid_index(port: Path) -> str | None:
    """For RoCE: its address of version 2, best one of IPv4."""
    if read_text(port / "link_layer") != "Ethernet":
        return None
    routable = [path.name for path in port.glob("gid_attrs/types/*") if read_text(path) == "RoCE v2"]
    return min(
        routable,
        key=lambda index: (not read_text(port / "gids" / index).startswith(IPV4_MAPPED), int(index)),
        default=None,
    )


def _command(port: str, number: int) -> list[str]:
    adapter, __, index = port.partition("/")
    if not (program := find_program("ib_write_bw")):
        raise GpuError("perftest is not installed. gpu_rdma installs it.")
    if not re.fullmatch(r"\w[\w.-]*/\d+", port) or not (folder := ADAPTERS / adapter / "ports" / index).is_dir():
        raise GpuError(f"The host has no port {port!r:.60}. Name one like mlx5_0/1.")
    options = [f"--ib-dev={adapter}", f"--ib-port={index}", f"--port={FIRST_TCP_PORT + number}"]
    if gid := gid_index(folder):
        options.append(f"--gid-index={gid}")
    return [program, *options, "--qp=2", f"--duration={SECONDS}", "--CPU-freq", "--report_gbits"]


def _measure(port: str, command: Sequence[str]) -> RailReading:
    """The server may still be starting."""
    deadline = time.monotonic() + SECONDS_TO_CONNECT
    while True:
        try:
            done = subprocess.run(command, capture_output=True, errors="replace", timeout=60, check=False)
        except subprocess.TimeoutExpired:
            return reading_of(port, "it did not end in 60 s")
        output = done.stdout + done.stderr
        if "Couldn't connect" not in output or time.monotonic() > deadline:
            return reading_of(port, output)
        time.sleep(0.5)
