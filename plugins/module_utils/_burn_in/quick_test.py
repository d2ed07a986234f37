"""The quick test of a node's cards. Each step runs in a child process, since a sick card can hang or crash it."""

from __future__ import annotations

import json
import os
import re
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, zip_longest

from .card_tests import check_memory, copy_to_peers, time_copies
from .cuda import DEVICE_UNAVAILABLE, OUT_OF_MEMORY, Cuda, CudaError
from .placement import Placement
from .readings import Device, DeviceReading, Figures, Stop

Step = Callable[[Cuda], Iterator[Figures]]

CARD_LINE = re.compile(r"GPU (\d+): (.*) \(UUID: (GPU-[\w-]+)\)")
INSTANCE_LINE = re.compile(r"\s+MIG (\S+) +Device +(\d+): \(UUID: (MIG-[\w/-]+)\)")
POLL_SECONDS = 0.05


def parse_devices(listing: str) -> list[Device]:
    """From `nvidia-smi -L`. A card that has MIG instances is tested through them."""
    devices: list[Device] = []
    for line in listing.splitlines():
        if card := CARD_LINE.match(line):
            devices.append(
                {"index": int(card[1]), "uuid": card[3], "model": card[2], "profile": None, "instance": None}
            )
        elif devices and (instance := INSTANCE_LINE.match(line)):
            parent = devices[-1] if devices[-1]["profile"] else devices.pop()
            devices.append({**parent, "uuid": instance[3], "profile": instance[1], "instance": int(instance[2])})
    return devices


def run_quick_test(
    devices: Sequence[Device], driver_root: str, share: float, seconds: float, placements: Mapping[int, Placement]
) -> list[DeviceReading]:
    """`share` of each device's free memory is tested. A child that says nothing for `seconds` has hung."""
    readings: list[DeviceReading] = [{**device, "figures": {}, "stop": None} for device in devices]

    def start(step: Step, *seen: DeviceReading) -> _Child:
        return _Child(step, seen, driver_root, seconds, placements.get(seen[0]["index"], Placement()).cpus)

    # Memory is tested on all cards at once, which takes longest. Copies are timed alone, as cards share their buses.
    by_card = [list(group) for _index, group in groupby(readings, key=lambda reading: reading["index"])]
    for one_of_each in zip_longest(*by_card):
        children = [start(partial(check_memory, share=share), reading) for reading in one_of_each if reading]
        for child in children:
            child.finish()
    for reading in readings:
        if not reading["stop"]:
            start(time_copies, reading).finish()
            cpus, link = placements.get(reading["index"], Placement())
            reading["figures"]["is_near"] = bool(cpus)
            if link:
                reading["figures"]["link"] = link
    for reading in readings:
        peers = [other for other in readings if other is not reading and _is_sound_card(other)]
        if peers and _is_sound_card(reading):
            start(partial(copy_to_peers, peer_indexes=[peer["index"] for peer in peers]), reading, *peers).finish()
    return readings


def _is_sound_card(reading: DeviceReading) -> bool:
    """A card with bad memory would cast doubt on every card that copies to it."""
    return not reading["profile"] and not reading["stop"] and not reading["figures"].get("wrong_words")


class _Child:
    """It writes a line of JSON for each sign of life. What it found goes into the first of the readings."""

    def __init__(
        self, step: Step, seen: Sequence[DeviceReading], driver_root: str, seconds: float, cpus: frozenset[int]
    ) -> None:
        self._reading, self._seconds = seen[0], seconds
        # A call that is stuck in the kernel outlives SIGKILL, so nothing may wait on the child or on a pipe of its.
        self._lines = tempfile.TemporaryFile()  # noqa: SIM115
        self._pid = os.fork()
        if self._pid == 0:
            try:
                _set_up_child([reading["uuid"] for reading in seen])
                if cpus:  # before CUDA starts, so that the host's memory is on the card's own socket
                    os.sched_setaffinity(0, cpus)
                for message in _messages(step, driver_root):
                    os.write(self._lines.fileno(), json.dumps(message).encode() + b"\n")
            finally:
                os._exit(0)

    def finish(self) -> None:
        stop = self._wait()
        with self._lines as lines:
            lines.seek(0)
            messages = [json.loads(line) for line in lines if line.endswith(b"\n")]
        for message in messages:
            self._reading["figures"].update(message.get("figures", {}))
        last = messages[-1] if messages else {}
        silent: Stop = {"kind": "crashed", "message": "the test ended without a result"}
        self._reading["stop"] = stop or last.get("stop", silent)

    def _wait(self) -> Stop | None:
        size, deadline = 0, time.monotonic() + self._seconds
        while True:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if pid and os.WIFSIGNALED(status):
                return {"kind": "crashed", "message": f"the test died of signal {os.WTERMSIG(status)}"}
            if pid:
                return None
            if (grown := os.fstat(self._lines.fileno()).st_size) > size:
                size, deadline = grown, time.monotonic() + self._seconds
            elif time.monotonic() > deadline:
                os.kill(self._pid, signal.SIGKILL)
                return {"kind": "hung", "message": f"the test made no progress in {self._seconds:g} s"}
            time.sleep(POLL_SECONDS)


def _set_up_child(uuids: Sequence[str]) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):  # Ansible waits for the module's output to close
        os.dup2(nowhere, stream)
    for name in [name for name in os.environ if name.startswith("CUDA_")]:
        del os.environ[name]
    # A pipe folder that does not exist keeps the child away from MPS.
    os.environ.update(CUDA_VISIBLE_DEVICES=",".join(uuids), CUDA_MPS_PIPE_DIRECTORY="/nonexistent")


def _messages(step: Step, driver_root: str) -> Iterator[object]:
    """The last one always has `stop`."""
    stop: Stop | None = None
    try:
        cuda = Cuda(driver_root)
    except (OSError, AttributeError, CudaError) as error:
        yield {"stop": {"kind": "unavailable", "message": str(error)}}
        return
    try:
        yield {}
        for figures in step(cuda):
            yield {"figures": figures} if figures else {}
    except CudaError as error:
        stop = {
            "kind": "in-use" if error.code in (OUT_OF_MEMORY, DEVICE_UNAVAILABLE) else "error",
            "message": str(error),
        }
    except (AttributeError, ArithmeticError, MemoryError) as error:  # a library without a call, or a clock that stands
        stop = {"kind": "unavailable", "message": str(error) or type(error).__name__}
    yield {"stop": stop}
