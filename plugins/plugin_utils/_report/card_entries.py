"""A node's cards and how they are divided: from its facts, or from GFD's labels where it could not be read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, MigDevice, NodeRecord, usable_cards
from .._hostplan.sharing import describe_sharing
from .._hostplan.survey import Survey, facts_of
from .._k8s.objects import KubeObject, gpu_resources, labels_of
from .._nvidia.capacity import unshared_capacity
from .._nvidia.devices import compute_gpus
from .._nvidia.plugin_config import GPU, PREFIX, parse_config
from .._validate.verdict import Judged

Card = dict[str, Any]
Device = dict[str, Any]  # what the plugin hands out, whole or in shares: a card or a MIG instance

MAX_DEVICES = 512  # a label with a larger count is nonsense


def cards_of(judged: Judged) -> list[Card]:
    offer, facts = _Offer(judged), _telling_facts(judged.survey, judged.node)
    if not facts:
        return _from_labels(offer)
    return [_from_driver(gpu, offer) for gpu in compute_gpus(facts)] or [
        _card("bus", f"10de:{card['pci_device']}", None, []) for card in usable_cards(facts)
    ]


def driver_of(survey: Survey, node: KubeObject | None) -> str | None:
    if facts := _telling_facts(survey, node):
        return facts["driver_version"]
    labels = _gfd_labels(node)
    return ".".join(filter(None, (labels.get(f"cuda.driver.{part}") for part in ("major", "minor", "rev")))) or None


def sharing_of(judged: Judged) -> str | None:
    offer = _Offer(judged)
    if offer.config and judged.config is not None:
        return describe_sharing(judged.config, offer.version)
    devices = [device for card in _from_labels(offer) for device in card["devices"]]
    if _telling_facts(judged.survey, judged.node) or not devices:
        return None
    parts = [f"MIG {offer.strategy}"] if any(device["profile"] for device in devices) else []
    parts += sorted({f"{device['sharing']} x{device['shares']}" for device in devices if device["sharing"]})
    return ", ".join(parts) or "none"


def _telling_facts(survey: Survey, node: KubeObject | None) -> NodeRecord | None:
    """A host that offers GPUs and has no nvidia-smi runs its driver in a container, so the labels know more."""
    facts = facts_of(survey)
    if facts and not facts["gpus"] and facts["driver"]["state"] == "absent" and "gpu.count" in _gfd_labels(node):
        return None if gpu_resources(node or {}, "allocatable") else facts
    return facts


def _gfd_labels(node: KubeObject | None) -> dict[str, str]:
    return {key.removeprefix(PREFIX): value for key, value in labels_of(node or {}).items() if key.startswith(PREFIX)}


class _Offer:
    """How the node's devices are named and shared: by its plugin config, or else by its labels."""

    def __init__(self, judged: Judged) -> None:
        node = judged.node
        self.version = judged.plugin_version
        self.labels = _gfd_labels(node)
        self.capacity = gpu_resources(node or {}, "capacity")
        self.config = None
        with suppress(GpuError):  # a live config that the plugin refuses, which a finding explains
            self.config = None if judged.config is None else parse_config(judged.config, self.version)
        self.strategy = self.config.strategy if self.config else self.labels.get("mig.strategy", "none")

    def number(self, label: str) -> int | None:
        text = self.labels.get(label, "")
        return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None

    def count(self, name: str) -> int:
        count = self.number(f"{name}.count") or 0
        return count if count <= MAX_DEVICES else 0

    def device(self, resource: str | None, profile: str | None, memory_mib: int | None) -> Device:
        method, shares, is_renamed = self._sharing(resource) if resource else (None, 1, False)
        is_shared = shares > 1
        return {
            "resource": f"{resource}.shared" if is_shared and is_renamed else resource,
            "profile": profile,
            "start": None,
            "size": None,
            "memory_mib": memory_mib,
            "sharing": method if is_shared else None,
            "shares": shares,
            "memory_per_share_mib": memory_mib and memory_mib // shares,
        }

    def mig_resource(self, gpu: Gpu, device: MigDevice) -> str | None:
        if self.strategy in ("single", "mixed"):
            with suppress(GpuError):  # an instance that the plugin refuses, which a finding explains
                return next(iter(unshared_capacity([{**gpu, "mig_devices": [device]}], self.strategy, self.version)))
        return None

    def labelled_resource(self, name: str) -> str:
        """Before 0.20 the plugin drops a profile's suffix, such as .me, which GFD keeps."""
        is_offered = self.capacity.keys() & {PREFIX + name, f"{PREFIX}{name}.shared"}
        return PREFIX + (name if is_offered else "".join(name.partition("gb")[:2]))

    def _sharing(self, resource: str) -> tuple[str, int, bool]:
        if self.config:
            sharing = self.config.sharing
            return sharing.method, max(sharing.replicas(resource), default=1), sharing.rename
        name = resource.removeprefix(PREFIX)
        # GFD 0.14 names no method, and knows only one.
        method = "mps" if self.labels.get(f"{name}.sharing-strategy") == "mps" else "time-slicing"
        return method, self.number(f"{name}.replicas") or 1, f"{resource}.shared" in self.capacity


