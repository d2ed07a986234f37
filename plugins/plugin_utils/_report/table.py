"""The validation table, and the findings under it."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from .._k8s.objects import describe_resources, name_of
from .._text.table import table_lines
from .._validate.finding import Finding, NodeFinding, has_error
from .._validate.verdict import Judged
from .burn_in_table import burn_in_cells
from .job_test_table import job_test_cells
from .report_types import NodeState, Row
from .units import NOT_CHECKED, hardware_of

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
        alone = finding["node"] if finding["id"] == "repair.fenced" else None  # each is a line for a card's vendor
        by_id[finding["severity"], finding["id"], alone].append(finding)
    groups = map(Group, by_id.values())
    return sorted(groups, key=lambda group: (group.findings[0]["severity"] != "error", -len(group.hosts)))


def row_for(judged: Judged, findings: Sequence[Finding], smoke: str | None) -> Row:
    node, hardware = judged.node, hardware_of(judged)
    models = Counter((card["name"], card["pooled"]) for card in hardware.cards)
    broken = next((finding.layer for finding in findings if finding.severity == "error"), None)
    state = _state(judged, findings)
    verdict = state.replace("-", " ") if state in ("not-measured", "out-of-service") else "ok"
    return {
        "host": judged.survey["host"],
        "node": name_of(node) if node else None,
        "cards": ", ".join(f"{'?' if pooled else count} x {name}" for (name, pooled), count in models.items()),
        "driver": hardware.driver,
        "sharing": hardware.sharing,
        "expected": judged.capacity,
        "found": judged.offering.offered() if judged.offering else None,
        "rdma": judged.rdma,
        "smoke_test": smoke,
        "verdict": f"FAILED: {broken}" if broken else verdict,
        "state": state,
        "burn_in": judged.burn_in,
        "job_test": judged.job_test,
    }


def _state(judged: Judged, findings: Sequence[Finding]) -> NodeState:
    if has_error(findings):
        return "failed"
    if judged.survey["kind"] == "out-of-service":
        return "out-of-service"
    test = judged.burn_in or judged.job_test
    if test and test["outcome"] != "passed":
        return "not-measured"
    is_whole = test or (judged.survey["kind"] == "surveyed" and judged.capacity is not None)
    if not is_whole or any(finding.id.endswith(".not-checked") for finding in findings):
        return "partly-checked"
    return "warning" if findings else "ok"


def render(rows: Sequence[Row], findings: Sequence[NodeFinding]) -> list[str]:
    lines = table_lines(test_cells(rows) or _validation_cells(rows))
    if findings:
        lines.append("")
    return lines + [line for group in group_findings(findings) for line in _entry(group)]


def test_cells(rows: Sequence[Row]) -> list[list[str]]:
    """Empty for a validation."""
    if any(row["burn_in"] for row in rows):
        return burn_in_cells(rows)
    return job_test_cells(rows) if any(row["job_test"] for row in rows) else []


def _validation_cells(rows: Sequence[Row]) -> list[list[str]]:
    has_smoke_test = any(row["smoke_test"] for row in rows)
    last_titles = ["SMOKE TEST", "VERDICT"] if has_smoke_test else ["VERDICT"]
    table = [["NODE", "CARDS", "DRIVER", "SHARING", "EXPECTED", "FOUND", *last_titles]]
    for row in rows:
        table += _cells(row, has_smoke_test)
    return table


def _cells(row: Row, has_smoke_test: bool) -> list[list[str]]:
    """A host has one line for each of its resources."""
    name = row["host"] if row["node"] in (None, row["host"]) else f"{row['host']} ({row['node']})"
    expected = [NOT_CHECKED] if row["expected"] is None else describe_resources(row["expected"]).split()
    first_counts, *more_counts = zip_longest(expected, describe_resources(row["found"]).split(), fillvalue="")
    if rdma := row["rdma"]:
        asked = describe_resources(rdma["expected"]).split() if rdma["expected"] else []
        more_counts += zip_longest(asked, describe_resources(rdma["found"]).split(), fillvalue="")
    cells = [name, row["cards"], row["driver"], row["sharing"], *first_counts]
    if has_smoke_test:
        cells.append(row["smoke_test"])
    first_line = [cell or "-" for cell in (*cells, row["verdict"])]
    return [first_line, *(["", "", "", "", *counts] for counts in more_counts)]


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
