"""The layout of a table in a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row, with the columns aligned. A short row is empty in its last columns."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
