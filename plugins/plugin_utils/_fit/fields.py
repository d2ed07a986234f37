"""Walking a manifest that no API server has checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import whole_number, word

MAX_REPLICAS = 100_000


def api_group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0].lower()


@dataclass
class Trail:
    """The paths that were looked at in one object. What is left over may be misplaced."""

    opened: set[str] = field(default_factory=set)  # mappings in which a key was looked up
    read: set[str] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)  # known to decide nothing, whatever they hold
    closed: set[str] = field(default_factory=set)  # mappings all of whose right keys are in `read`


@dataclass(frozen=True)
class Field:
    """A value with its path, so that an error can name it. One that is absent reads as empty."""

    value: Any
    path: str
    trail: Trail = field(default_factory=Trail)

    def at(self, *keys: str) -> Field:
        found = self
        for key in keys:
            mapping = found.mapping()
            # Read as absent, a misspelt `resources` would make any job fit.
            for given in () if key in mapping else mapping:
                if key.lower() in (word(given), f"{word(given)}s"):
                    raise found.error(f"has the key {given}, which Kubernetes spells {key}")
            self.trail.opened.add(found.path)
            found = found.child(key)
            self.trail.read.add(found.path)
        return found

    def child(self, key: str) -> Field:
        """As `at`, but it leaves no trail."""
        separator = " " if self.path.endswith(":") else "."
        return Field(self.mapping().get(key), f"{self.path}{separator}{key}", self.trail)

    def pass_over(self, *keys: str) -> None:
        self.trail.passed_over.update(self.child(key).path for key in keys)

    def has_no_keys_but(self, others: str) -> None:
        """Name the keys that Kubernetes knows here, beside those that are read."""
        self.trail.closed.add(self.path)
        self.trail.read.update(self.child(key).path for key in others.split())

    def mapping(self) -> Mapping[str, Any]:
        if self.value is not None and not isinstance(self.value, Mapping):
            raise self.error(f"must be a mapping, and is {self.value!r:.60}")
        return self.value or {}

    def entries(self) -> dict[str, Field]:
        return {str(key): self.at(key) for key in self.mapping()}

    def elements(self) -> list[Field]:
        if self.value is not None and not isinstance(self.value, list):
            raise self.error(f"must be a list, and is {self.value!r:.60}")
        return [Field(item, f"{self.path}[{index}]", self.trail) for index, item in enumerate(self.value or ())]

    def required(self) -> Field:
        if not self.value:
            raise self.error("is missing or empty. Check its spelling and indentation")
        return self

    def text(self) -> str:
        """A label's value is often left without quotes, and YAML then reads true or 8."""
        if isinstance(self.value, (Mapping, list)):
            raise self.error("must be one value, not a mapping or a list")
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return "" if self.value is None else str(self.value).strip()

    def is_true(self) -> bool:
        return self.text().lower() == "true"

    def replicas(self, default: int) -> int:
        return default if self.value is None else whole_number(self.value, self.path, 0, MAX_REPLICAS)

    def ceiling(self) -> int:
        """An upper bound on replicas. People write 2147483647 for none."""
        return MAX_REPLICAS if len(self.text()) > 5 and self.text().isdecimal() else self.replicas(MAX_REPLICAS)

    def one_of(self, *choices: str) -> str:
        """Spelt as Kubernetes spells it, whatever the letter case."""
        spellings = {choice.lower(): choice for choice in choices}
        if self.text().lower() not in spellings:
            raise self.error(f"is {self.value!r:.60}. Set it to one of {', '.join(filter(None, choices))}")
        return spellings[self.text().lower()]

    def error(self, problem: str) -> GpuError:
        return GpuError(f"{self.path} {problem}.")
