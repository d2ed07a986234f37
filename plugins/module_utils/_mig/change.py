"""What stands between a card's MIG state and its layout. The plan and the node decide by this one rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .listings import Instance
from .solver import DISABLED, Layout, Placement, Profile, counts, place, solve


class MigState(NamedTuple):
    enabled: bool
    pending: bool
    instances: Sequence[Instance]
    profiles: Sequence[Profile]  # empty if the card will not list them until MIG is on


class MigChange(NamedTuple):
    switch_mode: bool
    destroy: bool
    create: list[Placement]

    @property
    def is_needed(self) -> bool:
        return self.switch_mode or self.destroy or bool(self.create)


def change_for(state: MigState, layout: Layout) -> MigChange:
    enable = layout != DISABLED
    switch_mode = (state.enabled, state.pending) != (enable, enable)
    if not enable or not state.profiles:
        return MigChange(switch_mode, not enable and bool(state.instances), [])
    from_empty = solve(layout, state.profiles)
    if all(instance.is_whole for instance in state.instances):
        existing = [instance.placement for instance in state.instances]
        missing = place(counts(layout, state.profiles), state.profiles, existing)
        if missing is not None:
            return MigChange(switch_mode, False, missing)
    return MigChange(switch_mode, True, from_empty)
