"""Holding packages against upgrades, with a record of the holds that were not there before."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .._base.errors import GpuError
from .._base.files import read_record, replace_file
from .._base.stored import RECORDS
from .installed import package_manager, packages_of, read_installed

FORMAT = 1
LOCK_VERBS = {"hold": "add", "unhold": "delete"}


def record_of(part: str) -> str:
    return f"{RECORDS}/{part}-holds.json"


def hold(part: str, dry_run: bool) -> list[str]:
    """Return the packages newly held."""
    packages = read_installed()
    new = [name for name in packages_of(part, packages) if not packages[name]["held"]]
    if new and not dry_run:
        replace_file(record_of(part), json.dumps({"format": FORMAT, "packages": sorted({*_recorded(part), *new})}))
        _mark("hold", new)
    return new


def release(part: str, dry_run: bool) -> list[str]:
    packages = read_installed()
    held = [name for name in _recorded(part) if name in packages and packages[name]["held"]]
    if not dry_run:
        if held:
            _mark("unhold", held)
        Path(record_of(part)).unlink(missing_ok=True)
    return held


def _recorded(part: str) -> list[str]:
    return list((read_record(record_of(part), FORMAT) or {}).get("packages", ()))


def _mark(verb: str, names: Sequence[str]) -> None:
    command = ["apt-mark", verb] if package_manager() == "apt" else ["dnf", "-qy", "versionlock", LOCK_VERBS[verb]]
    done = subprocess.run([*command, *names], capture_output=True, text=True, check=False)
    if done.returncode:
        raise GpuError(f"{' '.join(command)} failed: {done.stderr.strip()}")
