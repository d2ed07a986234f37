"""Give cards their MIG layouts. nvidia-smi exits 0 on several failures, so only what is read back counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from .._base.errors import GpuError
from .._base.holders import find_holders, without_modesetting
from .._smi.command import Smi
from .._smi.xml_report import parse_report, sysfs_bus_id
from .change import MigChange, MigState, change_for
from .listings import parse_instances, parse_profiles
from .solver import DISABLED, Layout, describe


class Outcome(NamedTuple):
    changed: list[str]
    reboot_needed: list[str]


class Card:
    """One GPU, always named by its UUID: without one, nvidia-smi acts on every GPU."""

    def __init__(self, smi: Smi, bus_id: str) -> None:
        self.smi, self.bus_id = smi, bus_id
        self.uuid = self._find_uuid()
        self.minor = -1
        self.said = ""
        self.touched = False

    def read(self) -> MigState:
        answer = self.smi.ask("-i", self.uuid, "-q", "-x")
        if answer.status:
            raise GpuError(f"GPU {self.bus_id} cannot be read: {answer.text}")
        gpu = parse_report(answer.text)["gpus"][0]
        self.minor = -1 if gpu["minor"] is None else gpu["minor"]
        if not gpu["mig_capable"]:
            return MigState(False, False, [], [])
        profiles = parse_profiles(self._list("-lgip"), self._list("-lgipp"))
        instances = parse_instances(self._list("-lgi"), self._list("-lci")) if gpu["mig_enabled"] else {}
        # nvidia-smi was asked about one GPU, so each table has one key at most.
        return MigState(
            gpu["mig_enabled"],
            gpu["mig_pending"],
            next(iter(instances.values()), []),
            next(iter(profiles.values()), []),
        )

    def check(self, change: MigChange, may_destroy: bool) -> None:
        if change.destroy and not may_destroy:
            raise GpuError(
                f"GPU {self.bus_id} has MIG instances that would be destroyed. Set gpu_allow_disruption: true."
            )
        if (change.destroy or change.switch_mode) and (holders := find_holders([self.minor])):
            raise GpuError(f"GPU {self.bus_id} is in use by {', '.join(holders)}. Stop that, then run again.")

    def converge(self, layout: Layout, change: MigChange) -> bool:
        """Return False if the mode is left pending, which only a reboot ends."""
        enable = layout != DISABLED
        if change.destroy:
            self._order("mig", "-dci")
            self._order("mig", "-dgi")
            self._require(not self.read().instances, "kept its instances")
        if change.switch_mode:
            with without_modesetting():
                self._order("-mig", str(int(enable)))
        state = self.read()
        if state.enabled != enable and state.pending == enable:
            return False
        self._require(state.enabled == enable, f"did not turn MIG {'on' if enable else 'off'}")
        self._require(not enable or bool(state.profiles), "lists no MIG profiles")
        ids = {profile.name: profile.id for profile in state.profiles}
        if create := change_for(state, layout).create:
            self._order("mig", "-cgi", ",".join(f"{ids[new.profile]}:{new.start}" for new in create), "-C")
            state = self.read()
        found = describe(Counter(instance.profile for instance in state.instances))
        self._require(not change_for(state, layout).is_needed, f"was left with {found}")
        return True

    def _find_uuid(self) -> str:
        listing = self.smi.ask("--query-gpu=pci.bus_id,uuid", "--format=csv,noheader").text
        for bus_id, __, uuid in (row.partition(", ") for row in listing.splitlines()):
            if sysfs_bus_id(bus_id) == sysfs_bus_id(self.bus_id):
                return uuid
        raise GpuError(f"The driver has no GPU at {self.bus_id}. nvidia-smi said: {listing}")

    def _list(self, option: str) -> str:
        return self.smi.ask("mig", "-i", self.uuid, option).text

    def _order(self, *arguments: str) -> None:
        self.touched = True
        self.said = self.smi.ask(*arguments, "-i", self.uuid).text

    def _require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            said = " ".join(line for line in self.said.splitlines() if not line.startswith("Successfully"))
            raise GpuError(f"GPU {self.bus_id} {otherwise}. nvidia-smi said: {said} A new run carries on from here.")


def apply_layouts(layouts: Mapping[Card, Layout], may_destroy: bool, dry_run: bool = False) -> Outcome:
    """Every card is checked before any is touched."""
    changes = {card: change_for(card.read(), layout) for card, layout in layouts.items()}
    changes = {card: change for card, change in changes.items() if change.is_needed}
    for card, change in changes.items():
        card.check(change, may_destroy)
    pending = [] if dry_run else [card for card, change in changes.items() if not card.converge(layouts[card], change)]
    return Outcome([card.bus_id for card in changes], [card.bus_id for card in pending])
