"""What the page's search and filter are told of each node."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._nvidia.plugin_config import PREFIX
from .._validate.finding import NodeFinding
from .report_types import NodeEntry, Offer, UnitKind
from .units import model_label

UNIT_WORDS: dict[UnitKind, str] = {
    "card": "whole cards",
    "instance": "instances",
    "time-slice": "shared shares time-slices time-sliced time-slicing timeslicing",
    "mps-share": "shared shares mps",
    "unknown": "",
}


def kinds(node: NodeEntry, findings: Sequence[NodeFinding]) -> list[str]:
    """The values of the filter's choices that take the node in, and whether its pods can be searched."""
    test = node["burn_in"] or node["job_test"]
    applies = {
        "warning": node["state"] == "partly-checked" and findings,
        "not-measured": test and test["outcome"] == "not-measured",
        "closed": node["closed"],
        "pods-known": node["pods"] is not None,
    }
    return ["node", node["state"], *(kind for kind, holds in applies.items() if holds)]


def card_count(node: NodeEntry) -> int:
    return sum(not card["pooled"] for card in node["gpus"]) or len(_tested_models(node))


def model_words(node: NodeEntry) -> str:
    return _spellings(map(model_label, [*(card["name"] for card in node["gpus"]), *_tested_models(node)]))


def offer_words(offer: Offer, node: NodeEntry) -> str:
    """Each way in which a person may name the offer."""
    resource = offer["resource"]
    model = _spellings([offer["model"]]) if offer["model"] else model_words(node)
    profile = f"mig {offer['profile']}" if offer["profile"] else ""
    return " ".join((resource, resource.removeprefix(PREFIX), model, profile, UNIT_WORDS[offer["unit"]]))


def _tested_models(node: NodeEntry) -> list[str]:
    return [card["model"] for card in node["job_test"]["cards"]] if node["job_test"] else []


def _spellings(labels: Iterable[str]) -> str:
    return " ".join(f"{label} {label.replace('-', ' ')}" for label in dict.fromkeys(labels))
