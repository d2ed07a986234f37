"""The record of the packages that the collection installed on a node."""

from __future__ import annotations

import json
from collections.abc import Iterable

from .._base.files import read_record, replace_file
from .._base.stored import RECORDS, PackageList
from .installed import Packages, companions_of, packages_of
from .manager import PackageManager

FORMAT = 1
REMOVABLE_PARTS = ("driver", "toolkit", "rdma")


def holds_record_of(part: str) -> str:
    return f"{RECORDS}/{part}-holds.json"


def packages_record_of(part: str) -> str:
    """Not beside the other records: it lasts as long as the packages do, which uninstall.yml leaves by default."""
    return f"/var/lib/misc/nvidia-{part}-packages.json"


def recorded(manager: PackageManager, part: str, installed: Packages) -> list[str]:
    """Dependencies too. The first release kept no such record, and held only a driver or toolkit that it managed."""
    record = read_record(str(manager.path(packages_record_of(part))), FORMAT, PackageList)
    if record is not None:
        return [name for name in record["packages"] if name in installed]
    if manager.path(holds_record_of(part)).exists():
        return [*packages_of(part, installed), *(companions_of(part, installed) if part == "driver" else ())]
    return []


def own_packages(manager: PackageManager, part: str, installed: Packages) -> list[str]:
    """Those that uninstall.yml may remove. The compiler, DKMS and the kernel's packages are not among them."""
    of_part = {*packages_of(part, installed), *companions_of(part, installed)}
    return sorted(of_part.intersection(recorded(manager, part, installed)))


def write_record(manager: PackageManager, part: str, names: Iterable[str]) -> None:
    if part in REMOVABLE_PARTS:
        record = {"format": FORMAT, "installed_by": "gpufleet.cluster", "packages": sorted(set(names))}
        replace_file(str(manager.path(packages_record_of(part))), json.dumps(record))


def forget(manager: PackageManager, part: str) -> None:
    replace_file(str(manager.path(packages_record_of(part))), None)
