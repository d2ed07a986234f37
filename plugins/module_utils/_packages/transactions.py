"""Installing and removing a part's packages. Each is simulated first, and keeps the holds and the record right."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._base.errors import GpuError
from .holds import hold, own_holds, release
from .installed import companions_of, packages_of
from .job import PackageJob
from .manager import Address, Outcome, PackageManager, Request, Unresolvable
from .ownership import forget, own_packages, recorded, write_record
from .repositories import write_repositories
from .resolve import Resolution, Resolver


def rehearse(manager: PackageManager, part: str, job: PackageJob, keys: Mapping[Address, str]) -> Resolution:
    with manager.rehearsal(keys):
        resolution = _resolve(manager, part, job, keys)
        risks = _no_way_back(manager, resolution.outcome) if part == "driver" else []
        return resolution._replace(warnings=[*resolution.warnings, *risks])


def install(manager: PackageManager, part: str, job: PackageJob, keys: Mapping[Address, str]) -> bool:
    """Return whether anything changed."""
    paths = write_repositories(manager, keys)
    request, outcome, _warnings = _resolve(manager, part, job, keys)
    before = manager.installed()
    if not outcome.added and not outcome.removed and all(package["configured"] for package in before.values()):
        return bool(hold(manager, part) or paths)
    released = release(manager, part)
    # Before the change, so that a run that is cut short leaves it too.
    write_record(manager, part, [*recorded(manager, part, before), *(set(outcome.added) - set(before))])
    try:
        manager.carry_out(request)
    except GpuError:
        if released:
            hold(manager, part)
        raise
    finally:
        write_record(manager, part, recorded(manager, part, manager.installed()))
    hold(manager, part)
    return True


def remove(manager: PackageManager, parts: Sequence[str], dry_run: bool) -> list[str]:
    """Return the packages that go. Nothing goes if one that the collection did not install would go with them."""
    installed = manager.installed()
    names = [name for part in parts for name in own_packages(manager, part, installed)]
    if not names:
        return []
    request = Request({}, remove=names)
    try:
        outcome = manager.simulate(request, [name for part in parts for name in own_holds(manager, part, installed)])
    except Unresolvable as error:
        raise GpuError(f"{manager.name} cannot remove the {' and the '.join(parts)}: {error}") from None
    allowed = {name for part in parts for name in recorded(manager, part, installed)}
    if "driver" in parts:
        allowed.update(companions_of("driver", installed))  # a kernel upgrade brings signed modules by itself
    if others := sorted({*outcome.removed, *outcome.added} - allowed):
        raise GpuError(
            f"Removing the {' and the '.join(parts)} would also remove or replace {', '.join(others)}, which the "
            "collection did not install. Remove them yourself first, or run without gpu_uninstall_packages."
        )
    if not dry_run:
        for part in parts:
            release(manager, part)
        manager.carry_out(request)
        for part in parts:
            forget(manager, part)
    return names


def _no_way_back(manager: PackageManager, outcome: Outcome) -> list[str]:
    """Ubuntu's archive drops a driver when its successor comes out."""
    installed = manager.installed()
    going = [name for name in packages_of("driver", installed) if name in outcome.added or name in outcome.removed]
    fetchable = manager.fetchable(going) if going else {}
    return [
        f"If the new driver gets no module, the old one cannot be put back: no repository has {name} "
        f"{installed[name]['version']} any more. For a way back, add a snapshot of the archive that has it."
        for name in going
        if installed[name]["version"] not in fetchable.get(name, ())
    ][:1]


def _resolve(manager: PackageManager, part: str, job: PackageJob, keys: Mapping[Address, str]) -> Resolution:
    manager.refresh(job["components"])
    return Resolver(manager, part, job, next((address.url for address in keys), "")).resolve()