def _card(source: str, name: str | None, memory_mib: int | None, devices: list[Device], **known: Any) -> Card:
    unknown = {"index": None, "mig": False, "memory_slices": None, "pooled": False}
    return {
        "source": source,
        "name": name or "unknown",
        "memory_mib": memory_mib,
        **unknown,
        **known,
        "devices": devices,
    }


def _from_driver(gpu: Gpu, offer: _Offer) -> Card:
    name, memory, index = gpu["name"], gpu.get("memory_mib"), gpu.get("index")
    if not gpu.get("mig_enabled"):
        return _card("driver", name, memory, [offer.device(GPU, None, memory)], index=index)
    places: dict[int | None, dict[str, int]] = {
        each["id"]: {"start": each["start"], "size": each["size"]} for each in gpu.get("mig_instances", ())
    }
    devices = [
        offer.device(offer.mig_resource(gpu, device), device.get("profile"), device.get("memory_mib"))
        | places.get(device.get("gi"), {})
        for device in gpu["mig_devices"]
    ]
    devices.sort(key=lambda device: device["start"] or 0)
    width = max((profile["size"] for profile in gpu.get("mig_profiles", ())), default=None)
    return _card("driver", name, memory, devices, index=index, mig=True, memory_slices=width)


def _from_labels(offer: _Offer) -> list[Card]:
    """GFD counts MIG instances for the whole node, so they come as one pooled entry."""
    model, __, profile = offer.labels.get("gpu.product", "").removesuffix("-SHARED").partition("-MIG-")
    memory, count = offer.number("gpu.memory"), offer.count("gpu")
    if profile:  # the single strategy, under which the labels of `gpu` describe instances
        return [_pool(model, [offer.device(GPU, profile, memory) for __ in range(count)])]
    instances = [
        offer.device(offer.labelled_resource(name), name.removeprefix("mig-"), offer.number(f"{name}.memory"))
        for name in _mig_names(offer.labels)
        for __ in range(offer.count(name))
    ]
    whole = offer.device(GPU, None, memory)
    offered = offer.capacity.get(whole["resource"], 0)
    if instances or (offered and offer.strategy == "mixed"):  # gpu.count takes in the cards with MIG on
        count = min(count, offered // whole["shares"])
    cards = [_card("labels", model, memory, [whole]) for __ in range(count)]
    return [*cards, _pool(model if not cards else None, instances)] if instances else cards


def _mig_names(labels: Mapping[str, str]) -> list[str]:
    return sorted(key.removesuffix(".count") for key in labels if re.fullmatch(r"mig-.+\.count", key))


def _pool(model: str | None, instances: list[Device]) -> Card:
    return _card("labels", model, None, instances, mig=True, pooled=True)
