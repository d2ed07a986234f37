"""Find the one version at which a set of packages can be installed together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from .._base.errors import GpuError
from .installed import upstream_version

Offered = Mapping[str, Sequence[str]]  # full versions by package


def parse_policy(text: str) -> Offered:
    """The output of `apt-cache policy`, whose tables hold the installed version too."""
    blocks = re.findall(r"(?m)^(\S+?)(?::\w+)?:\n((?: .*\n?)*)", text)
    return {name: re.findall(r"(?m)^ (?:\*\*\*|   ) (\S+) -?\d+$", block) for name, block in blocks}


def parse_pairs(text: str) -> Offered:
    """Lines of a name, a tab and a version."""
    offered = defaultdict(list)
    for name, version in re.findall(r"(?m)^(\S+)\t(\S+)$", text):
        offered[name].append(version)
    return offered


def version_order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def common_version(offered: Offered, names: Sequence[str], wanted: str) -> dict[str, str]:
    """The full version of each. `wanted` is a version, or the first parts of one."""
    by_upstream = {
        name: {upstream_version(each): each for each in sorted(offered.get(name, ()), key=version_order)}
        for name in names
    }
    shared = set.intersection(*map(set, by_upstream.values()))
    if fitting := [version for version in shared if f"{version}.".startswith(f"{wanted}.")]:
        return {name: by_upstream[name][max(fitting, key=version_order)] for name in names}
    listed = "; ".join(f"{name}: {', '.join(list(versions)[-6:]) or 'none'}" for name, versions in by_upstream.items())
    raise GpuError(
        f"The node's repositories do not have these packages all at one version {wanted}. They have {listed}. "
        "Ask for a version that all have, or add it to the mirror."
    )
