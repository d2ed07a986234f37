"""What k8s-rdma-shared-dev-plugin makes of its config."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from . import Refused

Card = Mapping[str, Any]  # vendor, device and interface
FIELDS = {"vendors": "vendor", "deviceIDs": "device", "ifNames": "interface"}


def resources_of(config: Mapping[str, Any], cards: Sequence[Card]) -> dict[str, tuple[int, list[Card]]]:
    """Each with its count and its cards. One that has no card is still registered, at 0."""
    resources = {}
    for entry in config["configList"]:
        if not re.fullmatch(r"\w+", entry["resourceName"], re.ASCII):
            raise Refused(f'resource name "{entry["resourceName"]}" contains invalid characters')
        if not any((selectors := entry.get("selectors", {})).values()):
            raise Refused("a resource has no selectors")
        chosen = [
            card for card in cards if all(card[FIELDS[key]] in names for key, names in selectors.items() if names)
        ]
        name = f"{entry.get('resourcePrefix', 'rdma')}/{entry['resourceName']}"
        resources[name] = (entry["rdmaHcaMax"] if chosen else 0, chosen)
    return resources
