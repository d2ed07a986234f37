"""Whose turn comes next. It knows no cluster and no clock, so that a simulated fleet can be played through it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Crew(NamedTuple):
    """The hosts that take one turn together. Most are one host."""

    kinds: Mapping[str, str | None]  # by host: the hardware on which its change is tried, or None if it has no change
    place: str  # in gpu_roll_batch. Crews that have parted since they were cordoned still share it.
    cordoned: int = 0  # of its hosts, by this run
    is_out: bool = False  # since before this run, so it cannot give its place up
    is_busy: bool = False
    must_wait: bool = False  # for jobs to end by themselves

    @property
    def hosts(self) -> list[str]:
        return list(self.kinds)


@dataclass
class Moves:
    cordon: list[Crew] = field(default_factory=list)
    wait: list[Crew] = field(default_factory=list)
    change: list[tuple[Crew, list[str]]] = field(default_factory=list)  # with those of its hosts that may go on
    give_way: list[Crew] = field(default_factory=list)  # cordoned and waiting, while another is free


def choose(crews: Iterable[Crew], batch: int, proven: Collection[str], first: str | None = None) -> Moves:
    """`proven` are the kinds of hardware on which a node has come through. The crews are in the plan's order.

    A crew is cordoned in one round and changed in a later one, so that it is judged by jobs that can no longer change.
    While the host `first` is among them, it alone goes on.
    """
    if first:
        crews = [crew for crew in crews if first in crew.kinds]
    moves, places, on_trial = Moves(), set[str](), set[str]()
    is_gathering = False
    for crew in sorted(crews, key=lambda crew: _rank(crew, bool(proven))):
        has_place = crew.place in places or len(places) < batch
        going = ([first] if first else _going(crew, proven, on_trial)) if has_place and not crew.must_wait else []
        if not has_place or not (going or crew.must_wait or crew.cordoned or crew.is_out):
            moves.give_way += [crew] if crew.cordoned else []
            continue
        places.add(crew.place)
        if crew.cordoned < len(crew.kinds):
            moves.cordon += [crew] if going or crew.must_wait else []
            is_gathering |= bool(going)
        elif crew.must_wait:
            moves.wait.append(crew)
        elif going:
            moves.change.append((crew, going))
    if is_gathering:  # else those that are cordoned now would stand idle through the others' change
        moves.change.clear()
    return moves


def _rank(crew: Crew, has_proof: bool) -> tuple[bool, ...]:
    is_costly_trial = not has_proof and len(crew.kinds) > 1
    return not crew.is_out, crew.must_wait, not crew.cordoned, crew.is_busy, is_costly_trial


def _going(crew: Crew, proven: Collection[str], on_trial: set[str]) -> list[str]:
    """One node goes before all others, and one of each kind before the rest of that kind. Adds to `on_trial`."""
    going = []
    for host, kind in crew.kinds.items():
        if kind is None:
            on_trial.add("")  # a stopped roll's node may fail again, so it goes before the first trial
            going.append(host)
        elif kind in proven:
            going.append(host)
        elif kind not in on_trial and (proven or not on_trial):
            on_trial.add(kind)
            going.append(host)
    return going
