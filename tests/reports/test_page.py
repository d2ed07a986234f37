import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import write_reports
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from support.browser import started
from support.reports import (
    A100,
    H100,
    MARKUP,
    burn_in_report,
    cordoned,
    host,
    hostile_report,
    labelled_host,
    pod,
    report_of,
)

SHOWN = ".node:not([hidden]) h3"
UNHEALTHY = Finding("health.unhealthy", "the plugin marked 1 unhealthy", "Read `dmesg | grep NVRM` on the node.")
PHONE = 320
FLEET = report_of(
    host("sick", H100, 8, [UNHEALTHY], {"nvidia.com/gpu": 7}),
    host("idle", H100, 8),
    host("busy", H100, 8),
    cordoned(host("closed", H100, 4)),
    host("sliced", cards=2, gpu_replicas=8),
    host("small-free", A100),
    host("small-taken", A100),
    host("l4", {"name": "NVIDIA L4"}),
    host("big", {"name": "NVIDIA L40S"}),
    labelled_host("unread", 40),
    pods=[
        pod("train-1", "busy", count=5),
        pod("train-10", "sliced", count=2),
        pod("notebooks", "small-taken", "mig-1g.5gb", 2),
    ],
)


@pytest.fixture(scope="module")
def browser():
    with started() as running:
        yield running


@pytest.fixture
def page_of(browser, tmp_path):
    def load(report, **size):
        write_reports(report, {"html": str(tmp_path / "report.html")}, check_mode=False)
        browser.open(tmp_path / "report.html", **size)
        assert len(browser.seen("Network.requestWillBeSent")) == 1, "the page must load nothing but itself"
        return browser

    yield load
    assert browser.seen("Log.entryAdded", "Runtime.exceptionThrown") == []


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
        (FLEET, "b200", "All", 'No node matches "b200"'),
        (FLEET, "t4", "Failed", 'No node is left by "Failed". The search alone finds 1.'),
        (report_of(host("a"), pods=None), "", "With a free GPU", "could not list the pods"),
    ],
    ids=["no match", "filtered out", "use unknown"],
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
    assert page.each("h1") == ["GPU fleet: 2 nodes passed, 1 only partly checked"]
    assert page.each("#node-unread .meter small") == ["Whole cards or shares: not checked"]


def test_commands_the_time_and_the_bars_are_shown_as_a_person_reads_them(page_of):
    page = page_of(FLEET)
    assert page.each(".finding.error p:last-child code") == ["dmesg | grep NVRM"]
    assert "`" not in page.evaluate("document.body.innerText")
    assert page.each("time") == ["1 March 2026 at 12:00 UTC"]
    kinds_of_bar = set(page.each(".meter i", "e.className")) - {"other"}
    assert set(page.each("#legend i", "e.className")) == kinds_of_bar


def test_a_burn_in_s_plot_puts_a_slow_card_beside_its_peers(page_of):
    page = page_of(burn_in_report(MARKUP), width=PHONE)
    assert page.each("h1") == ["Burn-in: 1 of 3 nodes failed, 1 not measured"]
    middle = "e.offsetLeft + e.offsetWidth / 2"
    (slow,), (median,) = page.each(".dot.error", middle), page.each(".median", middle)
    assert slow / median == pytest.approx(0.5, abs=0.02)
    assert page.each(".strip:first-child .dot.ok", "e.title") == [
        "slow GPU 0: 2700.0 GB/s",
        "sound GPU 0 and 1 more: 2800.0 GB/s",
    ]
    assert page.each(".strip p.error") == ["slow GPU 1: 1400.0 GB/s"]
    assert (page.each("img"), page.evaluate("document.documentElement.scrollWidth")) == ([], PHONE)
    page.choose("#show", "Not measured")
    assert page.each(SHOWN) == ["busy"]


def test_markup_and_jinja_stay_text(page_of):
    page = page_of(hostile_report())
    page.type("#search", MARKUP)
    assert page.each("img") == []
    assert page.evaluate("document.title") == "GPU fleet: 1 of 3 nodes failed"
    for place in (".finding.error", ".node.error h3", ".node.error .note", "#node-b header", "#node-b li"):
        assert MARKUP in page.each(place)[0]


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
