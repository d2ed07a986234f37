"""What is free on each node, a verdict, and a pod's explanation, as people read them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .._k8s.objects import only_gpus
from .._k8s.scheduling import repelling_taints
from .._nvidia.dra import is_dra_resource
from .._text.table import table_lines
from .nodes import Node
from .results import FreeRow, LargestPod, PodExplanation, Verdict
from .warnings import NOT_CHECKED
from .words import NOT_KNOWN, counted, listed, sentence


def free_rows(nodes: Sequence[Node], adds_tolerations: bool | None = None) -> list[FreeRow]:
    """One for each GPU resource of each node."""
    return [_row(node, name, adds_tolerations) for node in nodes for name in _gpu_names(node)]


def largest_pods(rows: Sequence[FreeRow]) -> list[LargestPod]:
    """The most of each resource that a pod with no toleration can get, and where. Shares are kept apart from cards."""
    largest: dict[tuple[str, bool], LargestPod] = {}
    for row in rows:
        resource, is_shared = key = row["resource"], bool(row["sharing"])
        best = largest.setdefault(key, {"resource": resource, "is_shared": is_shared, "count": 0, "node": None})
        if not row["obstacles"] and row["free"] > best["count"]:
            best["count"], best["node"] = row["free"], row["node"]
    return [largest[key] for key in sorted(largest)]


def render_free(rows: Sequence[FreeRow]) -> list[str]:
    if not rows:
        return ["No node offers a GPU. Run validate.yml to learn why."]
    table = [["NODE", "RESOURCE", "FREE", "OF", "HELD BY", "NOTES"]]
    for row in rows:
        counts = str(row["free"]), str(row["allocatable"])
        table.append([row["node"], row["resource"], *counts, listed(row["held_by"], 2), _notes(row)])
    lines = [*table_lines(table), "", "The largest pod that fits now, with no toleration:"]
    for largest in largest_pods(rows):
        resource = f"{largest['resource']} (shares, not cards)" if largest["is_shared"] else largest["resource"]
        most = f"{largest['count']}, on {largest['node']}" if largest["count"] else "none"
        lines.append(f"  {resource}: {most}")
    return lines


def render_verdict(verdict: Verdict) -> list[str]:
    if verdict["unknown"]:
        answer = f"Fits now: unknown. {sentence(verdict['reason'])}"
        return [answer, *_reservations(verdict["warnings"], verdict["not_checked"])]
    lines = [f"Fits now: {'yes' if verdict['fits'] else 'no'}. {sentence(verdict['reason'])}"]
    if verdict["held_by"]:
        lines.append(f"  GPUs that it could use are held by {listed(verdict['held_by'], 5)}.")
    is_repeated = verdict["reason"].startswith(verdict["reason_empty"])
    why = "" if is_repeated else f" {sentence(verdict['reason_empty'])}"
    answer = "yes" if verdict["fits_empty"] else "no"
    if verdict["reason_empty"].startswith(NOT_KNOWN):
        answer, why = "unknown", f" {sentence(verdict['reason_empty'].removeprefix(NOT_KNOWN))}"
    lines.append(f"Fits on an empty cluster: {answer}.{why}")
    lines += [sentence(update["reason"]) for update in verdict["rolling_updates"] if update["can_finish"]]
    return lines + _reservations(verdict["warnings"], verdict["not_checked"])


def render_pod(explanation: PodExplanation) -> list[str]:
    lines = [sentence(explanation["summary"])]
    for cause in explanation["causes"]:
        lines += [f"  Cause: {sentence(cause['cause'])}", f"  Next: {cause['cure']}"]
    return lines + _reservations(explanation["warnings"], explanation["not_checked"])


def _reservations(warnings: Sequence[str], not_checked: Sequence[str]) -> list[str]:
    lines = [f"Warning: {warning}" for warning in warnings if not warning.startswith(NOT_CHECKED)]  # said below
    if not_checked:
        lines.append(f"Not checked: {'; '.join(not_checked)}.")
    return lines


def _gpu_names(node: Node) -> list[str]:
    return sorted([*only_gpus(node.allocatable), *filter(is_dra_resource, node.allocatable)])


def _row(node: Node, resource: str, adds_tolerations: bool | None) -> FreeRow:
    free, taints = node.free, repelling_taints(node.source)
    if adds_tolerations:
        taints = [taint for taint in taints if (taint.key, taint.effect) != (resource, "NoSchedule")]
    obstacles = list(dict.fromkeys(taint.describe() for taint in taints))
    if not free["pods"]:
        obstacles.append("no room for another pod")
    return {
        "node": node.name,
        "resource": resource,
        "allocatable": node.allocatable[resource],
        "free": free[resource],
        "held_by": [name for name, gpus in node.holders if resource in gpus],
        "sharing": None if is_dra_resource(resource) else node.sharing(resource),
        "obstacles": obstacles,
    }


def _notes(row: FreeRow) -> str:
    if not (sharing := row["sharing"]):
        return "; ".join(row["obstacles"])
    is_mps = sharing["method"] == "mps"
    shares = "MPS shares" if is_mps else "time-slices"
    if sharing["replicas"]:
        device = "instance" if "/mig-" in row["resource"] else "card"
        shares += f" of {counted(math.ceil(row['allocatable'] / sharing['replicas']), device)}"
        if sharing["memory_mib"]:
            shares += f", {sharing['memory_mib'] // sharing['replicas']} MiB each{'' if is_mps else ', not enforced'}"
    return "; ".join([*row["obstacles"], shares])
