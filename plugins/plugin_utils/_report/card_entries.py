"""A node's cards and how they are divided: from its facts, or from GFD's labels where it could not be read."""

from __future__ import annotations

from contextlib import suppress

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, MigDevice, NodeRecord, usable_cards
from .._hostplan.survey import facts_of
from .._k8s.objects import labels_of
from .._nvidia.capacity import unshared_capacity
from .._nvidia.devices import compute_gpus
from .._nvidia.gfd_labels import GfdLabels, SharingMethod
from .._nvidia.plugin_config import GPU, PREFIX, parse_config
from .._validate.verdict import Judged
from .report_types import Card, CardSource, Device

UNKNOWN_MODEL = "unknown"


class CardReader:
    """Devices are named and shared as the node's plugin config says, or else as its labels do."""

    def __init__(self, judged: Judged) -> None:
        node = judged.node or {}
        self.version = judged.plugin_version
        self.labels = GfdLabels(labels_of(node))
        self.capacity = judged.offering.offered("capacity") if judged.offering else {}
        self.config = None
        with suppress(GpuError):  # a live config that the plugin refuses, which a finding explains
            self.config = None if judged.config is None else parse_config(judged.config, self.version)
        self.strategy = self.config.strategy if self.config else self.labels.mig_strategy
        self.facts = facts_of(judged.survey)
        # A host that offers GPUs and has no nvidia-smi runs its driver in a container, so the labels know more.
        if self.facts and _lacks_driver(self.facts) and self.labels.device().count and self.capacity:
            self.facts = None

    @property
    def driver_version(self) -> str | None:
        return self.facts["driver_version"] if self.facts else self.labels.driver_version

    def cards(self) -> list[Card]:
        if not self.facts:
            return self._from_labels()
        if gpus := compute_gpus(self.facts):
            return [self._from_driver(gpu) for gpu in gpus]
        return [_card("bus", f"10de:{card['pci_device']}", None, []) for card in usable_cards(self.facts)]

    def _from_driver(self, gpu: Gpu) -> Card:
        memory = gpu.get("memory_mib")
        card = _card("driver", gpu["name"], memory, [])
        card["index"] = gpu.get("index")
        if not gpu.get("mig_enabled"):
            card["devices"] = [self._device(GPU, None, memory)]
            return card
        card["mig"] = True
        card["memory_slices"] = max((profile["size"] for profile in gpu.get("mig_profiles", ())), default=None)
        devices = [self._instance(gpu, mig_device) for mig_device in gpu["mig_devices"]]
        card["devices"] = sorted(devices, key=lambda device: device["start"] or 0)
        return card

    def _instance(self, gpu: Gpu, mig_device: MigDevice) -> Device:
        resource = self._mig_resource(gpu, mig_device)
        device = self._device(resource, mig_device.get("profile"), mig_device.get("memory_mib"))
        for instance in gpu.get("mig_instances", ()):
            if instance["id"] == mig_device.get("gi"):
                device["start"], device["size"] = instance["start"], instance["size"]
        return device

    def _from_labels(self) -> list[Card]:
        """GFD counts MIG instances for the whole node, so they come as one pooled entry."""
        gpu = self.labels.device()
        if gpu.profile:  # the single strategy, under which the labels of `gpu` describe instances
            return [_pool(gpu.model, [self._device(GPU, gpu.profile, gpu.memory_mib) for __ in range(gpu.count)])]
        instances = []
        for name in self.labels.mig_names:
            labelled, resource = self.labels.device(name), self._labelled_resource(name)
            instances += [self._device(resource, labelled.profile, labelled.memory_mib) for __ in range(labelled.count)]
        whole, count = self._device(GPU, None, gpu.memory_mib), gpu.count
        offered = self.capacity.get(whole["resource"] or GPU, 0)
        if instances or (offered and self.strategy == "mixed"):  # gpu.count takes in the cards with MIG on
            count = min(count, offered // (whole["shares"] or 1))
        cards = [_card("labels", gpu.model, gpu.memory_mib, [whole.copy()]) for __ in range(count)]
        if instances:
            cards.append(_pool(self.labels.device(self.labels.mig_names[0]).model or gpu.model, instances))
        return cards

    def _device(self, resource: str | None, profile: str | None, memory_mib: int | None) -> Device:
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

    def _mig_resource(self, gpu: Gpu, device: MigDevice) -> str | None:
        if self.strategy in ("single", "mixed"):
            with suppress(GpuError):  # an instance that the plugin refuses, which a finding explains
                return next(iter(unshared_capacity([{**gpu, "mig_devices": [device]}], self.strategy, self.version)))
        return None

    def _labelled_resource(self, name: str) -> str:
        """Before 0.20 the plugin drops a profile's suffix, such as .me, which GFD keeps."""
        is_offered = self.capacity.keys() & {PREFIX + name, f"{PREFIX}{name}.shared"}
        return PREFIX + (name if is_offered else "".join(name.partition("gb")[:2]))

    def _sharing(self, resource: str) -> tuple[SharingMethod | None, int, bool]:
        """The method, the number of shares, and whether the resource's name gains .shared."""
        if self.config:
            sharing = self.config.sharing
            method: SharingMethod = "mps" if sharing.method == "mps" else "time-slicing"
            return method, max(sharing.replicas(resource), default=1), sharing.rename
        labelled = self.labels.device(resource)
        return labelled.method, labelled.replicas or 1, f"{resource}.shared" in self.capacity


def _lacks_driver(facts: NodeRecord) -> bool:
    return not facts["gpus"] and facts["driver"]["state"] == "absent"


def _card(source: CardSource, name: str | None, memory_mib: int | None, devices: list[Device]) -> Card:
    return {
        "source": source,
        "name": name or UNKNOWN_MODEL,
        "memory_mib": memory_mib,
        "index": None,
        "mig": False,
        "memory_slices": None,
        "pooled": False,
        "devices": devices,
    }


def _pool(model: str | None, instances: list[Device]) -> Card:
    return {**_card("labels", model, None, instances), "mig": True, "pooled": True}
