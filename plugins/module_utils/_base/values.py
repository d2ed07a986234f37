"""Values as people type them: numbers in quotes, any letter case, stray spaces."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import GpuError

SEPARATORS = re.compile(r"[-_ ]")
WHOLE_NUMBER = re.compile(r"\+?([0-9]{1,9})(\.0+)?")

# A mapping in another program's format, such as Helm's values or the plugin's config.
Document = Mapping[str, Any]  # in a format that another program owns, such as chart values

TRUE_WORDS, FALSE_WORDS = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def word(value: object) -> str:
    return str(value).strip().lower()


def is_unset(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def whole_number(value: object, name: str, least: int, most: int) -> int:
    match = WHOLE_NUMBER.fullmatch(word(value))
    if not match or not least <= int(match[1]) <= most:
        raise GpuError(f"{name} is {value!r:.60}. Set it to a whole number from {least} to {most}.")
    return int(match[1])


def switch(value: object, name: str) -> bool:
    if word(value) not in TRUE_WORDS + FALSE_WORDS:
        raise GpuError(f"{name} is {value!r:.60}. Set it to true or false.")
    return word(value) in TRUE_WORDS


def choice(value: object, name: str, choices: Sequence[str]) -> str:
    """Hyphens, underscores and spaces do not count, so timeSlicing is time-slicing."""
    for candidate in choices:
        if SEPARATORS.sub("", word(value)) == candidate.replace("-", ""):
            return candidate
    raise GpuError(f"{name} is {value!r:.60}. Set it to one of {', '.join(choices)}.")


def optional_choice(value: object, name: str, choices: Sequence[str]) -> str | None:
    return None if value is None else choice(value, name, choices)


def merged(base: Document, over: Document) -> dict[str, Any]:
    """Merge as Helm merges values: mappings key by key, all else replaced."""
    result = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result
