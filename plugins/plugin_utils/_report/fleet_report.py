"""The result of a validation as plain data. It is the JSON report, and every other format is made from it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from ...module_utils._base.record import usable_cards
from .._hostplan.survey import Survey, facts_of, stated_count
from .._k8s.objects import KubeObject, full_name, gpu_requests, is_node_ready
from .._validate.verdict import Judged
from .card_entries import cards_of
from .table import NodeFinding, Row

Report = Mapping[str, Any]
PodsByNode = Mapping[str, Sequence[Mapping[str, Any]]]

FORMAT = 1  # docs/reports.md lists its fields
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def gpu_pods(unfinished_pods: Iterable[KubeObject]) -> PodsByNode:
    """Only names and counts are kept: a pod's spec may hold credentials."""
    by_node = defaultdict(list)
    for pod in unfinished_pods:
        if (node := pod["spec"].get("nodeName")) and (requests := gpu_requests(pod)):
            by_node[node].append({"name": full_name(pod), "requests": dict(requests)})
    return by_node


def node_entry(row: Row, judged: Judged, pods_by_node: PodsByNode | None) -> Row:
    survey, node = judged.survey, judged.node
    pods = pods_by_node.get(row["node"], []) if node and pods_by_node is not None else None
    used = None if pods is None else dict(sum((Counter(pod["requests"]) for pod in pods), Counter[str]()))
    free = None if used is None else {name: max(count - used.get(name, 0), 0) for name, count in row["found"].items()}
    return {
        **row,
        "passed": row["verdict"] == "ok",
        "schedulable": node and is_node_ready(node) and not node.get("spec", {}).get("unschedulable"),
        **_card_counts(survey),
        "gpus": cards_of(judged),
        "used": used,
        "free": free,
        "pods": pods,
    }


def fleet_report(nodes: Sequence[Row], findings: Sequence[NodeFinding], utc_time: datetime) -> Report:
    return {
        "format": FORMAT,
        "time": utc_time.strftime(TIME_FORMAT),
        "passed": all(node["passed"] for node in nodes),
        "findings": findings,
        "nodes": nodes,
    }


def findings_by_host(report: Report) -> Mapping[str, list[NodeFinding]]:
    by_host = defaultdict(list)
    for finding in report["findings"]:
        by_host[finding["node"]].append(finding)
    return by_host


def resource_names(node: Row) -> list[str]:
    return sorted({name for key in ("expected", "found", "used") for name in node[key] or ()})


def _card_counts(survey: Survey) -> dict[str, int | None]:
    if not (facts := facts_of(survey)):
        return {"cards_expected": stated_count(survey), "cards_found": None}
    on_bus = len(usable_cards(facts))
    # A broken driver lists no card, and has lost none.
    return {"cards_expected": stated_count(survey) or on_bus, "cards_found": len(facts["gpus"]) or on_bus}
