"""The job that the role _common's package tasks take."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._packages.job import KernelJob, PackageJob
from ...module_utils._packages.repositories import Repository

__all__ = ["PackageJob", "package_job"]


def package_job(
    facts: NodeRecord,
    versioned: Sequence[str],
    version: str,
    repositories: Sequence[Repository],
    others: Sequence[str] = (),
    *,
    components: Sequence[str] = (),
    is_nvidia_driver: bool = False,
    remove: Sequence[str] = (),
    kernel: KernelJob | None = None,
) -> PackageJob:
    if faults := facts["platform"]["apt_faults"]:
        raise GpuError(f"apt would fail on this node: {'; '.join(faults)}. Remove or fix the leftover entry.")
    return {
        "repositories": [repository._asdict() for repository in repositories],
        "components": list(components),
        "versioned": list(versioned),
        "version": version,
        "is_nvidia_driver": is_nvidia_driver,
        "others": list(others),
        "remove": list(remove),
        "kernel": kernel,
    }
