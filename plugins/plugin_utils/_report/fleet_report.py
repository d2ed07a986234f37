"""The result of a validation as plain data. It is the JSON report, and every other format is made from it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from ...module_utils._base.record import usable_cards
from .._cluster.offerings import HAMI_QUOTAS, Dra, Offering
from .._hostplan.survey import Survey, facts_of, stated_count
from .._k8s.objects import GPU_RESOURCE, KubeObject, full_name, gpu_requests, is_node_ready, name_of
from .._k8s.resource_slices import Pool, held_devices, holding_pods
from .._validate.finding import NodeFinding
from .._validate.verdict import Judged
from .idle_gpus import idle_gpus
from .report_types import FORMAT, TIME_FORMAT, Closed, NodeEntry, Offer, PodEntry, Report, Row, WhyUseUnknown
from .units import UNKNOWN, hardware_of

PodsByNode = Mapping[str, list[PodEntry]]


def gpu_pods(unfinished_pods: Iterable[KubeObject]) -> dict[str, list[PodEntry]]:
    """Only names and counts are kept: a pod's spec may hold credentials."""
    by_node: dict[str, list[PodEntry]] = defaultdict(list)
    for pod in unfinished_pods:
        if (node := pod["spec"].get("nodeName")) and (requests := gpu_requests(pod)):
            by_node[node].append({"name": full_name(pod), "requests": dict(requests)})
    return by_node


def add_claims(by_node: dict[str, list[PodEntry]], claims: Iterable[KubeObject], pools: Iterable[Pool]) -> None:
    """A claim that several pods share is counted under the first, and one that no pod has under its own name."""
    devices = {device.id: (pool.node, device.resource) for pool in pools for device in pool.devices if pool.node}
    for claim in claims:
        if not (held := [devices[device] for device in held_devices(claim) if device in devices]):
            continue
        entries = by_node.setdefault(str(held[0][0]), [])
        for number, name in enumerate(holding_pods(claim) or [full_name(claim)]):
            entry = next((entry for entry in entries if entry["name"] == name), None)
            if entry is None:
                entry = PodEntry(name=name, requests={})
                entries.append(entry)
            if number == 0:
                entry["requests"] = dict(Counter(entry["requests"]) + Counter(resource for _node, resource in held))


def node_entry(
    row: Row,
    judged: Judged,
    pods_by_node: PodsByNode | None,
    has_claims: bool = False,
    card_users: Mapping[str, str] | None = None,
) -> NodeEntry:
    """`card_users` has the names of the pods that have a process on a card, by their uids."""
    node, hardware, facts = judged.node, hardware_of(judged), facts_of(judged.survey)
    pods, used, free = None, None, None
    why_use_unknown = _why_use_unknown(judged.offering, pods_by_node is not None, has_claims)
    if node and pods_by_node is not None and not why_use_unknown:
        pods = pods_by_node.get(name_of(node), [])
        used = dict(sum((Counter(pod["requests"]) for pod in pods), Counter[str]()))
        free = {resource: max(count - used.get(resource, 0), 0) for resource, count in (row["found"] or {}).items()}
    offers: list[Offer] = [
        {
            "resource": resource,
            **hardware.units.get(resource, UNKNOWN),
            "expected": _count(row["expected"], resource),
            "found": _count(row["found"], resource),
            "used": _count(used, resource),
            "free": _count(free, resource),
        }
        for resource in sorted({*(row["expected"] or ()), *(row["found"] or ()), *(used or ())} - set(HAMI_QUOTAS))
    ]
    closed = _why_closed(node) if node else None
    cards_expected, cards_found = _card_counts(judged.survey)
    return {
        **row,
        "passed": row["state"] != "failed",
        "schedulable": closed is None if node else None,
        "closed": closed,
        "offering": judged.offering.kind if judged.offering else None,
        "served_by": judged.offering.title if judged.offering else None,
        "cards_expected": cards_expected,
        "cards_found": cards_found,
        "gpus": hardware.cards,
        "used": used,
        "free": free,
        "why_use_unknown": why_use_unknown,
        "offers": offers,
        "pods": pods,
        "idle": idle_gpus(pods, facts, card_users or {}) if facts and pods is not None else None,
        "serials": {gpu["bus_id"]: gpu.get("serial") for gpu in facts["gpus"]} if facts else None,
    }


def fleet_report(nodes: list[NodeEntry], findings: list[NodeFinding], utc_time: datetime) -> Report:
    return {
        "format": FORMAT,
        "time": utc_time.strftime(TIME_FORMAT),
        "passed": all(node["passed"] for node in nodes),
        "findings": findings,
        "nodes": nodes,
    }


def playbook_of(report: Report) -> str:
    """Whose kind of results it holds."""
    if any(node["burn_in"] for node in report["nodes"]):
        return "burn_in"
    return "job_test" if any(node["job_test"] for node in report["nodes"]) else "validate"


def findings_by_host(report: Report) -> Mapping[str, list[NodeFinding]]:
    by_host = defaultdict(list)
    for finding in report["findings"]:
        by_host[finding["node"]].append(finding)
    return by_host


def _count(counts: Mapping[str, int] | None, resource: str) -> int | None:
    return None if counts is None else counts.get(resource, 0)


def _why_use_unknown(offering: Offering | None, has_pods: bool, has_claims: bool) -> WhyUseUnknown | None:
    if offering is None:
        return "no-node"
    if not has_pods:
        return "no-pod-list"
    if not isinstance(offering, Dra):
        return None if all(map(GPU_RESOURCE.fullmatch, offering.offered())) else "other-resource"
    if offering.is_readable and not offering.is_countable:
        return "divided-on-demand"
    return None if offering.is_readable and has_claims else "no-dra-list"


def _why_closed(node: KubeObject) -> Closed | None:
    if not is_node_ready(node):
        return "not Ready"
    return "cordoned" if node.get("spec", {}).get("unschedulable") else None


def _card_counts(survey: Survey) -> tuple[int | None, int | None]:
    """Expected, and found."""
    if not (facts := facts_of(survey)):
        return stated_count(survey), None
    on_bus = len(usable_cards(facts))
    # A broken driver lists no card, and has lost none.
    return stated_count(survey) or on_bus, len(facts["gpus"]) or on_bus
