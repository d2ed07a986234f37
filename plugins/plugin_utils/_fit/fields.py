"""Walking a manifest that no API server has checked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import whole_number, word

MAX_REPLICAS = 100_000


class Field(NamedTuple):
    """A value with its path, so that an error can name it. One that is absent reads as empty."""

    value: Any
    path: str

    def at(self, *keys: str) -> Field:
        found = self
        for key in keys:
            mapping = found._holding(Mapping, "a mapping", {})
            # Read as absent, a misspelt `resources` would make any job fit.
            for given in () if key in mapping else mapping:
                if key.lower() in (word(given), f"{word(given)}s"):
                    raise found.error(f"has the key {given}, which Kubernetes spells {key}")
            found = Field(mapping.get(key), f"{found.path}.{key}")
        return found

    def entries(self) -> dict[str, Field]:
        return {str(key): self.at(key) for key in self._holding(Mapping, "a mapping", {})}

    def elements(self) -> list[Field]:
        return [Field(each, f"{self.path}[{index}]") for index, each in enumerate(self._holding(list, "a list", []))]

    def text(self) -> str:
        """A label's value is often left without quotes, and YAML then reads true or 8."""
        if isinstance(self.value, (Mapping, list)):
            raise self.error("must be one value, not a mapping or a list")
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return "" if self.value is None else str(self.value).strip()

    def replicas(self, default: int) -> int:
        return default if self.value is None else whole_number(self.value, self.path, 0, MAX_REPLICAS)

    def one_of(self, *choices: str) -> str:
        """Spelt as Kubernetes spells it, whatever the letter case."""
        spellings = {each.lower(): each for each in choices}
        if self.text().lower() not in spellings:
            raise self.error(f"is {self.value!r:.60}. Set it to one of {', '.join(filter(None, choices))}")
        return spellings[self.text().lower()]

    def error(self, problem: str) -> GpuError:
        return GpuError(f"{self.path} {problem}.")

    def _holding(self, kind: type, name: str, empty: Any) -> Any:
        if self.value is not None and not isinstance(self.value, kind):
            raise self.error(f"must be {name}, and is {self.value!r:.60}")
        return self.value or empty
