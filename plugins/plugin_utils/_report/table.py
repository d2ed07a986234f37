"""The validation table, and the findings under it."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._k8s.objects import describe_resources, gpu_resources, name_of
from .._validate.finding import Finding
from .._validate.verdict import Judged
from .card_entries import cards_of, driver_of, sharing_of

Row = Mapping[str, Any]
NodeFinding = Mapping[str, Any]  # what Finding.of returns

HOST_LIST_WIDTH = 120


class Group(NamedTuple):
    """The findings that have one id."""

    findings: list[NodeFinding]

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(finding["node"] for finding in self.findings))

    @property
    def is_uniform(self) -> bool:
        return len({(finding["message"], finding["next"]) for finding in self.findings}) == 1


def group_findings(findings: Sequence[NodeFinding]) -> list[Group]:
    """Errors first, and then the most widespread."""
    by_id = defaultdict(list)
    for finding in findings:
        by_id[finding["severity"], finding["id"]].append(finding)
    groups = map(Group, by_id.values())
    return sorted(groups, key=lambda group: (group.findings[0]["severity"] != "error", -len(group.hosts)))


def row_for(judged: Judged, findings: Sequence[Finding], smoke: str | None) -> Row:
    survey, node = judged.survey, judged.node
    models = Counter((card["name"], card["pooled"]) for card in cards_of(judged))
    broken = next((finding.layer for finding in findings if finding.severity == "error"), None)
    return {
        "host": survey["host"],
        "node": node and name_of(node),
        "cards": ", ".join(f"{'?' if pooled else count} x {name}" for (name, pooled), count in models.items()),
        "driver": driver_of(survey, node),
        "sharing": sharing_of(judged),
        "expected": judged.capacity,
        "found": node and gpu_resources(node, "allocatable"),
        "smoke_test": smoke,
        "verdict": f"FAILED: {broken}" if broken else "ok",
    }


def render(rows: Sequence[Row], findings: Sequence[NodeFinding]) -> list[str]:
    has_smoke = any(row["smoke_test"] for row in rows)
    table = [["NODE", "CARDS", "DRIVER", "SHARING", "EXPECTED", "FOUND", *["SMOKE TEST"] * has_smoke, "VERDICT"]]
    for row in rows:
        name = row["host"] if row["node"] in (None, row["host"]) else f"{row['host']} ({row['node']})"
        expected, found = (describe_resources(row[key]).split() for key in ("expected", "found"))
        cells = [name, row["cards"], row["driver"], row["sharing"], expected[0], found[0]]
        table.append([cell or "-" for cell in (*cells, *[row["smoke_test"]] * has_smoke, row["verdict"])])
        for line in range(1, max(len(expected), len(found))):
            table.append([""] * 4 + ["".join(each[line : line + 1]) for each in (expected, found)])
    widths = [max(len(cells[column]) for cells in table if column < len(cells)) for column in range(len(table[0]))]
    lines = ["  ".join(cell.ljust(widths[column]) for column, cell in enumerate(cells)).rstrip() for cells in table]
    return lines + [""] * bool(findings) + [line for group in group_findings(findings) for line in _entry(group)]


def describe_finding(finding: NodeFinding, subject: str | None = None) -> str:
    kind = finding["layer"] if finding["severity"] == "error" else f"{finding['layer']}, warning"
    message = finding["message"].rstrip(".")
    return f"{subject or finding['node']}: [{kind}] {message}. Next: {finding['next']} ({finding['id']})"


def _entry(group: Group) -> Iterator[str]:
    hosts, first = group.hosts, group.findings[0]
    if len(hosts) == 1:
        yield from map(describe_finding, group.findings)
        return
    yield describe_finding(first, f"{len(hosts)} nodes" + ("" if group.is_uniform else f", such as {first['node']}"))
    for line in textwrap.wrap(", ".join(hosts), HOST_LIST_WIDTH, break_long_words=False, break_on_hyphens=False):
        yield f"  {line}"
