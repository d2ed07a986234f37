"""What is free on each node, and a verdict, as people read them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .._k8s.objects import only_gpus
from .._k8s.scheduling import repelling_taints
from .._text.table import table_lines
from .nodes import Node
from .words import counted, listed

Row = Mapping[str, Any]


def free_rows(nodes: Sequence[Node]) -> list[Row]:
    """One for each GPU resource of each node."""
    return [_row(node, resource) for node in nodes for resource in sorted(only_gpus(node.allocatable))]


def largest_pods(rows: Sequence[Row]) -> list[Row]:
    """The most of each resource that a pod with no toleration can get, and where. Shares are kept apart from cards."""
    largest: dict[tuple[str, bool], Row] = {}
    for row in rows:
        key = row["resource"], bool(row["sharing"])
        best = largest.setdefault(key, {"resource": key[0], "is_shared": key[1], "count": 0, "node": None})
        if not row["obstacles"] and row["free"] > best["count"]:
            largest[key] = {**best, "count": row["free"], "node": row["node"]}
    return [largest[key] for key in sorted(largest)]


def render_free(rows: Sequence[Row]) -> list[str]:
    if not rows:
        return ["No node offers a GPU. Run validate.yml to learn why."]
    table = [["NODE", "RESOURCE", "FREE", "OF", "HELD BY", "NOTES"]] + [
        [
            row["node"],
            row["resource"],
            str(row["free"]),
            str(row["allocatable"]),
            listed(row["held_by"], 2),
            _notes(row),
        ]
        for row in rows
    ]
    lines = table_lines(table)
    lines += ["", "The largest pod that fits now, with no toleration:"]
    for each in largest_pods(rows):
        most = f"{each['count']}, on {each['node']}" if each["count"] else "none"
        lines.append(f"  {each['resource']}{' (shares, not cards)' * each['is_shared']}: {most}")
    return lines


def render_verdict(verdict: Row) -> list[str]:
    lines = [f"Fits now: {'yes' if verdict['fits'] else 'no'}. {_sentence(verdict['reason'])}"]
    if verdict["held_by"]:
        lines.append(f"  GPUs that it could use are held by {listed(verdict['held_by'], 5)}.")
    is_news = not verdict["reason"].startswith(verdict["reason_empty"])
    why = f" {_sentence(verdict['reason_empty'])}" if is_news else ""
    lines.append(f"Fits on an empty cluster: {'yes' if verdict['fits_empty'] else 'no'}.{why}")
    return lines + [f"Warning: {warning}" for warning in verdict["warnings"]]


def _sentence(reason: str) -> str:
    """A resource's name keeps its case."""
    return f"{reason}." if reason.partition(" ")[0].endswith(":") else f"{reason[0].upper()}{reason[1:]}."


def _row(node: Node, resource: str) -> Row:
    sharing, free = node.sharing(resource), node.free
    return {
        "node": node.name,
        "resource": resource,
        "allocatable": node.allocatable[resource],
        "free": free[resource],
        "held_by": [name for name, gpus in node.holders if resource in gpus],
        "sharing": sharing and sharing._asdict(),
        "obstacles": list(dict.fromkeys(taint.describe() for taint in repelling_taints(node.source)))
        + ["no room for another pod"] * (not free["pods"]),
    }


def _notes(row: Row) -> str:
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
