"""What the registry holds about a finding, and how findings are grouped on the troubleshooting page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]

RUN_SITE = "Run site.yml."
READ_KERNEL_LOG = "Read `dmesg | grep NVRM` on the node, then drain the node and reboot it."


class Entry(NamedTuple):
    """Both texts are whole sentences that stand alone: a reader comes to one row by searching for its id."""

    meaning: str
    next: str  # the advice of a finding that gives none of its own
    severity: Severity = "error"  # likewise


class Section(NamedTuple):
    title: str
    entries: Mapping[str, Entry]  # by id
    notes: str = ""  # Markdown, which follows the section's table
