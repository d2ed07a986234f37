"""Whether pods can be packed onto nodes, and whether any order of placing them would do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

Room = Mapping[str, int]
Counts = tuple[int, ...]
Placement = list[dict[int, int]]  # for each demand, its pods by the index of their room
Steps = tuple["Steps", int, Counts] | None  # the earlier steps, a room, and the pods that it takes

MAX_STEPS = 300_000


class Demand(NamedTuple):
    replicas: int
    requests: Room
    allowed: frozenset[int]  # the rooms that its pods may use


class SearchLimitError(Exception):
    """Packing is NP-hard, and this case is too large to settle."""


def slots(room: Room, requests: Room) -> int:
    return min(room.get(name, 0) // amount for name, amount in requests.items())


def total_slots(demand: Demand, rooms: Sequence[Room]) -> int:
    return sum(slots(rooms[index], demand.requests) for index in demand.allowed)


def pack_greedily(demands: Sequence[Demand], rooms: Sequence[Room]) -> Placement | None:
    """Pods with the fewest places go first, each to the tightest. It may miss a placement."""
    left = list(rooms)
    placement: Placement = [{} for _demand in demands]
    for number in sorted(range(len(demands)), key=lambda number: total_slots(demands[number], rooms)):
        replicas, requests, allowed = demands[number]
        for room_for, index in sorted((slots(left[index], requests), index) for index in allowed):
            if taken := min(room_for, replicas):
                placement[number][index] = taken
                left[index] = _less(left[index], requests, taken)
                replicas -= taken
        if replicas:
            return None
    return placement


def pack(demands: Sequence[Demand], rooms: Sequence[Room]) -> Placement | None:
    """A placement of every pod, if there is one."""
    if (placement := pack_greedily(demands, rooms)) is not None:
        return placement
    if any(total_slots(demand, rooms) < demand.replicas for demand in demands) or shortage(demands, rooms):
        return None
    last = max(range(len(demands)), key=lambda number: demands[number].replicas)
    others = [*demands[:last], *demands[last + 1 :]]
    outcomes = _Search(demands[last], others).sweep(rooms, sign=1)
    room_for, trail = outcomes.get(tuple(other.replicas for other in others), (-1, None))
    if room_for < demands[last].replicas:
        return None
    placement, left = [{} for _demand in others], list(rooms)
    while trail:
        trail, index, counts = trail
        for where, other, count in zip(placement, others, counts, strict=False):
            if count:
                where[index] = count
                left[index] = _less(left[index], other.requests, count)
    return [*placement[:last], *(pack_greedily([demands[last]], left) or ()), *placement[last:]]


def shortage(demands: Sequence[Demand], rooms: Sequence[Room]) -> tuple[str, int, int] | None:
    """A resource of which the pods need more than all their rooms have: its name, the need and the supply."""
    names = {name for demand in demands for name in demand.requests}
    for name in sorted(names, key=lambda name: ("/" not in name, name)):
        users = [demand for demand in demands if name in demand.requests]
        needed = sum(user.replicas * user.requests[name] for user in users)
        supply = sum(rooms[index].get(name, 0) for index in frozenset().union(*(user.allowed for user in users)))
        if needed > supply:
            return name, needed, supply
    return None


def first_at_risk(demands: Sequence[Demand], rooms: Sequence[Room]) -> int | None:
    """A demand that the other pods can crowd out if they are placed first, and badly."""
    for number, demand in enumerate(demands):
        others = [other for index, other in enumerate(demands) if index != number and other.allowed & demand.allowed]
        room_for = [slots(rooms[index], demand.requests) for index in demand.allowed]
        most = max(room_for, default=0)
        worst_loss = sum(other.replicas * min(most, _displaced(other.requests, demand.requests)) for other in others)
        if sum(room_for) - worst_loss < demand.replicas:
            outcomes = _Search(demand, others).sweep(rooms, sign=-1)
            if min(room_left for room_left, _trail in outcomes.values()) < demand.replicas:
                return number
    return None


class _Search:
    """Room by room, every way to place the other pods, and the slots that this leaves to one demand."""

    def __init__(self, demand: Demand, others: Sequence[Demand]) -> None:
        self.demand, self.others, self.steps = demand, others, 0

    def sweep(self, rooms: Sequence[Room], sign: int) -> dict[Counts, tuple[int, Steps]]:
        """By how many of the others are placed: the most slots left (the fewest for sign -1), and the way there."""
        best: dict[Counts, tuple[int, Steps]] = {(0,) * len(self.others): (0, None)}
        for index, room in enumerate(rooms):
            following: dict[Counts, tuple[int, Steps]] = {}
            for counts, left in self._fillings(index, room, self.others):
                gain = slots(left, self.demand.requests) if index in self.demand.allowed else 0
                self._spend(len(best) * len(self.others))
                for placed, (room_for, trail) in best.items():
                    total = tuple(map(sum, zip(placed, counts, strict=False)))
                    if any(count > other.replicas for count, other in zip(total, self.others, strict=False)):
                        continue
                    if total not in following or sign * (room_for + gain) > sign * following[total][0]:
                        following[total] = room_for + gain, (trail, index, counts)
            best = following
        return best

    def _fillings(self, index: int, room: Room, others: Sequence[Demand]) -> Iterator[tuple[Counts, Room]]:
        if not others:
            yield (), room
            return
        replicas, requests, allowed = others[0]
        for count in range(min(replicas, slots(room, requests)) + 1 if index in allowed else 1):
            for counts, left in self._fillings(index, _less(room, requests, count), others[1:]):
                yield (count, *counts), left

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise SearchLimitError


def _less(room: Room, requests: Room, count: int) -> Room:
    return {name: amount - count * requests.get(name, 0) for name, amount in room.items()} if count else room


def _displaced(intruder: Room, requests: Room) -> int:
    """The most slots that one pod can take from another kind."""
    return max((intruder.get(name, 0) + amount - 1) // amount for name, amount in requests.items())
