"""Find the one version at which a set of packages can be installed together."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from .._base.errors import GpuError

Offered = Mapping[str, Sequence[str]]  # full versions by package
REVISION_MARK = re.compile(r"[-+~]")


def upstream_version(version: str) -> str:
    """Without the epoch and the packager's revision."""
    return REVISION_MARK.split(version.rpartition(":")[2])[0]


def version_order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def common_versions(offered: Offered, names: Sequence[str], wanted: str) -> list[dict[str, str]]:
    """Each choice gives every package's full version, newest first. `wanted` is a version, or its first parts."""
    by_upstream = {
        name: {upstream_version(version): version for version in sorted(offered.get(name, ()), key=version_order)}
        for name in names
    }
    shared = set.intersection(*map(set, by_upstream.values()))
    if fitting := [version for version in shared if f"{version}.".startswith(f"{wanted}.")]:
        fitting.sort(key=version_order, reverse=True)
        return [{name: by_upstream[name][version] for name in names} for version in fitting]
    listed = "; ".join(f"{name}: {', '.join(list(versions)[-6:]) or 'none'}" for name, versions in by_upstream.items())
    raise GpuError(
        f"The node's repositories do not have these packages all at one version {wanted}. They have {listed}. "
        "Ask for a version that all have, or add it to the mirror."
    )
