"""A burn-in's table: a line for each card."""

from __future__ import annotations

from collections.abc import Sequence

from .._validate.burn_in.results import CardResult, CopyName, Outcome
from .report_types import Row

COPIES: dict[CopyName, str] = {
    "on-card": "on the card",
    "to-card": "to the card",
    "from-card": "from the card",
    "to-peer": "to a peer",
}
OUTCOMES: dict[Outcome, str] = {"passed": "passed", "failed": "FAILED", "not-measured": "not measured"}


def burn_in_cells(rows: Sequence[Row]) -> list[list[str]]:
    """Each host's own line gives its verdict, which also takes in its health and DCGM's test."""
    table = [["NODE", "CARD", "MODEL", "TESTED", *(f"{name.upper()} GB/s" for name in COPIES), "VERDICT"]]
    for row in rows:
        burn_in = row["burn_in"]
        verdict = row["verdict"]
        if burn_in and burn_in["dcgm"]:
            verdict += f" (DCGM: {OUTCOMES[burn_in['dcgm']]})"
        table.append([row["host"], "", row["cards"] or "-", "", *("" for __ in COPIES), verdict])
        table += map(_card_cells, burn_in["cards"] if burn_in else ())
    return table


def _card_cells(card: CardResult) -> list[str]:
    figures = dict.fromkeys(COPIES, "-")
    for measurement in card["measurements"]:
        figure = f"{measurement['gb_per_second']:.1f}"
        figures[measurement["name"]] = figure if measurement["passed"] else f"{figure} SLOW"
    tested = f"{card['tested_mib']} MiB" if card["tested_mib"] else "-"
    return ["", card["name"], card["model"], tested, *figures.values(), OUTCOMES[card["outcome"]]]
