"""Running NVIDIA's own diagnostic, `dcgmi diag`."""

from __future__ import annotations

import shutil
import time

from .._smi.command import run_within
from .readings import DcgmRun

SERVICE = "nvidia-dcgm"
# Several times what each level takes on eight cards.
SECONDS_BY_LEVEL = {1: 300, 2: 1200, 3: 3 * 3600, 4: 8 * 3600}
NO_CONNECTION = 235
SERVICE_SECONDS = 60


def run_diagnostic(level: int) -> DcgmRun | None:
    """Its host engine holds the cards open, so one that was started for the test is stopped again."""
    if not shutil.which("dcgmi"):
        return None
    is_started_here = bool(shutil.which("systemctl")) and not _systemctl("is-active") and _systemctl("start")
    deadline = time.monotonic() + SERVICE_SECONDS
    try:
        while True:
            answer = run_within(SECONDS_BY_LEVEL[level], ["dcgmi", "diag", "-r", str(level), "-j"])
            if answer is None:
                return {"level": level, "status": None, "output": ""}
            if not is_started_here or answer.status != NO_CONNECTION or time.monotonic() > deadline:
                return {"level": level, "status": answer.status, "output": answer.text}
            time.sleep(1)  # the engine does not listen yet
    finally:
        if is_started_here:
            _systemctl("stop")


def _systemctl(verb: str) -> bool:
    answer = run_within(SERVICE_SECONDS, ["systemctl", verb, SERVICE])
    return answer is not None and answer.status == 0
