"""The fleet's totals. Whole cards, MIG instances and shares are never added together, nor are two models."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .report_types import NodeEntry, Offer


class Total(NamedTuple):
    offer: Offer  # one of those that were added, for its resource and unit
    nodes: int
    found: int
    used: int | None
    free: int  # on nodes that take pods
    free_on_failed: int  # of those
    closed: int  # unused on nodes that take none


def totals_of(nodes: Sequence[NodeEntry]) -> list[Total]:
    alike = defaultdict(list)
    for node in nodes:
        for offer in node["offers"]:
            if offer["unit"] != "unknown" and offer["found"] is not None:
                key = offer["unit"], offer["model"] or "", offer["profile"] or "", offer["shares"], offer["resource"]
                alike[key].append((node, offer))
    return [_total(alike[key]) for key in sorted(alike)]


def hosts_not_added(nodes: Sequence[NodeEntry]) -> list[str]:
    return [
        node["host"] for node in nodes if any(offer["unit"] == "unknown" and offer["found"] for offer in node["offers"])
    ]


def _total(members: list[tuple[NodeEntry, Offer]]) -> Total:
    offers = [offer for _node, offer in members]
    unused = [(node, offer["free"] or 0) for node, offer in members]
    return Total(
        offer=offers[0],
        nodes=len(members),
        found=sum(offer["found"] or 0 for offer in offers),
        used=None if offers[0]["used"] is None else sum(offer["used"] or 0 for offer in offers),
        free=sum(count for node, count in unused if node["schedulable"]),
        free_on_failed=sum(count for node, count in unused if node["schedulable"] and not node["passed"]),
        closed=sum(count for node, count in unused if not node["schedulable"]),
    )
