"""What a validation's page draws."""

import pytest
from support.browser import PHONE
from support.judged_reports import mixed_report
from support.reports import (
    A100,
    H100,
    MARKUP,
    UNHEALTHY,
    host,
    hostile_report,
    labelled_host,
    pod,
    report_of,
    varied_report,
)

SHOWN = ".node:not([hidden]) h3"
FLEET = varied_report()


def widths(page, selector):
    """As shares of the parent's width."""
    return page.each(selector, "e.getBoundingClientRect().width / e.parentElement.clientWidth")


def test_findings_come_first_and_cards_and_use_are_drawn_to_scale(page_of):
    hosts = host("t4", gpu_replicas=8), host("a100", A100), host("h100", H100, 4, [UNHEALTHY], {"nvidia.com/gpu": 3})
    page = page_of(report_of(*hosts, pods=[pod("chat", "t4", count=2)]))
    assert page.each("h2")[0] == "Findings"
    assert page.each(SHOWN) == ["h100", "t4", "a100"]
    assert page.each("#node-a100 .device") == ["2g.10gb", "1g.5gb", "1g.5gb", "3g.20gb"]
    assert widths(page, "#node-a100 .device") == pytest.approx([2 / 8, 1 / 8, 1 / 8, 4 / 8], abs=0.02)
    assert widths(page, "#node-t4 :is(.used, .free)") == pytest.approx([2 / 8, 6 / 8], abs=0.02)
    assert widths(page, "#node-h100 .missing") == pytest.approx([1 / 4], abs=0.02)
    assert page.each("#node-t4 .meter") == [
        "gpu 2 used, 6 free of 8 8 time-slices per card, 1.9 GiB each (not enforced)"
    ]


def test_the_totals_keep_cards_instances_shares_and_models_apart(page_of):
    page = page_of(FLEET)
    assert page.each("#totals :is(h3, .row)") == [
        "Whole cards",
        "NVIDIA-H100-80GB-HBM3 5 used, 18 free of 27",
        "NVIDIA-L4 0 used, 1 free of 1",
        "NVIDIA-L40S 0 used, 1 free of 1",
        "MIG instances",
        "NVIDIA-A100-SXM4-40GB 1g.5gb 2 used, 2 free of 4",
        "NVIDIA-A100-SXM4-40GB 2g.10gb 0 used, 2 free of 2",
        "NVIDIA-A100-SXM4-40GB 3g.20gb 0 used, 2 free of 2",
        "Shares",
        "Tesla-T4 2 used, 14 free of 16",
        "Not added up",
    ]
    assert page.each("#not-added a") == ["unread"]


def test_a_cordoned_node_agrees_with_the_totals_and_both_say_why(page_of):
    page = page_of(FLEET)
    assert page.each("#node-closed .meter .row") == ["gpu 0 used, 0 free of 4 (cordoned)"]
    assert page.each("#totals small")[1:3] == [
        "4 more are unused on nodes that take no new pods.",
        "7 of the free ones are on failed nodes.",
    ]


@pytest.mark.parametrize("width", [PHONE, 375])
def test_nothing_is_clipped_on_a_phone(page_of, width):
    profiles = ("1g.10gb", "1g.10gb+me", "1g.24gb+gfx", "1c.3g.40gb")
    devices = [{**device, "profile": name} for device, name in zip(A100["mig_devices"], profiles, strict=True)]
    made = host("a", {**A100, "mig_devices": devices}, findings=[UNHEALTHY], offers={})
    page = page_of(report_of(made), width=width)
    page.choose("#show", "Failed")
    page.settle()
    assert page.each(".node .device") == list(profiles)
    assert (
        page.each(".node .device", "e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight") == [True] * 4
    )
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_node_that_was_not_read_is_not_called_ok(page_of):
    page = page_of(report_of(host("read"), labelled_host("unread", 4)))
    assert page.each(".node .row .state") == ["partly checked", "ok"]
    assert page.each("h1") == ["GPU fleet of 2 nodes: 1 partly checked, 1 passed"]
    assert page.each("#node-unread .meter small") == ["Whole cards or shares: not checked"]


def test_commands_the_time_and_the_bars_are_shown_as_a_person_reads_them(page_of):
    page = page_of(FLEET)
    assert page.each(".finding.error p:last-child code") == ["dmesg | grep NVRM"]
    assert "`" not in page.evaluate("document.body.innerText")
    assert page.each("time") == ["1 March 2026 at 12:00 UTC"]
    kinds_of_bar = set(page.each(".meter i", "e.className")) - {"other"}
    assert set(page.each("#legend i", "e.className")) == kinds_of_bar


def test_markup_and_jinja_stay_text(page_of):
    page = page_of(hostile_report())
    page.type("#search", MARKUP)
    assert page.each("img") == []
    assert page.evaluate("document.title") == "GPU fleet of 3 nodes: 1 failed, 2 partly checked"
    for place in (".finding.error", ".node.error h3", ".node.error .note", "#node-b header", "#node-b li"):
        assert MARKUP in page.each(place)[0]


def test_no_card_has_a_colour_that_the_bars_give_to_free_or_used(page_of):
    page = page_of(FLEET)
    colour = "getComputedStyle(e).backgroundColor"
    assert set(page.each(".device", colour)) & set(page.each(".free, .used", colour)) == set()


def test_dra_and_mps_nodes_are_drawn_and_added_up(page_of):
    page = page_of(mixed_report())
    assert page.each("#totals .row") == [
        "NVIDIA-A100-SXM4-40GB 1 used, 1 free of 2",
        "NVIDIA-A100-SXM4-40GB 1g.5gb 1 used, 1 free of 2",
        "NVIDIA-A100-SXM4-40GB 2g.10gb 0 used, 1 free of 1",
        "NVIDIA-A100-SXM4-40GB 3g.20gb 0 used, 1 free of 1",
        "Tesla-T4 3 used, 1 free of 4",
    ]
    hue = "e.style.getPropertyValue('--hue')"
    assert set(page.each("#node-dra .device", hue)) == set(page.each("#node-dra .meter", hue))
    assert page.each(".unoffered") == []
