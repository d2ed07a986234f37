"""What validation says about a node."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from .registry.entry import Severity
from .registry.sections import ENTRIES


class NodeFinding(TypedDict):
    """A finding as the reports and a task's result give it."""

    node: str
    layer: str
    id: str
    message: str
    next: str
    expected: object
    found: object
    severity: Severity


class _Fields(NamedTuple):
    id: str  # LAYER.SLUG, from the registry
    message: str
    next: str
    expected: Any
    found: Any
    severity: Severity


class Finding(_Fields):
    """The next step and the severity are the registry's, unless this case knows better."""

    __slots__ = ()

    def __new__(
        cls,
        id: str,
        message: str,
        next: str | None = None,
        expected: object = None,
        found: object = None,
        severity: Severity | None = None,
    ) -> Finding:
        return super().__new__(
            cls, id, message, next or ENTRIES[id].next, expected, found, severity or ENTRIES[id].severity
        )

    @property
    def layer(self) -> str:
        return self.id.partition(".")[0]

    def of(self, node: str) -> NodeFinding:
        return {
            "node": node,
            "layer": self.layer,
            "id": self.id,
            "message": self.message,
            "next": self.next,
            "expected": self.expected,
            "found": self.found,
            "severity": self.severity,
        }


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def up_to_first_break(*checks: Iterable[Finding]) -> list[Finding]:
    """One cause gives one finding: what lies beyond a broken layer is not looked at."""
    findings = []
    for check in checks:
        for finding in check:
            findings.append(finding)
            if finding.severity == "error":
                return findings
    return findings
