"""The cards that HAMi's device plugin lists on a Node for HAMi's scheduler."""

from __future__ import annotations

import json
from typing import NamedTuple

REGISTER_ANNOTATION = "hami.io/node-nvidia-register"


class HamiCard(NamedTuple):
    shares: int
    is_healthy: bool
    is_partitioned: bool


def registered_cards(annotation: str) -> list[HamiCard] | None:
    """None for a form that is not known."""
    try:
        if annotation.lstrip().startswith("["):
            # Go leaves out what is zero or false.
            return [
                HamiCard(int(card.get("count", 0)), bool(card.get("health")), card.get("mode") == "mig")
                for card in json.loads(annotation)
            ]
        # Older releases write ID,SHARES,MEMORY,CORES,MODEL,NUMA,HEALTH and then perhaps INDEX,MODE, and a colon.
        rows = [entry.split(",") for entry in annotation.split(":") if entry.strip()]
        return [HamiCard(int(row[1]), row[6] == "true", row[-1] == "mig") for row in rows] or None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError):
        return None
