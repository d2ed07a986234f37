"""What a run prints beside Ansible's own lines: plans, tables, and progress."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ansible.constants import DEFAULT_STDOUT_CALLBACK  # type: ignore[attr-defined]
from ansible.utils.display import Display

from .._text.printable import printable

# Under such a callback a program reads standard output, so the text goes to standard error and into the task's result.
IS_FOR_A_PROGRAM = "json" in DEFAULT_STDOUT_CALLBACK
FAILURES_ARE_PLAIN = DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] == "brief"  # others wrap their text
PROGRESS_SECONDS = 30
SHOWN: list[str] = []  # by this task, as each runs in a process of its own


def show(lines: list[str]) -> None:
    """Print as text, which the default callback would wrap in JSON. Control characters from a node stay harmless."""
    safe = [printable(line).replace("\n", " ") for line in lines]
    SHOWN.extend(safe)
    Display().display("\n".join(safe), stderr=IS_FOR_A_PROGRAM)


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """Say every half minute that the activity goes on. One that ends sooner says nothing."""
    started, has_ended = time.monotonic(), threading.Event()

    def report() -> None:
        while not has_ended.wait(PROGRESS_SECONDS):
            minutes, seconds = divmod(round(time.monotonic() - started), 60)
            show([f"{activity} ({minutes}:{seconds:02} so far)"])

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
