"""The scheduler's rules for one requirement of a node affinity, and for one toleration."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .objects import KubeObject, labels_of, name_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RULE_LISTS = ("matchExpressions", "matchFields")


class Requirement(NamedTuple):
    key: str
    operator: str
    values: list[str]
    is_about_name: bool

    def holds(self, node: KubeObject) -> bool:
        found = name_of(node) if self.is_about_name else labels_of(node).get(self.key)
        if self.operator in ("In", "NotIn"):
            return (found in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (found is not None) == (self.operator == "Exists")
        if found is None or not (_is_integer(found) and len(self.values) == 1 and _is_integer(self.values[0])):
            return False
        return int(found) > int(self.values[0]) if self.operator == "Gt" else int(found) < int(self.values[0])


class Toleration(NamedTuple):
    key: str
    value: str | None  # None for any
    effect: str

    def covers(self, taint: Mapping[str, str]) -> bool:
        return (
            self.key in ("", taint["key"])
            and self.value in (None, taint.get("value") or "")
            and self.effect in ("", taint["effect"])
        )


def _is_integer(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9]{1,18}", text))
