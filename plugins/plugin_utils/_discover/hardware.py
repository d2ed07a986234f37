"""What discovery says of one host's cards, its driver and its MIG choices."""

from __future__ import annotations

import re
from collections import Counter
from typing import TypedDict

from ...module_utils._base.record import Gpu, NodeRecord, usable_cards
from ...module_utils._mig.solver import describe
from .._hostplan.mig_plan import known_gpus
from .._hostplan.survey import Surveyed
from .._nvidia.mig_catalogue import find_model


class Hardware(TypedDict):
    cards: dict[str, int]  # by model
    driver: str  # the one that it has, or what site.yml would do
    mig_choices: dict[str, int]  # the most instances of each profile that one card takes
    mig_now: list[str]  # of each card that has MIG on


def hardware_of(survey: Surveyed) -> Hardware:
    facts = survey["facts"]
    gpus = known_gpus(facts)
    choices: dict[str, int] = {}
    for gpu in gpus:
        choices |= _mig_choices(gpu)
    return {
        "cards": dict(Counter(map(_model, gpus))),
        "driver": _driver(survey),
        "mig_choices": choices,
        "mig_now": [f"GPU {gpu['index']} has {describe(_instances(gpu))}" for gpu in gpus if gpu["mig_enabled"]],
    }


def group_name(facts: NodeRecord) -> str:
    """Such as tesla_t4_x2. A name that starts with a digit would not be valid."""
    models = Counter(map(_model, known_gpus(facts)))
    words = "_".join(f"{model.lower().removeprefix('nvidia ')}_x{count}" for model, count in sorted(models.items()))
    name = re.sub(r"[^a-z0-9]+", "_", words).strip("_")
    return name if name[:1].isalpha() else f"cards_{name}"


def has_cards(survey: Surveyed) -> bool:
    return bool(usable_cards(survey["facts"]))


def _model(gpu: Gpu) -> str:
    """Without a driver, the bus tells only an id."""
    known = find_model(None, gpu["pci_device"])
    return gpu["name"] or (known.title if known else f"PCI device 10de:{gpu['pci_device']}")


def _mig_choices(gpu: Gpu) -> dict[str, int]:
    if listed := gpu.get("mig_profiles"):
        return {profile["name"]: profile["most"] for profile in listed}
    known = find_model(gpu["name"], gpu["pci_device"]) if gpu["mig_capable"] else None
    return {profile.name: profile.most for profile in known.profiles} if known else {}


def _instances(gpu: Gpu) -> Counter[str]:
    return Counter(str(device["profile"]) for device in gpu["mig_devices"])


def _driver(survey: Surveyed) -> str:
    facts = survey["facts"]
    if refusal := survey["refusals"].get("driver"):
        return f"site.yml would refuse: {refusal}"
    if install := survey["work"]["driver"]["steps"].get("install"):
        return f"site.yml would {install}"
    if facts["driver"]["state"] == "working":
        return f"it has {facts['driver_version']}, which site.yml would keep"
    return f"the one that it has does not work: {facts['driver']['message']}"
