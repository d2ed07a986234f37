"""Put a config into service on the node: check it, restart the runtime, ask it, and roll back if need be."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import TypedDict

from .._base.errors import GpuError
from .._base.files import read_file, read_record, replace_file
from .._base.record import Handlers, RuntimeFacts
from .._base.stored import RECORDS
from .._base.system_facts import digest
from .containerd_files import Surroundings
from .detection import detect
from .facts import differing_cgroup_drivers, has_handler, read_runtime
from .programs import systemctl
from .runtimes import Runtime

RECORD = f"{RECORDS}/runtime.json"
FORMAT = 1
START_SECONDS = 120
RELOAD_SECONDS = 10


class EditRecord(TypedDict):
    format: int
    path: str
    original: str | None  # None where there was no file
    written: str  # a digest


class RuntimeState(TypedDict):
    path: str  # the file to edit
    text: str | None
    surroundings: Surroundings
    record: EditRecord | None
    runtime: RuntimeFacts


def read_state() -> RuntimeState:
    runtime, record = _runtime(), read_record(RECORD, FORMAT, EditRecord)
    path = record["path"] if record else runtime.file_to_edit()
    return {
        "path": path,
        "text": read_file(path),
        "surroundings": runtime.surroundings_of(path),
        "record": record,
        "runtime": read_runtime(),
    }


def install(path: str, text: str | None, original: str | None, default: bool, cdi: bool) -> None:
    runtime, previous, record = _runtime(), read_file(path), read_file(RECORD)

    def is_right(found: Handlers) -> bool:
        return has_handler(found, runtime.handler, default, cdi)

    if text != previous:
        configured = runtime.configured_with(path, text)
        if not is_right(configured) or differing_cgroup_drivers(configured, runtime.handler):
            raise GpuError(
                f"{runtime.name} would not use what {path} says of the {runtime.handler} handler, so that file was "
                f"left as it is. Look for another of {runtime.name}'s files that overrides it."
            )
        written: EditRecord = {"format": FORMAT, "path": path, "original": original, "written": digest(text or "")}
        replace_file(RECORD, json.dumps(written), 0o600)
    try:
        _switch_to(runtime, path, text, is_right)
    except GpuError:
        replace_file(RECORD, record, 0o600)
        raise


def restore(path: str, original: str | None) -> None:
    runtime = _runtime()
    keeps_handler = has_handler(runtime.configured_with(path, original), runtime.handler)

    def is_restored(live: Handlers) -> bool:
        # A reload answers before it is done. After a restart, the runtime may have found the handler by itself.
        return runtime.restart != "reload" or has_handler(live, runtime.handler) == keeps_handler

    _switch_to(runtime, path, runtime.text_that_restores(original), is_restored)
    replace_file(path, original)
    replace_file(RECORD, None)


def _runtime() -> Runtime:
    if not (runtime := detect()):
        raise GpuError("No container runtime is installed.")
    return runtime


def _switch_to(runtime: Runtime, path: str, text: str | None, is_right: Callable[[Handlers], bool]) -> None:
    previous = read_file(path)
    replace_file(path, text)
    if not (failure := _restart(runtime, is_right)):
        return
    if text == previous:
        raise GpuError(f"{runtime.name} was restarted with its own config, and {failure}.")
    replace_file(path, previous)
    fails_again = _restart(runtime, lambda _live: True)
    outcome = "it does not start with that either" if fails_again else f"{runtime.name} runs with that again"
    raise GpuError(f"{runtime.name} did not take the new config: {failure}. The config was rolled back, and {outcome}.")


def _restart(runtime: Runtime, is_right: Callable[[Handlers], bool]) -> str | None:
    """Return what went wrong."""
    (unit,), reloads = runtime.units, runtime.restart == "reload"
    systemctl("reset-failed", unit)
    if not systemctl(runtime.restart, unit):
        return f"it failed to start (read `journalctl -u {unit}`)"
    deadline = time.monotonic() + (RELOAD_SECONDS if reloads else START_SECONDS)
    while True:
        try:
            live = runtime.live()
            if is_right(live):
                return None
            failure = f"it runs with the handlers {', '.join(live['handlers'])} and the default {live['default']}"
            if not reloads:  # only a reload answers before it is done
                return failure
        except GpuError as error:
            failure = str(error)
        if time.monotonic() > deadline:
            return failure
        time.sleep(0.3)
