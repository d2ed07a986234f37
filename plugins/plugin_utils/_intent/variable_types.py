"""One variable's value in its type, whether it came from YAML, an INI inventory or -e key=value."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import switch, whole_number
from .documents import check_limits, load_yaml

MAX_NUMBER = 86_400
LARGER_LIMITS = {"gpu_drain_timeout": 30 * 86_400}  # a roll may wait for a training job


def typed(name: str, value: Any, kind: str) -> Any:
    """`kind` is the variable's type in the argument spec."""
    if kind == "bool":
        return switch(value, name)
    if kind == "int":
        return whole_number(value, name, 0, LARGER_LIMITS.get(name, MAX_NUMBER))
    if kind in ("str", "path"):
        return _text(name, value).strip()
    value = structured(name, value)
    if kind == "list":
        return [_text(f"An element of {name}", element, is_element=True) for element in _listed(name, value)]
    if kind == "dict" and not isinstance(value, dict):
        raise GpuError(f"{name} must be a mapping, like {{key: value}}.")
    return value


def structured(name: str, value: Any) -> Any:
    """INI inventories and -e key=value give maps and lists as text."""
    is_text = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    try:
        check_limits(value)
        return load_yaml(_spaced(value.strip()), name) if is_text else value
    except GpuError as error:
        is_cut = is_text and not value.rstrip().endswith(("}", "]"))
        hint = f" If it was cut at a space, quote it twice: -e \"{name}='...'\"." if is_cut else ""
        raise GpuError(f"{name}: {error}{hint}") from error


def _spaced(text: str) -> str:
    """A shell or an INI host line turns {"a":1} into {a:1}, which YAML would read as the one key a:1."""
    if re.search(r"[\"'\n]", text):
        return text
    pieces, brackets = re.split(r"([][{},])", text), []
    for index, piece in enumerate(pieces):
        if piece in ("{", "["):
            brackets.append(piece)
        elif piece in ("}", "]"):
            del brackets[-1:]
        elif brackets[-1:] == ["{"] and ": " not in piece:
            pieces[index] = piece.replace(":", ": ", 1)
    return "".join(pieces)


def _text(name: str, value: object, is_element: bool = False) -> str:
    if value is None or isinstance(value, (float, bool, dict, list)):
        # A host line loses one pair of quotes before its values are typed.
        ways = (
            f""". An INI inventory does the same: write ="..." under [group:vars], and {name}='"..."' on a host line"""
        )
        problem = f"{name} must be text, and YAML read it as {type(value).__name__}"
        raise GpuError(f"{problem}. Put it in quotes{'' if is_element else ways}.")
    return str(value)


def _listed(name: str, value: object) -> list[Any]:
    """Commas part a list, as Ansible has it. A space might part words or belong to one, so it is not guessed at."""
    if isinstance(value, str):
        parts = [part.strip() for part in value.split(",") if part.strip()]
        value = parts if all(len(part.split()) == 1 for part in parts) else value
    if not isinstance(value, list):
        raise GpuError(f"{name} must be a list, like [first, second].")
    return value
