"""Sorting things into groups by what they share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TypeVar

Member = TypeVar("Member")


def groups_of(keys_of: Mapping[Member, Collection[str]]) -> list[list[Member]]:
    """Two that share a key are in one group, and so are all that such pairs lead to. The order is kept."""
    sharing: dict[str, list[Member]] = defaultdict(list)
    for member, keys in keys_of.items():
        for key in keys:
            sharing[key].append(member)
    first_of: dict[Member, Member] = {}
    groups: dict[Member, list[Member]] = defaultdict(list)
    for member in keys_of:
        reached = [member]
        while reached:
            if (other := reached.pop()) not in first_of:
                first_of[other] = member
                reached += [mate for key in keys_of[other] for mate in sharing.pop(key, ())]
        groups[first_of[member]].append(member)
    return list(groups.values())
