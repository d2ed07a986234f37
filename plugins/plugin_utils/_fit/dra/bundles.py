"""Requests whose devices must agree in an attribute, such as MIG instances of one card."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..._k8s.resource_slices import Device, DeviceId

Devices = frozenset[DeviceId]


class Bundle(NamedTuple):
    attributes: tuple[str, ...]
    needs: frozenset[tuple[Devices, int]]  # the devices that would do, and how many of them

    @property
    def devices(self) -> Devices:
        return frozenset().union(*(devices for devices, _amount in self.needs))

    def times_in(self, present: Iterable[Device]) -> int:
        """How often these devices of one node can serve it."""
        alike: dict[tuple[str | None, ...], set[DeviceId]] = {}
        for device in present:
            alike.setdefault(tuple(_value(device, name) for name in self.attributes), set()).add(device.id)
        return sum(self._times(frozenset(devices)) for values, devices in alike.items() if None not in values)

    def _times(self, devices: Devices) -> int:
        """By Hall's theorem, the scarcest union of the requests' sets decides."""
        needs = [(wanted & devices, amount) for wanted, amount in self.needs]
        unions = _unions(wanted for wanted, _amount in needs)
        return min(len(union) // sum(amount for wanted, amount in needs if wanted <= union) for union in unions)


def _unions(sets: Iterable[Devices]) -> set[Devices]:
    unions: set[Devices] = set()
    for devices in sets:
        unions |= {devices, *(union | devices for union in unions)}
    return unions


def _value(device: Device, attribute: str) -> str | None:
    """With its type. A driver may leave its own domain out of the name."""
    attributes = device.source.get("attributes") or {}
    typed = attributes.get(attribute) or attributes.get(attribute.removeprefix(f"{device.id[0]}/"))
    return str(typed) if typed else None
