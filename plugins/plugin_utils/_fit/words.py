"""Pods, amounts and lists as a person would say them."""

from __future__ import annotations

from collections.abc import Sequence

NOT_KNOWN = "it is not known, as "
NUMBERS = ("no", "a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"{'an' if noun.startswith(tuple('aeiou')) else 'a'} {noun}"
    return f"{NUMBERS[count] if count < len(NUMBERS) else count} {noun}s"


def listed(items: Sequence[str], most: int = 3) -> str:
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most else items
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def amount(resource: str, value: int) -> str:
    if resource == "cpu":
        return f"{value / 1000:g}"
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    return f"{value / 1024**3:.4g}Gi" if is_bytes else str(value)


def sentence(clause: str) -> str:
    """A resource's name, which a colon follows, keeps its case."""
    return f"{clause}." if clause.partition(" ")[0].endswith(":") else f"{clause[0].upper()}{clause[1:]}."
