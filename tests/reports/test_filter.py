"""Searching the page, and moving about in it."""

import pytest
from support.browser import PHONE
from support.judged_reports import mixed_report
from support.reports import A100, UNHEALTHY, host, pod, report_of, varied_report

SHOWN = ".node:not([hidden]) h3"
FLEET, MIXED, NO_PODS = varied_report(), mixed_report(), report_of(host("a"), pods=None)


@pytest.mark.parametrize(
    ("search", "choice", "least", "nodes"),
    [
        ("1g.5gb", "With a free GPU", 1, ["small-free"]),
        ("small-taken", "With a free GPU", 1, ["small-taken"]),
        ("h100", "With a free GPU", 1, ["idle", "busy", "sick"]),
        ("", "With a free whole card", 8, ["idle"]),
        ("t4", "With a free whole card", 1, []),
        ("", "With a free share", 8, ["sliced"]),
        ("", "With a free MIG instance", 2, ["small-free"]),
        ("L4", "With a free GPU", 1, ["l4"]),
        ("h100", "All", 1, ["sick", "idle", "busy", "closed"]),
        ("", "Taking no new pods", 1, ["closed"]),
        ("", "Partly checked", 1, ["unread"]),
        ("marked 1 unhealthy", "All", 1, ["sick"]),
        ("dmesg", "All", 1, ["sick"]),
        ("time-slicing", "All", 1, ["sliced"]),
        ("nvidia.com/mig-2g.10gb", "All", 1, ["small-free", "small-taken"]),
        ("nvidia.com/gpu", "Failed", 1, ["sick"]),
        ("jobs/train-1", "All", 1, ["busy"]),
        ("train-1*", "All", 1, ["busy", "sliced"]),
        ("8 x h100", "With a free whole card", 1, ["idle"]),
        ("8x h100", "With a free whole card", 1, ["idle"]),
        ("3\N{MULTIPLICATION SIGN}H100", "With a free whole card", 1, ["idle", "busy", "sick"]),
        ("8 x NVIDIA H100 80GB HBM3 · driver 580.95.05", "With a free whole card", 1, ["idle"]),
        ("5 x h100", "All", 1, ["sick", "idle", "busy"]),
        ("2 x 1g.5gb", "All", 1, ["small-free", "small-taken"]),
        ("3 x 1g.5gb", "All", 1, []),
        ("h100s", "With a free whole card", 8, ["idle"]),
        ("l40s", "All", 1, ["big"]),
        ("unhealthy in", "With a free GPU", 1, ["sick"]),
        ("Read `dmesg | grep NVRM` on the node.", "All", 1, ["sick"]),
        ("pod/train-1", "All", 1, ["busy"]),
        ("pod/idle", "All", 1, []),
        ("node/idle", "All", 1, ["idle"]),
        ("jobs/train-1: gpu=5", "All", 1, ["busy"]),
    ],
)
def test_a_question_gets_the_nodes_that_answer_it_with_the_best_first(page_of, search, choice, least, nodes):
    page = page_of(FLEET)
    page.choose("#show", choice)
    if least > 1:
        page.type("#least", str(least))
    page.type("#search", search)
    assert page.each(SHOWN) == nodes


def test_a_pod_s_exact_name_brings_that_pod_into_view(page_of):
    page = page_of(FLEET, width=PHONE, height=600)
    page.type("#search", "train-1")
    assert (page.each(SHOWN), page.each(".match")) == (["busy"], ["jobs/train-1: gpu=5"])
    assert page.is_in_view(".match")
    assert "train-1*" in page.each("#explanation")[0]


@pytest.mark.parametrize(
    ("report", "search", "choice", "words"),
    [
        (FLEET, "b200", "All", 'No node, card, resource, GPU pod or finding matches "b200"'),
        (FLEET, "t4", "Failed", 'No node is left by "Failed". The search alone finds 1.'),
        (NO_PODS, "", "With a free GPU", "could not list the pods"),
        (FLEET, "9 x h100", "All", "at least 9 on one node. The other words find 4."),
    ],
    ids=["no match", "filtered out", "use unknown", "too many"],
)
def test_an_empty_list_says_why(page_of, report, search, choice, words):
    page = page_of(report)
    page.type("#search", search)
    page.choose("#show", choice)
    assert page.each(SHOWN) == []
    assert words in page.each("#explanation")[0] and page.is_in_view("#explanation")


@pytest.mark.parametrize("way_out", ["another page", "a finding's link"])
def test_back_brings_the_controls_and_the_list_back_together(page_of, tmp_path, way_out):
    page = page_of(FLEET)
    page.type("#search", "a100")
    page.choose("#show", "With a free GPU")
    if way_out == "another page":
        (tmp_path / "other.html").write_text("<!doctype html>")
        page.open(tmp_path / "other.html")
    else:
        page.each(".finding.error a", "e.click()")
        assert page.each("#shown") == ["10 of 10"]
    page.back()
    assert page.each("#search, #show", "e.value") == ["a100", "has-free"]
    assert page.each(SHOWN) == ["small-free", "small-taken"]


