"""Holding packages against upgrades, with a record of the holds that were not there before."""

from __future__ import annotations

import json

from .._base.files import read_record, replace_file
from .._base.stored import PackageList
from .installed import Packages, packages_of
from .manager import PackageManager
from .ownership import forget, holds_record_of, recorded, write_record

FORMAT = 1


def hold(manager: PackageManager, part: str, dry_run: bool = False) -> list[str]:
    """Return the packages newly held."""
    installed = manager.installed()
    new = [name for name in packages_of(part, installed) if not installed[name]["held"]]
    if new and not dry_run:
        # First, or the holds on an adopted driver would pass for a sign that the collection installed it.
        write_record(manager, part, recorded(manager, part, installed))
        names = sorted({*own_holds(manager, part, installed), *new})
        replace_file(str(manager.path(holds_record_of(part))), json.dumps({"format": FORMAT, "packages": names}))
        manager.set_held(new, True)
    return new


def release(manager: PackageManager, part: str, dry_run: bool = False) -> list[str]:
    installed = manager.installed()
    held = own_holds(manager, part, installed)
    if not dry_run:
        own = recorded(manager, part, installed)
        write_record(manager, part, own)
        if held:
            manager.set_held(held, False)
        manager.path(holds_record_of(part)).unlink(missing_ok=True)
        if not own:
            forget(manager, part)
    return held


def own_holds(manager: PackageManager, part: str, installed: Packages) -> list[str]:
    record = read_record(str(manager.path(holds_record_of(part))), FORMAT, PackageList)
    return [name for name in (record["packages"] if record else ()) if name in installed and installed[name]["held"]]
