"""Changing values in a file of containerd's, so that every other setting and comment stays."""

from __future__ import annotations

import copy
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document
from .._intent.documents import PAST_LIMITS, check_limits

try:
    import tomlkit
except ImportError:
    HAS_TOMLKIT = False
else:
    HAS_TOMLKIT = True

Keys = Sequence[str]
Table = dict[str, Any]  # of TOML

MAX_CHARACTERS = 1 << 20
MAX_DOTS = 1000
BOM = "\ufeff"
TABLES_OF_NAMES = ("plugins", "runtimes")  # their keys are names, in which letter case counts


def parse(text: str, subject: str = "containerd's config") -> Table:
    if len(text) > MAX_CHARACTERS:
        raise GpuError(f"{subject} is longer than the limit of {MAX_CHARACTERS} characters.")
    # tomllib's time grows with the square of a dotted key's length.
    if any(part.count(".") > MAX_DOTS for part in re.split(r"[\n=,]", text)):
        raise GpuError(f"{subject} cannot be read. {PAST_LIMITS}")
    try:
        config = tomllib.loads(text.removeprefix(BOM))
        check_limits(config)
        repr(config)  # raises on an integer too long to write back
    except (ValueError, RecursionError) as error:
        raise GpuError(f"{subject} is not valid TOML: {error}") from error
    except GpuError as error:
        raise GpuError(f"{subject} cannot be read. {error}") from error
    return config


def as_spelt(config: Table, keys: Keys) -> list[str]:
    """As this config writes them. containerd reads a setting in any letter case; of two, the later in ASCII wins."""
    spelt: list[str] = []
    table: object = config
    for key in keys:
        present = table if isinstance(table, dict) else {}
        is_a_name = bool(spelt) and spelt[-1].lower() in TABLES_OF_NAMES
        alike = [] if is_a_name else [other for other in present if other.lower() == key.lower()]
        spelt.append(max(alike, default=key))
        table = present.get(spelt[-1])
    return spelt


def table_at(config: Table, keys: Keys) -> Table:
    table = config
    for key in as_spelt(config, keys):
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise GpuError(f"In containerd's config, {key} must be a table.")
    return table


def value_at(config: Table, keys: Keys) -> Any:
    """None where the config does not have it."""
    return table_at(config, keys[:-1]).get(as_spelt(config, keys)[-1])


def leaves(table: Document, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, (*keys, key))
        else:
            yield (*keys, key), value


def set_values(text: str, keys: Keys, values: Document) -> str:
    """Whichever way the text is edited, it is accepted only if it parses to exactly what was meant."""
    config = parse(text)
    changes = {
        as_spelt(config, (*keys, key))[-1]: value
        for key, value in values.items()
        if not isinstance(value, dict) and value_at(config, (*keys, key)) != value
    }
    if changes:
        keys = as_spelt(config, keys)
        table = expected = copy.deepcopy(config)
        for key in keys:
            table = table.setdefault(key, {})
        table.update(changes)
        text = first_that_parses_to(expected, _edits(text, keys, changes))
    for key, value in values.items():
        if isinstance(value, dict):
            text = set_values(text, (*keys, key), value)
    return text


def first_that_parses_to(expected: Table, candidates: Iterable[str]) -> str:
    for candidate in candidates:
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(candidate) == expected:
                return candidate
    raise GpuError(
        "containerd's config is laid out in a way that cannot be edited safely. Edit its nvidia handler by hand."
    )


def _edits(text: str, keys: Keys, values: Document) -> Iterator[str]:
    if not HAS_TOMLKIT:
        raise GpuError("The controller lacks the Python package tomlkit. Run: pip install -r requirements.txt")
    header = ".".join(key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key) for key in keys)
    try:
        settings = "".join(f"  {line}\n" for line in tomlkit.dumps(values).splitlines())
    except tomlkit.exceptions.ConvertError as error:
        raise GpuError("TOML has no null. Give each of kubeadm_cluster_containerd_settings a value.") from error
    block = f"\n[{header}]\n{settings}"
    if not text.endswith("\n"):
        block = f"\n{block}"
    yield text + (block.replace("\n", "\r\n") if "\r\n" in text else block)
    # The table has a header already, or is written inline.
    with suppress(tomlkit.exceptions.TOMLKitError):
        document = tomlkit.parse(text)
        table: Any = document
        for key in keys:
            if key not in table:
                table[key] = tomlkit.inline_table()
            table = table[key]
        table.update(values)
        yield tomlkit.dumps(document)
