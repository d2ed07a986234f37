import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import write_reports
from support.browser import started


@pytest.fixture(scope="session")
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
