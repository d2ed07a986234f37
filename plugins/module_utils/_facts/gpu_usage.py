"""Who holds memory on each GPU, and whether they use it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._base.holders import name_of_process, pod_uid_of
from .._base.record import Gpu, Process
from .._smi.command import Smi
from .._smi.query import query_numbers

SAMPLES, SECONDS_BETWEEN_SAMPLES = 5, 0.5
MPS_SERVER = "nvidia-cuda-mps"  # holds memory while it waits for clients; the kernel cuts its name here


def add_usage(gpus: list[Gpu], smi: Smi, proc: Path = Path("/proc")) -> None:
    for gpu in gpus:
        gpu["processes"] = list(_identified(gpu["processes"], proc))
    # The report was the first sample. A GPU in MIG mode tells no utilisation.
    idle = {gpu["bus_id"] for gpu in gpus if gpu["processes"] and gpu["utilization"] == 0}
    for __ in range(SAMPLES - 1):
        if idle:
            time.sleep(SECONDS_BETWEEN_SAMPLES)
            idle &= {bus_id for bus_id, percent in query_numbers(smi, "utilization.gpu").items() if percent == "0"}
    for gpu in gpus:
        gpu["idle_samples"] = SAMPLES if gpu["bus_id"] in idle else 0


def _identified(processes: list[Process], proc: Path) -> Iterator[Process]:
    for process in processes:
        folder = proc / str(process["pid"])
        with suppress(OSError):  # it has ended
            if (name := name_of_process(folder)) != MPS_SERVER:
                yield {**process, "name": name, "pod_uid": pod_uid_of(folder)}