def test_in_a_thousand_nodes_a_finding_s_link_shows_its_message_under_the_filter(page_of):
    hosts = (host(f"gpu{number:04}", A100, 8, [UNHEALTHY] * (number % 10 == 0)) for number in range(1000))
    page = page_of(report_of(*hosts, pods=[pod("needle", "gpu0777", "mig-1g.5gb")]))
    assert (len(page.each(".finding")), page.each("#shown")) == (1, ["1000 of 1000"])
    page.type("#search", "Needle")
    assert page.each(SHOWN) == ["gpu0777"]
    page.each(".finding a:last-of-type", "e.click()")
    assert page.each(".node:target h3") == ["gpu0990"]
    assert page.each(".node:target .note") == [
        "health.unhealthy the plugin marked 1 unhealthy Next: Read dmesg | grep NVRM on the node."
    ]
    assert [page.is_in_view(part) for part in (".node:target h3", ".node:target .note", "#search")] == [True] * 3


def test_a_link_that_is_followed_again_clears_the_filter_again_and_back_restores_it(page_of):
    page = page_of(FLEET)
    page.each(".finding.error a", "e.click()")
    page.type("#search", "t4")
    page.each(".finding.error a", "e.click()")
    assert page.is_in_view("#node-sick h3") and page.each("#search", "e.value") == [""]
    page.back()
    assert page.each(SHOWN) == ["sliced"]


def test_a_model_finds_its_nodes_however_they_offer_it(page_of):
    page = page_of(MIXED)
    page.type("#search", "a100")
    assert sorted(page.each(SHOWN)) == ["dra", "dra-dynamic", "hami", "hami-renamed"]
    page.choose("#show", "With a free GPU")
    assert page.each(SHOWN) == ["hami", "dra"]


@pytest.mark.parametrize("report", [FLEET, MIXED], ids=["plugin", "mixed"])
def test_each_node_is_found_by_its_own_card_line(page_of, report):
    page = page_of(report)
    for name, line in zip(page.each(SHOWN), page.each(".node header > p"), strict=True):
        page.type("#search", line)
        assert name in page.each(SHOWN), line


def test_a_pod_is_not_said_to_be_absent_where_pods_are_unknown(page_of):
    page = page_of(NO_PODS)
    page.type("#search", "train-1")
    assert page.each("#explanation") == [
        'No node, card, resource or finding matches "train-1". '
        "Pods are unknown on 1 node, as the run could not list the pods of all namespaces."
    ]


def test_a_missing_pod_may_be_on_the_nodes_whose_pods_are_unknown(page_of):
    page = page_of(MIXED)
    page.type("#search", "train-1")
    assert "; and on 1 node, as the DRA driver divides" in page.each("#explanation")[0]
    page.type("#search", "chat")
    assert (page.each(SHOWN), page.each("#explanation")) == (["mps"], [""])


@pytest.mark.parametrize(
    ("report", "search", "reason"),
    [
        (MIXED, "gone", "no Node was read for the host"),
        (MIXED, "dra-dynamic", "the DRA driver divides the cards on demand"),
        (MIXED, "hami-renamed", "requests for the plugin's own resource are not counted"),
        (mixed_report(lists_claims=False), "node/dra", "the run could not list DRA's ResourceSlices or ResourceClaims"),
        (mixed_report(lists_pods=False), "node/dra", "the run could not list the pods of all namespaces"),
        (MIXED, "t4", None),
    ],
    ids=["unread", "on demand", "other resource", "claims", "pods", "all known"],
)
def test_a_free_filter_gives_the_true_reason_for_the_nodes_that_it_cannot_judge(page_of, report, search, reason):
    page = page_of(report)
    page.type("#search", search)
    page.choose("#show", "With a free GPU")
    _before, *reasons = page.each("#explanation")[0].split("What is free is unknown on ")
    assert reasons == ([f"1 node, as {reason}."] if reason else [])


@pytest.mark.parametrize(
    ("search", "marked", "note"),
    [
        ("train", 0, 'No pod has exactly the name "train".'),
        ("small", 0, 'No node has exactly the name "small".'),
        ("train*", 2, ""),
        ("jobs/", 3, ""),
    ],
)
def test_a_part_of_a_name_is_not_passed_off_as_that_name(page_of, search, marked, note):
    page = page_of(FLEET)
    page.type("#search", search)
    assert (len(page.each(".match")), page.each("#explanation")[0].partition(" These")[0]) == (marked, note)
    assert page.each(SHOWN)


def test_the_focus_stays_clear_of_the_filter_on_a_phone(page_of):
    names = [f"gpu-{number}" for number in range(8)]
    page = page_of(report_of(*map(host, names), pods=[pod(name, name) for name in names]), width=PHONE, height=600)
    page.each("#node-gpu-7 summary", "e.focus()")
    for name in reversed(names[:-1]):
        page.each(f"#node-{name} summary", "scrollBy(0, e.getBoundingClientRect().top - 20)")
        page.shift_tab()
        assert page.is_in_view(f"#node-{name} summary:focus"), name
