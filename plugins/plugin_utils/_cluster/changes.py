"""A change to the cluster that the plan can name before it is made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict


class Change(NamedTuple):
    title: str
    make: Callable[[], object]


class ChangesMade(TypedDict):
    changed: bool
    changes: list[str]


def make_changes(changes: Sequence[Change], check_mode: bool) -> ChangesMade:
    if not check_mode:
        for change in changes:
            change.make()
    return {"changed": bool(changes), "changes": [change.title for change in changes]}
