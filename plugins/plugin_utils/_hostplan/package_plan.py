"""The job that the role _common's package tasks take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.work import Facts
from ...module_utils._packages.repositories import Repository

COMPONENTS_FILE = "/etc/apt/sources.list.d/gpufleet-non-free.sources"


def package_job(
    facts: Facts,
    versioned: Sequence[str],
    version: str,
    repositories: Sequence[Repository],
    others: Sequence[str] = (),
    **more: Any,
) -> dict[str, Any]:
    """`more` may give `components` to enable, whether to `pin`, and packages to `remove`."""
    manager = facts["system"]["package_manager"]
    if faults := facts["platform"]["apt_faults"]:
        raise GpuError(f"apt would fail on this node: {'; '.join(faults)}. Remove or mend the leftover entry.")
    return {
        "manager": manager,
        "repositories": [each._asdict() for each in repositories],
        "components": [],
        "components_file": COMPONENTS_FILE,
        "versioned": list(versioned),
        "version": version,
        "others": [*others, *["python3-dnf-plugin-versionlock"] * (manager == "dnf")],
        "pin": False,
        "remove": [],
        "removes_first": False,
        "has_holds": any(package["held"] for package in facts["packages"].values()),
        "is_unfinished": not all(package["configured"] for package in facts["packages"].values()),
        **more,
    }
