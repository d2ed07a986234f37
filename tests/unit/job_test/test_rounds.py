"""Who is named, in which round, and by what. The machines are stand-ins."""

import random

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.pods import Attempt
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.rounds import run_rounds
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.seats import Request, Seat
from support.job_pods import Machine, Machines

CRASH, HANG = {"kind": "crash", "message": "RuntimeError: no"}, {"kind": "hung", "message": "it had not ended"}
SOCKETS = {"log": ["NET/IB : No device found.", "Using network Socket"], "between": 3}
COPIES = ["Using network IB", "NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'", "[receive] via NET/IB/0"]
FAULTS = [
    ({"wrong": "product"}, "job.wrong-product"),
    ({"wrong": "within"}, "job.wrong-sum"),
    ({"wrong": "between"}, "job.wrong-sum"),
    ({"tflops": 400}, "job.slow-card"),
    ({"within": 300}, "job.slow-within"),
    ({"between": 220}, "job.slow-between"),
    ({"stop": CRASH}, "job.crashed"),
    ({"stop": HANG}, "job.hung"),
    ({"stop": {"kind": "no-gpu", "message": "PyTorch sees 0"}}, "job.no-gpu"),
    ({"stop_in_pair": CRASH}, "job.crashed"),
    ({"stop_in_pair": HANG}, "job.hung"),
    (SOCKETS, "job.sockets"),
    ({"log": COPIES}, "job.host-copies"),
]
L4 = {"model": "NVIDIA L4", "cards": 1, "tflops": 80, "between": 2}


def fleet_of(*changes):
    return Machines({f"n{number}": Machine(**each) for number, each in enumerate(changes)})


def named(machines):
    """The findings of each node that has any."""
    tested = run_rounds(machines.seats, machines, on_cpu=False)
    return {
        node: [(found.id, found.severity) for found in each.findings] for node, each in tested.items() if each.findings
    }


def test_a_sound_fleet_passes_in_two_rounds():
    machines = fleet_of(*[{}] * 6)
    assert (named(machines), machines.rounds) == ({}, 2)


@pytest.mark.parametrize(("fault", "finding"), FAULTS)
@pytest.mark.parametrize("size", [4, 7])
def test_the_one_bad_node_is_named_wherever_it_stands(fault, finding, size):
    for place in range(size):
        machines = fleet_of(*(fault if number == place else {} for number in range(size)))
        assert named(machines) == {f"n{place}": [(finding, "error")]}
        assert machines.rounds <= 3


@pytest.mark.parametrize("seed", range(8))
def test_among_1000_nodes_every_bad_one_and_no_good_one_is_named(seed):
    chance = random.Random(seed)
    bad = dict(
        zip(chance.sample(range(1000), chance.choice((1, 20, 50, 50))), chance.choices(FAULTS, k=50), strict=False)
    )

    def machine(number):
        is_a100 = number % 3 == 0
        figures = {"tflops": 650, "within": 450, "between": 370, **(bad[number][0] if number in bad else {})}
        for name in ("tflops", "within", "between"):
            figures[name] *= chance.uniform(0.93, 1.05) * (0.6 if is_a100 else 1)
        return {**figures, "model": "NVIDIA A100-SXM4-80GB" if is_a100 else Machine.model}

    machines = fleet_of(*map(machine, range(1000)))
    assert named(machines) == {f"n{number}": [(finding, "error")] for number, (_fault, finding) in bad.items()}
    assert machines.rounds <= 3
    assert machines.pods <= 2000 + 4 * len(bad) + 4


def test_with_too_few_sound_partners_a_good_node_is_not_measured_and_never_blamed():
    assert named(fleet_of({"wrong": "between"}, {}, {}, {}, {})) == {
        "n0": [("job.wrong-sum", "error")],
        "n1": [("job.not-measured", "warning")],
    }


def test_two_nodes_alone_cannot_tell_which_is_at_fault():
    assert named(fleet_of({"wrong": "between"}, {})) == {name: [("job.pair-failed", "error")] for name in ("n0", "n1")}


def test_a_whole_fleet_that_is_slow_falls_below_its_hardware_s_floors():
    assert named(fleet_of(*[{"tflops": 100}] * 4))["n0"][0] == ("job.slow-card", "error")
    assert named(fleet_of(*[{"within": 30}] * 4))["n0"] == [("job.slow-within", "error")]
    assert named(fleet_of(*[{"between": 50}] * 4))["n0"] == [("job.pair-failed", "error")]


def test_a_few_sound_pairs_set_the_standard_among_many_slow_ones():
    slow = {"between": 220}
    assert set(named(fleet_of(slow, {}, slow, {}, {}, {}))) == {"n0", "n2"}


def test_unlike_nodes_are_not_compared_and_still_get_a_partner():
    assert named(fleet_of({}, {}, {}, L4)) == {}


def test_a_pair_is_compared_by_the_cards_that_it_uses_whatever_else_its_nodes_have():
    small = {**L4, "cards": 1, "between": 10}
    machines = fleet_of(small, small | {"between": 1}, small, small | {"cards": 2})
    assert named(machines) == {"n1": [("job.slow-between", "error")]}


def test_nodes_with_no_rdma_pair_over_sockets_with_no_finding():
    plain = {**L4, **SOCKETS, "ports": 0, "has_rdma_devices": False}
    assert named(fleet_of(plain, plain, {}, {})) == {}


def test_copies_through_host_memory_are_only_a_warning_off_a_board():
    assert named(fleet_of({**L4, "log": COPIES}, L4)) == {"n0": [("job.host-copies", "warning")]}


def test_two_that_fail_only_with_each_other_are_not_blamed():
    machines = fleet_of(*[{}] * 6)
    together = machines.together

    def with_a_slow_switch(pairs):
        results = together(pairs)
        for pair, attempts in zip(pairs, results, strict=True):
            if {seat.node for seat in pair} == {"n0", "n1"}:
                attempts[0].reading["sum"]["gb_per_second"] = 90
        return results

    machines.together = with_a_slow_switch
    assert named(machines) == {name: [("job.pair-failed", "warning")] for name in ("n0", "n1")}


def test_what_was_not_measured_has_not_passed():
    machines = fleet_of({}, {}, {})
    machines.seats[0] = Seat("n0", why_not="it is cordoned")
    machines.together = lambda pairs: [[Attempt(None, "its pod was deleted"), Attempt(None)] for __ in pairs]
    tested = run_rounds(machines.seats, machines, on_cpu=False)
    assert {node: (each.result["outcome"], each.result["reason"]) for node, each in tested.items()} == {
        "n0": ("not-measured", "it is cordoned"),
        **dict.fromkeys(("n1", "n2"), ("not-measured", "its pair did not run: its pod was deleted")),
    }


def test_a_node_with_no_partner_passes_only_if_none_was_asked_for():
    assert named(fleet_of({})) == {"n0": [("job.not-checked", "warning")]}
    assert named(fleet_of({}, {"wrong": "product"}))["n0"] == [("job.not-measured", "warning")]


def test_two_shares_of_one_card_do_not_pass_for_two_cards():
    machines = fleet_of(L4)
    machines.seats[0] = Seat("n0", [Request("nvidia.com/gpu", 1, is_shared=True)] * 2)
    assert named(machines) == {"n0": [("job.not-measured", "warning")]}
