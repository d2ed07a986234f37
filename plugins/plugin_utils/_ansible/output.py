"""What a run prints beside Ansible's own lines: plans, tables, and progress."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from ansible.constants import CALLBACKS_ENABLED, DEFAULT_LOCAL_TMP, DEFAULT_STDOUT_CALLBACK  # type: ignore[attr-defined]
from ansible.utils.display import Display

from .._text.printable import printable

# Under such a callback a program reads standard output, so the text goes to standard error and into the task's result.
IS_FOR_A_PROGRAM = "json" in DEFAULT_STDOUT_CALLBACK
# Then no callback records the run, and a failed task's message need not stand alone.
IS_ONLY_READ = DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] == "default" and not CALLBACKS_ENABLED
SHOWN_ABOVE = "The reason is printed above."
ERRORS = Path(DEFAULT_LOCAL_TMP) / "gpufleet-errors"
PROGRESS_SECONDS = 30
SHOWN: list[str] = []  # by this task, as each runs in a process of its own


def show(lines: list[str]) -> None:
    """Print as text, which the default callback would wrap in JSON. Control characters from a node stay harmless."""
    safe = [printable(line).replace("\n", " ") for line in lines]
    SHOWN.extend(safe)
    Display().display("\n".join(safe), stderr=IS_FOR_A_PROGRAM)


def say(line: str) -> None:
    show([line])


def show_error(host: str, message: str) -> str:
    """Return a message for the task in its place, as Ansible prints that twice, and once of them as JSON."""
    Display().display(printable(message), color="red")
    ERRORS.mkdir(exist_ok=True)
    (ERRORS / quote(host, safe="")).write_text(message)
    return SHOWN_ABOVE


def with_shown_error(host: str, text: str) -> str:
    """For a text that quotes the message of the host's last failed task."""
    return text.replace(SHOWN_ABOVE, (ERRORS / quote(host, safe="")).read_text()) if SHOWN_ABOVE in text else text


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """Say every half minute that the activity goes on. One that ends sooner says nothing."""
    started, has_ended = time.monotonic(), threading.Event()

    def report() -> None:
        while not has_ended.wait(PROGRESS_SECONDS):
            minutes, seconds = divmod(round(time.monotonic() - started), 60)
            say(f"{activity} ({minutes}:{seconds:02} so far)")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
