"""The devices that drivers for Dynamic Resource Allocation (DRA) publish, and the claims that hold them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .._nvidia.dra import resource_name
from .objects import KubeObject

DeviceId = tuple[str, str, str]  # driver, pool and name


class Device(NamedTuple):
    id: DeviceId
    source: KubeObject

    @property
    def name(self) -> str:
        return self.id[2]

    def attribute(self, name: str) -> str | None:
        """One of its driver's own, as text."""
        attributes = self.source.get("attributes") or {}
        typed = attributes.get(name) or attributes.get(f"{self.id[0]}/{name}") or {}
        return next(map(str, typed.values()), None)

    @property
    def card(self) -> str | None:
        return self.attribute("parentUUID") or self.attribute("uuid")

    @property
    def resource(self) -> str:
        return resource_name(self.attribute("profile"))

    @property
    def taints(self) -> list[KubeObject]:
        """Those that keep new claims off it."""
        return [taint for taint in self.source.get("taints") or () if taint["effect"] in ("NoSchedule", "NoExecute")]

    @property
    def is_divided_on_demand(self) -> bool:
        """By dynamic MIG or consumable shares, so that counting devices says nothing of the room."""
        return bool(self.source.get("consumesCounters") or self.source.get("allowMultipleAllocations"))


class Pool(NamedTuple):
    """The newest generation of a pool's slices, which is all that the scheduler uses."""

    driver: str
    node: str | None  # None where its devices are not those of one node
    devices: list[Device]
    generation: int
    slices: int
    announced_slices: int
    stale_slices: int  # of older generations

    @property
    def is_complete(self) -> bool:
        return self.slices >= self.announced_slices

    def offers(self, with_tainted: bool = False) -> dict[str, int]:
        """A card that may be passed to a virtual machine is listed a second time for that."""
        devices = (device for device in self.devices if device.attribute("type") != "vfio")
        return dict(Counter(device.resource for device in devices if with_tainted or not device.taints))


def pools_of(slices: Iterable[KubeObject]) -> list[Pool]:
    specs_of = defaultdict(list)
    for resource_slice in slices:
        spec = resource_slice["spec"]
        specs_of[spec["driver"], spec["pool"]["name"]].append(spec)
    pools = []
    for (driver, name), specs in specs_of.items():
        generation = max(spec["pool"]["generation"] for spec in specs)
        newest = [spec for spec in specs if spec["pool"]["generation"] == generation]
        devices = [
            Device((driver, name, device["name"]), device.get("basic") or device)  # v1beta1 has that wrapper
            for spec in newest
            for device in spec.get("devices") or ()
        ]
        node, announced = newest[0].get("nodeName"), newest[0]["pool"]["resourceSliceCount"]
        pools.append(Pool(driver, node, devices, generation, len(newest), announced, len(specs) - len(newest)))
    return pools


def held_devices(claim: KubeObject) -> list[DeviceId]:
    """Access for monitoring takes a device from nobody."""
    allocation = (claim.get("status") or {}).get("allocation") or {}
    results = (allocation.get("devices") or {}).get("results") or ()
    return [(result["driver"], result["pool"], result["device"]) for result in results if not result.get("adminAccess")]


def holding_pods(claim: KubeObject) -> list[str]:
    users = (claim.get("status") or {}).get("reservedFor") or ()
    return [f"{claim['metadata']['namespace']}/{user['name']}" for user in users if user["resource"] == "pods"]
