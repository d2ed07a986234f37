"""What one of a node's resources is. nvidia.com/gpu may be a card, a MIG instance or a share of either."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from .._cluster.offerings import Dra, Hami
from .._hostplan.sharing import describe_sharing
from .._k8s.objects import GPU_RESOURCE
from .._k8s.resource_slices import Pool
from .._nvidia.dra import resource_name
from .._nvidia.gfd_labels import SharingMethod
from .._validate.verdict import Judged
from .card_entries import UNKNOWN_MODEL, CardReader
from .report_types import Card, Device, Unit, UnitKind

NOT_CHECKED = "not checked"
UNKNOWN: Unit = {"unit": "unknown", "model": None, "profile": None, "shares": None, "memory_per_share_mib": None}


class Hardware(NamedTuple):
    cards: list[Card]
    units: dict[str, Unit]  # by resource; one that is missing is UNKNOWN
    driver: str | None
    sharing: str | None  # for people


def hardware_of(judged: Judged) -> Hardware:
    reader = CardReader(judged)
    cards = reader.cards()
    if isinstance(judged.offering, Dra) and judged.offering.pool and judged.offering.is_countable:
        for device in (device for card in cards for device in card["devices"]):
            device["resource"] = resource_name(device["profile"])
            device.update({"sharing": None, "shares": 1, "memory_per_share_mib": device["memory_mib"]})
        return Hardware(cards, _dra_units(judged.offering.pool), reader.driver_version, "DRA")
    # With these, each pod's own request says how much of a card it gets.
    is_divided_on_demand = isinstance(judged.offering, (Hami, Dra))
    units = {} if is_divided_on_demand else _units(reader, cards)
    unexplained = reader.capacity.keys() - units.keys()
    sharing: str | None
    if reader.config and judged.config is not None:
        sharing = describe_sharing(judged.config, reader.version)
    elif unexplained or is_divided_on_demand:
        sharing = NOT_CHECKED
        for card in cards:
            for device in card["devices"]:
                if device["resource"] and device["resource"] not in units:
                    device.update({"sharing": None, "shares": None, "memory_per_share_mib": None})
    else:
        sharing = _describe(reader, units) if reader.capacity or not reader.facts else None
    return Hardware(cards, units, reader.driver_version, sharing)


def _dra_units(pool: Pool) -> dict[str, Unit]:
    units: dict[str, Unit] = {}
    for resource in pool.offers(with_tainted=True):
        devices = [device for device in pool.devices if device.resource == resource]
        models = {model_label(name) for device in devices if (name := device.attribute("productName"))}
        profile = devices[0].attribute("profile")
        units[resource] = {
            "unit": _kind(None, profile),
            "model": " + ".join(sorted(models)) or None,
            "profile": profile,
            "shares": 1,
            "memory_per_share_mib": None,
        }
    return units


def _units(reader: CardReader, cards: list[Card]) -> dict[str, Unit]:
    devices: dict[str, list[Device]] = defaultdict(list)
    models: dict[str, set[str]] = defaultdict(set)
    for card in cards:
        for device in card["devices"]:
            if resource := device["resource"]:
                devices[resource].append(device)
                models[resource].add(model_label(card["name"]))
    has_other_names = not all(map(GPU_RESOURCE.fullmatch, reader.capacity))  # such as Volcano's or KubeVirt's
    units = {
        resource: _unit_of_devices(devices[resource], models[resource] - {UNKNOWN_MODEL})
        for resource in devices
        if _explains(devices[resource], reader.capacity.get(resource, 0)) and not has_other_names
    }
    for resource in reader.capacity.keys() - devices.keys():
        labelled = reader.labels.device(resource)
        if labelled.replicas and not labelled.count:  # a cloud's labels, which describe the cards and do not count them
            units[resource] = {
                "unit": _kind(labelled.method, labelled.profile),
                "model": labelled.model,
                "profile": labelled.profile,
                "shares": labelled.replicas,
                "memory_per_share_mib": None,
            }
    return units


def model_label(name: str) -> str:
    """One spelling for the driver's name and for that in the labels of any version of GFD."""
    return "-".join(re.sub(r"[^\w. -]", "", name).split())


def _explains(devices: list[Device], capacity: int) -> bool:
    """Whether the Node's capacity can be these devices. It is not when the plugin shares them in another way."""
    shares = {device["shares"] or 1 for device in devices}
    if len(shares) > 1:
        return False
    per_device = shares.pop()
    if capacity in (0, per_device * len(devices)):
        return True
    # Some may be lost or hidden. But four cards that offer 4 are whole, as likely as one card in four shares.
    is_fewer = capacity < per_device * len(devices) and capacity % per_device == 0
    return is_fewer and (per_device == 1 or capacity > len(devices))


def _unit_of_devices(devices: list[Device], models: set[str]) -> Unit:
    profile = " + ".join(sorted({device["profile"] for device in devices if device["profile"]})) or None
    sizes = {device["memory_per_share_mib"] for device in devices}
    return {
        "unit": _kind(devices[0]["sharing"], profile),
        "model": " + ".join(sorted(models)) or None,
        "profile": profile,
        "shares": devices[0]["shares"],
        "memory_per_share_mib": sizes.pop() if len(sizes) == 1 else None,
    }


def _kind(method: SharingMethod | None, profile: str | None) -> UnitKind:
    if method:
        return "mps-share" if method == "mps" else "time-slice"
    return "instance" if profile else "card"


def _describe(reader: CardReader, units: dict[str, Unit]) -> str | None:
    if not units:
        return None
    parts = []
    if any(unit["profile"] for unit in units.values()):
        parts.append("MIG" if reader.strategy == "none" else f"MIG {reader.strategy}")
    methods = {"time-slice": "time-slicing", "mps-share": "mps"}
    parts += sorted(
        {f"{methods[unit['unit']]} x{unit['shares']}" for unit in units.values() if unit["unit"] in methods}
    )
    return ", ".join(parts) or "none"
