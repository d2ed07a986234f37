"""Installing a driver so that the node can always load one: the new module is proved, or the old packages go back.

The old module stays loaded meanwhile, so a node whose change fails is left as it was.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TypedDict

from .._base.errors import GpuError
from .._base.files import read_record, replace_file
from .._base.stored import DRIVER_TRIAL
from .holds import hold, release
from .installed import Packages, companions_of, packages_of
from .job import PackageJob
from .kernel_module import KernelModules
from .manager import Address, PackageManager, Request
from .ownership import recorded, write_record
from .transactions import install
from .versions import upstream_version

FORMAT = 1


class Trial(TypedDict):
    packages: dict[str, str]  # the versions from before the change
    own: list[str]  # those that the collection had installed


def change_driver(manager: PackageManager, job: PackageJob, keys: Mapping[Address, str]) -> bool:
    """Return whether anything changed."""
    path, installed = str(manager.path(DRIVER_TRIAL)), manager.installed()
    # That of a run which was killed names the last driver that is known to work.
    earlier = read_record(path, FORMAT, Trial)
    trial = earlier or Trial(packages=_driver_versions(installed), own=recorded(manager, "driver", installed))
    replace_file(path, json.dumps({"format": FORMAT, **trial}))
    try:
        has_changed = install(manager, "driver", job, keys)
        has_changed |= _prove(manager, job, upstream_version(manager.installed()[job["versioned"][0]]["version"]))
    except GpuError as error:
        old, now = trial["packages"], _driver_versions(manager.installed())
        is_as_it_was = not earlier and old.items() <= now.items()
        outcome = _put_back(manager, trial, job, str(error)) if old and not is_as_it_was else ""
        replace_file(path, None)
        raise GpuError(f"{error}{outcome}") from error
    replace_file(path, None)
    return has_changed


def _prove(manager: PackageManager, job: PackageJob, version: str) -> bool:
    """Return whether a module had to be built."""
    modules, has_built = KernelModules(manager, version), False
    for needs in job["kernel"]["kernels"] if job["kernel"] else ():
        has_built |= modules.build(needs["release"])
        if fault := modules.fault(needs["release"]):
            raise GpuError(f"The kernel {needs['release']} cannot load the driver {version}: {fault}")
    return has_built


def _put_back(manager: PackageManager, trial: Trial, job: PackageJob, cause: str) -> str:
    """Return what to add to the cause."""
    old, now = trial["packages"], _driver_versions(manager.installed())
    try:
        release(manager, "driver")
        manager.carry_out(Request(old, remove=[name for name in now if name not in old]))
        write_record(manager, "driver", trial["own"])
        version = upstream_version(next(iter(old.values())))
        _prove(manager, job, version)
    except GpuError as error:
        raise GpuError(f"{cause} Do not reboot the node: the old driver could not be put back. {error}") from error
    finally:
        hold(manager, "driver")
    return f" The driver {version} was put back, and its module was never unloaded."


def _driver_versions(installed: Packages) -> dict[str, str]:
    """That of the kernel module is first, since the first sets the version of what they all depend on."""
    names = sorted(packages_of("driver", installed), key=lambda name: "dkms" not in name)
    return {name: installed[name]["version"] for name in (*names, *companions_of("driver", installed))}
