"""The pages of a burn-in and of a job test."""

import pytest
from support.browser import PHONE
from support.job_pods import Machine
from support.judged_reports import AWAY, BUSY, GONE, burnt, burnt_report, job_test_report
from support.reports import MARKUP, burn_in_report

SHOWN = ".node:not([hidden]) h3"
UNEVEN = burnt_report(
    burnt("sound", gpu={"name": "NVIDIA L40S"}),
    burnt("far", gpu={"name": "NVIDIA L4"}, first_card={"from_card": 4.0, "is_near": False}),
    burnt("full", first_card={"tested_mib": 0}),
    burnt("busy", trial=BUSY),
    unread=[GONE, AWAY],
)


def test_a_burn_in_s_plot_puts_a_slow_card_beside_its_peers(page_of):
    page = page_of(burn_in_report(MARKUP), width=PHONE)
    assert page.each("h1") == ["Burn-in of 3 nodes: 1 failed, 1 not measured, 1 passed"]
    middle = "e.offsetLeft + e.offsetWidth / 2"
    (slow,), (median,) = page.each(".dot.error", middle), page.each(".median", middle)
    assert slow / median == pytest.approx(0.5, abs=0.02)
    assert page.each(".strip:has(.median) .dot.ok", "e.title") == [
        "slow GPU 0: 2700.0 GB/s, 96% of the median",
        "sound GPU 0 and 1 more: 2800.0 GB/s, 100% of the median",
    ]
    assert page.each(".strip p.error") == ["slow GPU 1: 1400.0 GB/s, 50% of the median"]
    assert (page.each("img"), page.evaluate("document.documentElement.scrollWidth")) == ([], PHONE)
    page.choose("#show", "Not measured")
    assert page.each(SHOWN) == ["busy"]


@pytest.mark.parametrize(
    ("search", "choice", "nodes"),
    [
        ("", "Passed with a warning", ["far"]),
        ("", "Not measured", ["full", "gone", "away", "busy"]),
        ("", "Out of service", ["away"]),
        ("l4", "All", ["far"]),
    ],
)
def test_a_burn_in_s_filter_goes_by_what_was_measured(page_of, search, choice, nodes):
    page = page_of(UNEVEN)
    page.choose("#show", choice)
    page.type("#search", search)
    assert page.each(SHOWN) == nodes


def test_a_burn_in_s_page_says_a_reason_once_and_claims_no_more_than_it_knows(page_of):
    page = page_of(UNEVEN)
    assert page.each("#node-busy")[0].count("its cards are in use") == 1
    assert page.each("#node-full")[0].count("no free memory") == 1
    assert (len(page.each(".dot.warning")), page.each(".dot.error")) == (1, [])
    page.type("#search", "b200")
    assert page.each("#explanation") == ['No node, card or finding matches "b200".']


def test_each_kind_of_server_has_its_own_median_and_pass_mark(page_of):
    quick = {"machine": MARKUP, "to_card": 25.0}
    page = page_of(
        burnt_report(burnt("old"), burnt("new", **quick), burnt("slow", **quick, first_card={"to_card": 13.0}))
    )
    assert page.each(".copy:nth-child(2) .strip > small") == [
        f"{MARKUP}, x16 slot",
        "4 cards · median 25.0 GB/s · passes from 15.0",
        "Server A, x16 slot",
        "2 cards · median 12.0 GB/s · passes from 7.2",
    ]
    assert page.each(".strip p.error") == ["slow GPU 0: 13.0 GB/s, 52% of the median"]
    is_hatched = "e.offsetLeft + e.offsetWidth / 2 < e.parentElement.querySelector('.too-slow').offsetWidth"
    assert page.each(".dot", is_hatched) == page.each(".dot", "e.matches('.error')")


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"between": 220}, "220 GB/s, SLOW"), ({"stop_in_pair": {"kind": "hung", "message": "no end"}}, "no result")],
)
def test_a_job_test_s_page_shows_a_bad_pair_on_both_nodes_and_blames_one(page_of, fault, words):
    machines = {"bad": Machine(**fault)} | {name: Machine() for name in "abcde"}
    rail = {"port": "mlx5_1/1", "partner": "a", "gbit_per_second": 95.0, "floor": 320.0, "passed": False}
    page = page_of(job_test_report(machines, rails={"bad": [rail]}))
    assert page.each(".result .error") == page.each("#node-bad .result .error") == [words, words, "95 Gb/s, SLOW"]
    assert page.each("#node-bad .result")[-1] == "Port mlx5_1/1 to a 95 Gb/s, SLOW passes from 320"
    assert page.each(".node.ok .result .state:not(.ok)") == [words, words]


def test_a_job_test_s_page_knows_the_cards_that_computed(page_of):
    page = page_of(job_test_report({"a": Machine(MARKUP, wrong="product"), "b": Machine(cards=2)}), width=PHONE)
    assert page.each("#node-a .row")[1] == "GPU 0 650 TFLOPS, WRONG RESULT"
    assert (page.each("img"), page.evaluate("document.documentElement.scrollWidth")) == ([], PHONE)
    page.type("#search", "2 x h100")
    assert page.each(SHOWN) == ["b"]
