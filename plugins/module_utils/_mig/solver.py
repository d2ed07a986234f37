"""MIG geometry: which instances a layout means on a card, and where they can go."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Union

from .._base.errors import GpuError

# A name such as all-balanced, or a count per profile.
Layout = Union[str, Mapping[str, int]]

DISABLED = "all-disabled"
PROFILE_NAME = re.compile(r"(?:(\d{1,4})c\.)?(\d{1,4})g\.\d+gb([+.-][a-z.]+)?", re.ASCII)
BALANCED_BY_SLICES = {7: {1: 2, 2: 1, 3: 1}, 4: {1: 2, 2: 1}}


class Profile(NamedTuple):
    name: str
    size: int
    starts: Sequence[int]
    most: int
    id: int | None = None


class Placement(NamedTuple):
    profile: str
    start: int
    size: int


def dotted(profile: str) -> str:
    """The spelling of labels, resources and mig-parted's config names, which cannot hold a plus."""
    return profile.replace("+", ".")


def slices(profile: str) -> tuple[int, int]:
    """The slices of the GPU instance, and of the compute instance in it."""
    match = PROFILE_NAME.fullmatch(profile)
    if not match:
        raise GpuError(f"{profile!r} is not a MIG profile. Profiles look like 1g.10gb or 1g.10gb+me.")
    return int(match[2]), int(match[1] or match[2])


def counts(layout: Layout, profiles: Sequence[Profile]) -> Counter[str]:
    """How many instances of which of the card's profiles the layout asks for."""
    if not isinstance(layout, str):
        wanted: Counter[str] = Counter()
        for name, count in layout.items():
            wanted[_find(name, profiles).name] += count
        return +wanted
    if layout in (DISABLED, "all-enabled"):
        return Counter()
    if layout == "all-balanced":
        return _balanced(profiles)
    profile = _find(layout.removeprefix("all-"), profiles)
    return Counter({profile.name: profile.most})


def place(
    wanted: Counter[str], profiles: Sequence[Profile], existing: Iterable[Placement] = ()
) -> list[Placement] | None:
    """Places for the instances that `existing` lacks, or None. The search is exhaustive."""
    by_name = {profile.name: profile for profile in profiles}
    existing = list(existing)
    present = Counter(placement.profile for placement in existing)
    if present - wanted or any(count > by_name[name].most for name, count in wanted.items()):
        return None
    queue = sorted(
        (by_name[name] for name in (wanted - present).elements()), key=lambda profile: (-profile.size, profile.name)
    )
    found = _search(queue, existing)
    return None if found is None else sorted(found[len(existing) :], key=lambda placement: placement.start)


def solve(layout: Layout, profiles: Sequence[Profile]) -> list[Placement]:
    wanted = counts(layout, profiles)
    placements = place(wanted, profiles)
    if placements is None:
        rules = "; ".join(
            f"{profile.name} takes {profile.size} from {'/'.join(map(str, profile.starts))}, at most {profile.most}"
            for profile in profiles
            if profile.name in wanted
        )
        raise GpuError(f"{describe(wanted)} cannot fit on one card. In memory units: {rules}. {_choices(profiles)}")
    return placements


def describe(instances: Mapping[str, int]) -> str:
    return " + ".join(f"{count} x {name}" for name, count in sorted(instances.items())) or "no instances"


def _search(queue: list[Profile], placed: list[Placement]) -> list[Placement] | None:
    if not queue:
        return placed
    profile = queue[0]
    for start in profile.starts:
        if all(start + profile.size <= other.start or other.start + other.size <= start for other in placed):
            # Instances of one profile are alike, so only rising starts need to be tried.
            later = profile._replace(starts=[other for other in profile.starts if other > start])
            rest = [later if waiting.name == profile.name else waiting for waiting in queue[1:]]
            found = _search(rest, [*placed, Placement(profile.name, start, profile.size)])
            if found is not None:
                return found
    return None


def _find(name: str, profiles: Sequence[Profile]) -> Profile:
    for profile in profiles:
        if dotted(profile.name) == dotted(name):
            return profile
    raise GpuError(f"{name} is not a profile of this card. {_choices(profiles)}")


def _choices(profiles: Sequence[Profile]) -> str:
    listed = ", ".join(f"{profile.name} (up to {profile.most})" for profile in profiles)
    return f"Choose from {listed}; or use all-balanced, all-PROFILE or all-disabled."


def _balanced(profiles: Sequence[Profile]) -> Counter[str]:
    smallest_plain = {
        slices(profile.name)[0]: profile.name
        for profile in sorted(profiles, key=lambda profile: -profile.size)
        if profile.name.endswith("gb")
    }
    shape = BALANCED_BY_SLICES.get(max(smallest_plain, default=0))
    if shape is None or not shape.keys() <= smallest_plain.keys():
        raise GpuError(f"all-balanced is not defined for this card. {_choices(profiles)}")
    return Counter({smallest_plain[size]: count for size, count in shape.items()})
