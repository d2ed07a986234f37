"""The packing rules against trying every order."""

from collections import Counter

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.packing import (
    Demand,
    SearchLimitError,
    first_at_risk,
    pack,
    pack_greedily,
)
from hypothesis import example, given, settings
from hypothesis import strategies as st

ROOMS = st.lists(st.fixed_dictionaries({"gpu": st.integers(2, 8), "cpu": st.integers(3, 9)}), min_size=3, max_size=3)
REQUESTS = st.fixed_dictionaries({"gpu": st.integers(1, 4)}, optional={"cpu": st.integers(1, 4)})
DEMANDS = st.lists(
    st.builds(Demand, st.integers(1, 2), REQUESTS, st.frozensets(st.integers(0, 2), min_size=1)), min_size=1, max_size=3
)
BOTH = frozenset({0, 1})
NEEDS_MIXING = [Demand(2, {"gpu": 3}, BOTH), Demand(4, {"gpu": 2}, BOTH)], [{"gpu": 7}, {"gpu": 7}]


def endings(demands, rooms):
    """Whether every pod was placed, for each way in which a scheduler can go on until it is stuck."""
    moves = [
        (number, index)
        for number, demand in enumerate(demands)
        for index in demand.allowed
        if demand.replicas and all(rooms[index][name] >= amount for name, amount in demand.requests.items())
    ]
    found = set() if moves else {not any(demand.replicas for demand in demands)}
    for number, index in moves:
        rest, left = list(demands), list(rooms)
        rest[number] = rest[number]._replace(replicas=rest[number].replicas - 1)
        left[index] = Counter(left[index]) - Counter(rest[number].requests)
        found |= endings(rest, left)
    return found


@settings(max_examples=300)
@given(DEMANDS, ROOMS)
@example(*NEEDS_MIXING)
def test_a_placement_and_a_risk_are_found_exactly_where_some_order_leads_to_them(demands, rooms):
    possible, placement = endings(demands, rooms), pack(demands, rooms)
    assert (placement is not None) == (True in possible)
    assert (first_at_risk(demands, rooms) is not None) == (False in possible)
    if placement is not None:
        assert [sum(where.values()) for where in placement] == [demand.replicas for demand in demands]
        assert all(where.keys() <= demand.allowed for where, demand in zip(placement, demands, strict=True))
        for index, room in enumerate(rooms):
            here = [(where.get(index, 0), demand.requests) for where, demand in zip(placement, demands, strict=True)]
            assert all(sum(count * each.get(name, 0) for count, each in here) <= room[name] for name in room)


def test_the_search_finds_what_the_first_try_misses():
    assert pack_greedily(*NEEDS_MIXING) is None
    assert pack(*NEEDS_MIXING) == [{0: 1, 1: 1}, {0: 2, 1: 2}]


def test_the_search_gives_up_on_a_case_too_large():
    everywhere = frozenset(range(400))
    with pytest.raises(SearchLimitError):
        pack([Demand(400, {"gpu": 3}, everywhere), Demand(800, {"gpu": 2}, everywhere)], [{"gpu": 7}] * 400)
