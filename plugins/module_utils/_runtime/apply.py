"""Put a config into service on the node: check it, restart the runtime, ask it, and roll back if need be."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._base.errors import GpuError
from .._base.files import read_file, read_record, replace_file
from .._base.record import Handlers
from .._base.stored import RECORDS
from .._base.system_facts import digest
from .facts import configured_handlers, file_to_edit, has_handler, live_handlers, parse_daemon_json, read_runtime
from .runtimes import CONTAINERD, DOCKER, Runtime, detect

RECORD = f"{RECORDS}/runtime.json"
FORMAT = 1
START_SECONDS = 120
RELOAD_SECONDS = 10


def read_state() -> dict[str, Any]:
    """The file to edit, and the record of its text before the handler was added. None where there is no file."""
    record, (path, version) = read_record(RECORD, FORMAT), file_to_edit(_runtime())
    path = record["path"] if record else path
    return {"path": path, "version": version, "text": read_file(path), "record": record, "runtime": read_runtime()}


def install(path: str, text: str | None, original: str | None, default: bool, cdi: bool) -> None:
    runtime, previous, record = _runtime(), read_file(path), read_file(RECORD)

    def is_right(found: Handlers) -> bool:
        return has_handler(found, runtime.handler, default, cdi)

    if text != previous:
        if not is_right(_check(runtime, path, text)):
            raise GpuError(
                f"Another of {runtime.name}'s files overrides {path}. Add the {runtime.handler} handler there."
            )
        written = {"format": FORMAT, "path": path, "original": original, "written": digest(text or "")}
        replace_file(RECORD, json.dumps(written), 0o600)
    try:
        _switch_to(runtime, path, text, is_right)
    except GpuError:
        replace_file(RECORD, record, 0o600)
        raise


def restore(path: str, original: str | None) -> None:
    runtime = _runtime()
    _check(runtime, path, original)
    if runtime.name == DOCKER.name:
        # A reload keeps whatever the file does not mention.
        spelt_out: dict[str, Any] = {"runtimes": {}, "default-runtime": "runc", **parse_daemon_json(original or "")}
        had_handler = runtime.handler in spelt_out["runtimes"]
        _switch_to(runtime, path, json.dumps(spelt_out), lambda live: has_handler(live) == had_handler)
        replace_file(path, original)
    else:
        _switch_to(runtime, path, original, bool)
    replace_file(RECORD, None)


def _runtime() -> Runtime:
    if not (runtime := detect()):
        raise GpuError("No container runtime is installed.")
    return runtime


def _check(runtime: Runtime, path: str, text: str | None) -> Handlers:
    """What the runtime would have with this text, which it may refuse."""
    if runtime.name == CONTAINERD.name and path == runtime.config:
        # Beside the real file, since imports are relative to it.
        Path(path).parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=Path(path).parent, prefix=".gpufleet-") as draft:
            draft.write((text or "").encode())
            draft.flush()
            return configured_handlers(runtime._replace(config=draft.name))
    # One of several files can be checked only in its place.
    previous = read_file(path)
    replace_file(path, text)
    try:
        return configured_handlers(runtime)
    finally:
        replace_file(path, previous)


def _switch_to(runtime: Runtime, path: str, text: str | None, is_right: Callable[[Handlers], bool]) -> None:
    previous = read_file(path)
    replace_file(path, text)
    failure = _restart(runtime, is_right)
    if failure and text == previous:
        raise GpuError(f"{runtime.name} was restarted with its own config, and {failure}.")
    if failure:
        replace_file(path, previous)
        outcome = (
            "it does not start with that either" if _restart(runtime, bool) else f"{runtime.name} runs with that again"
        )
        raise GpuError(
            f"{runtime.name} did not take the new config: {failure}. The config was rolled back, and {outcome}."
        )


def _restart(runtime: Runtime, is_right: Callable[[Handlers], bool]) -> str | None:
    """Return what went wrong."""
    (unit,), reloads = runtime.units, runtime.name == DOCKER.name  # a restart would stop Docker's containers
    subprocess.run(["systemctl", "reset-failed", unit], capture_output=True, check=False)
    if subprocess.run(
        ["systemctl", "reload" if reloads else "restart", unit], capture_output=True, check=False
    ).returncode:
        return f"it failed to start (read `journalctl -u {unit}`)"
    deadline = time.monotonic() + (RELOAD_SECONDS if reloads else START_SECONDS)
    while True:
        try:
            live = live_handlers(runtime)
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
