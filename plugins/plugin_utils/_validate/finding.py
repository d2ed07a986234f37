"""What validation says about a node."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class Finding(NamedTuple):
    id: str  # LAYER.SLUG; stable, and listed in docs/troubleshooting.md
    message: str
    next: str
    expected: Any = None
    found: Any = None
    severity: str = "error"

    @property
    def layer(self) -> str:
        return self.id.partition(".")[0]

    def of(self, node: str | None) -> dict[str, Any]:
        return {"node": node, "layer": self.layer, **self._asdict()}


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
