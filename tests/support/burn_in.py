"""Readings such as the module gpu_card_test gives, for a node's facts."""

from typing import Any

HEALTHY = {
    "tested_mib": 14000,
    "wrong_words": 0,
    "rated": 320.0,
    "on_card": 240.0,
    "to_card": 12.0,
    "from_card": 13.0,
    "is_near": True,
}


def readings_for(facts: Any, dcgm: Any = None, stop: Any = None, **first_card: Any) -> dict[str, Any]:
    """The first card has these figures, and this stop, in place of a healthy card's."""
    devices: list[dict[str, Any]] = [
        {
            **{"index": gpu["index"], "uuid": gpu["uuid"], "model": gpu["name"], "profile": None, "instance": None},
            **{"figures": dict(HEALTHY), "stop": None},
        }
        for gpu in facts["gpus"]
    ]
    devices[0]["figures"] |= first_card
    devices[0]["stop"] = stop
    return {"devices": devices, "dcgm": dcgm}
