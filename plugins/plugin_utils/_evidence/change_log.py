"""The change log: one JSON line for each node that a run changes. docs/evidence.md lists its fields.

A line is added before its change begins and rewritten as it goes on, so that a run which is killed leaves it too.
"""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Literal, TextIO, TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.files import replace_file
from ...module_utils._base.values import FALSE_WORDS, TRUE_WORDS, word
from .._intent.state_folder import state_folder
from .._k8s.client import poll

FORMAT = 1  # fields may be added; it rises when one is removed or changes its meaning
LOCK_SECONDS = 30  # a run that is suspended must not hold up the turns of another
Outcome = Literal["done", "failed", "fenced", "put-off", "unfinished"]


class Difference(TypedDict):
    old: object
    new: object


class Author(TypedDict):
    """What all the lines of a run share."""

    run: str
    playbook: str
    cluster: str | None
    user: str
    controller: str
    reason: str | None


class Entry(Author):
    format: int
    host: str | None  # None for a Node outside the run, whose plugin a change of the chart restarts
    node: str | None
    start: str
    end: str | None
    outcome: Outcome
    error: str | None
    steps: list[str]
    evicted: list[str]
    kernel: Difference
    driver: Difference
    layout: Difference
    offers: Difference
    packages: dict[str, Difference]
    planned_packages: dict[str, Difference]
    evidence: list[str]


def log_path(setting: object) -> Path | None:
    """From gpu_change_log, which people also use as a switch."""
    if setting is None or word(setting) in TRUE_WORDS:
        return state_folder() / "changes.jsonl"
    if word(setting) in (*FALSE_WORDS, "none", os.devnull):
        return None
    if not isinstance(setting, str):
        raise GpuError(f"gpu_change_log is {setting!r:.60}. Set it to a file on the controller, or to false.")
    return Path(os.path.expanduser(setting.strip())).resolve()


def require_writable(path: Path | None) -> None:
    """For a preview, which must not try it."""
    if path is None:
        return
    folder = next(parent for parent in path.parents if os.path.exists(parent))
    if os.path.exists(path) and not path.is_file():
        raise _unwritable(path, "It is not a regular file")
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise _unwritable(path, f"{folder} is no folder that you can write")


def save(path: Path, entries: Collection[Entry]) -> None:
    """Add their lines, or replace those that they have. With no entry, this only proves that it can be done.

    The file is replaced whole, since a kill can cut an appended line in two. No other line is parsed or altered.
    """
    require_writable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{path}.lock", "a") as lock:
            if not poll(lambda: _is_locked(lock), bool, LOCK_SECONDS):
                raise GpuError(f"Another program has held {path}.lock for {LOCK_SECONDS} s")
            replace_file(str(path), _with_lines(path.read_bytes() if path.exists() else b"", entries), 0o600)
    except (OSError, GpuError) as error:
        raise _unwritable(
            path, error.strerror if isinstance(error, OSError) else str(error).rpartition(": ")[2]
        ) from error


def _is_locked(lock: TextIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _unwritable(path: Path, reason: str | None) -> GpuError:
    return GpuError(
        f"The change log {path} cannot be written on the controller: {reason}. "
        "Set gpu_change_log to another file, or to false."
    )


def _with_lines(log: bytes, entries: Collection[Entry]) -> bytes:
    lines = log.splitlines(keepends=True)
    if lines and not lines[-1].endswith(b"\n"):  # an editor may have left it so
        lines[-1] += b"\n"
    places = {line.partition(b', "playbook": ')[0]: place for place, line in enumerate(lines)}
    for entry in entries:
        identity = {"format": FORMAT, "run": entry["run"], "host": entry["host"], "node": entry["node"]}
        line = f"{json.dumps({**identity, 'playbook': entry['playbook'], **entry})}\n".encode()
        if (place := places.get(json.dumps(identity).removesuffix("}").encode())) is None:
            lines.append(line)
        else:
            lines[place] = line
    return b"".join(lines)
