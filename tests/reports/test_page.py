import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import write_reports
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from support.browser import started
from support.reports import A100, H100, MARKUP, host, hostile_report, pod, report_of

SHOWN = ".node:not([hidden]) h3"
UNHEALTHY = Finding("health.unhealthy", "the plugin marked 1 unhealthy", "Read dmesg.")


@pytest.fixture(scope="module")
def browser():
    with started() as running:
        yield running


@pytest.fixture
def page_of(browser, tmp_path):
    def load(report):
        write_reports(report, {"html": str(tmp_path / "report.html")}, check_mode=False)
        browser.open(tmp_path / "report.html")
        return browser

    yield load
    assert len(browser.seen("Network.requestWillBeSent")) == 1, "the page must load nothing but itself"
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


def test_a_cordoned_node_adds_nothing_to_the_fleet_s_free_gpus(page_of):
    closed = host("closed", H100, 4)
    closed[1]["spec"]["unschedulable"] = True
    page = page_of(report_of(closed, host("open", H100, 2), host("full"), pods=[pod("job", "full")]))
    assert page.each("#totals .meter") == ["gpu 1 used, 2 free of 7"]
    page.each("#show", "(e.value = 'has-free', e.dispatchEvent(new Event('input')))")
    assert page.each(SHOWN) == ["open"]


def test_markup_and_jinja_stay_text(page_of):
    page = page_of(hostile_report())
    assert page.each("img") == []
    assert page.evaluate("document.title") == "GPU fleet: 1 of 3 nodes failed"
    for place in (".finding.error", ".node.error h3", "#node-b header", "#node-b li"):
        assert MARKUP in page.each(place)[0]


def test_a_thousand_nodes_can_be_searched_and_reached_from_their_finding(page_of):
    hosts = (host(f"gpu{number:04}", A100, 8, [UNHEALTHY] * (number % 10 == 0)) for number in range(1000))
    page = page_of(report_of(*hosts, pods=[pod("needle", "gpu0777", "mig-1g.5gb")]))
    assert (len(page.each(".finding")), page.each("#shown")) == (1, ["1000 of 1000"])
    page.type("#search", "Needle")
    assert page.each(SHOWN) == ["gpu0777"]
    page.each(".finding a:last-of-type", "e.click()")
    assert page.each(".node:target:not([hidden]) h3") == ["gpu0990"]
