"""Slips in an inventory that are not errors in themselves, and would otherwise pass in silence."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

GROUPS = ("gpu_nodes", "control_plane")
OTHER_PREFIX = {"gpu": "nvidia", "nvidia": "gpu"}


def misspelt_variables(names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    for name in names:
        prefix, __, rest = name.lower().partition("_")
        swapped = f"{OTHER_PREFIX.get(prefix)}_{rest}"
        if name not in known and (meant := swapped if swapped in known else _closest(name, known, 0.9)):
            yield f"{name} is not a variable of gpufleet.cluster, and is ignored. Did you mean {meant}?"


def misspelt_groups(groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for name in groups:
        meant = None if name.startswith(GROUPS) else _closest(name, GROUPS, 0.85)
        if meant and (left_out := set(groups[name]).difference(groups.get(meant, ()))):
            yield f"{min(left_out)} is in the group {name}, which gpufleet.cluster does not read. Did you mean {meant}?"


def misread_values(variables: Mapping[str, Any], known: Iterable[str]) -> Iterator[str]:
    """What the INI format does to a value. None can no longer be told from YAML's null, so it is not refused."""
    for name in known:
        value = variables.get(name, "")
        if value is None and name == "gpu_mig_strategy":
            yield f"{name} is null, as INI reads None, and so unset. For the choice, write none; for unset, ''."
        elif isinstance(value, str) and re.search(r"[ \t][#;]", value) and not re.search(r"[\n{[]", value):
            yield f"{name} seems to end in a comment, which [group:vars] keeps in the value. Give it a line of its own."


def _closest(name: str, known: Iterable[str], likeness: float) -> str | None:
    """The first letter must agree, since cpu_nodes is no slip for gpu_nodes."""
    name = name.lower().replace("-", "_")
    candidates = [candidate for candidate in known if candidate[0] == name[:1]]
    if not candidates:
        return None
    shuffled = (
        candidate for candidate in candidates if len(candidate) == len(name) and sorted(candidate) == sorted(name)
    )
    return next(iter(difflib.get_close_matches(name, candidates, 1, likeness)), None) or next(shuffled, None)
