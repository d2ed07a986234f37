"""The job that the role _common's package tasks take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._packages.repositories import Repository

COMPONENTS_FILE = "/etc/apt/sources.list.d/gpufleet-non-free.sources"


class PackageJob(TypedDict):
    manager: str | None
    repositories: list[dict[str, str | bool]]  # the fields of each Repository
    components: list[str]  # of the distribution's archive, to enable
    components_file: str
    versioned: list[str]  # these are installed at one version
    version: str
    others: list[str]
    pin: bool
    remove: list[str]
    removes_first: bool
    has_holds: bool
    is_unfinished: bool  # dpkg was interrupted


def package_job(
    facts: NodeRecord,
    versioned: Sequence[str],
    version: str,
    repositories: Sequence[Repository],
    others: Sequence[str] = (),
    *,
    components: Sequence[str] = (),
    pin: bool = False,
    remove: Sequence[str] = (),
    removes_first: bool = False,
) -> PackageJob:
    manager = facts["system"]["package_manager"]
    if faults := facts["platform"]["apt_faults"]:
        raise GpuError(f"apt would fail on this node: {'; '.join(faults)}. Remove or fix the leftover entry.")
    if manager == "dnf":
        others = [*others, "python3-dnf-plugin-versionlock"]
    return {
        "manager": manager,
        "repositories": [repository._asdict() for repository in repositories],
        "components": list(components),
        "components_file": COMPONENTS_FILE,
        "versioned": list(versioned),
        "version": version,
        "others": list(others),
        "pin": pin,
        "remove": list(remove),
        "removes_first": removes_first,
        "has_holds": any(package["held"] for package in facts["packages"].values()),
        "is_unfinished": not all(package["configured"] for package in facts["packages"].values()),
    }
