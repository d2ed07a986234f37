"""The result of gpu_validate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from .._k8s.objects import name_of
from .._validate.finding import NodeFinding
from .._validate.smoke import Outcome
from .._validate.verdict import Judged
from .report_types import Row
from .table import describe_finding, row_for


class Summary(TypedDict):
    nodes: list[Row]
    findings: list[NodeFinding]
    errors: dict[str, str]  # by host
    passed: list[str]


def summarise(judged: Sequence[Judged], smoke: Mapping[str, Outcome]) -> Summary:
    rows, findings = [], []
    for host in judged:
        survey, node, verdict = host.survey, host.node, host.verdict
        outcome = smoke.get(name_of(node)) if node else None
        found = verdict.findings + ([outcome.finding] if outcome and outcome.finding else [])
        rows.append(row_for(host, found, outcome.summary if outcome else None))
        findings += [finding.of(survey["host"]) for finding in found]
    errors = {finding["node"]: describe_finding(finding) for finding in findings if finding["severity"] == "error"}
    passed = [row["host"] for row in rows if row["host"] not in errors and row["state"] != "out-of-service"]
    return {"nodes": rows, "findings": findings, "errors": errors, "passed": passed}
