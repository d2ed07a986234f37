import json
from xml.etree import ElementTree

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import render_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.metrics import BURN_IN_GAUGES, GAUGES
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.table import render
from support.reports import burn_in_report
from support.variables_page import PROJECT

REPORT = burn_in_report("H100")


def test_the_table_has_a_line_for_each_card_and_does_not_pass_a_busy_host():
    assert [" ".join(line.split()) for line in render(REPORT["nodes"], [])[4:]] == [
        "slow 2 x NVIDIA H100 80GB HBM3 FAILED: burn-in",
        "GPU 0 H100 72000 MiB 2700.0 52.0 - - passed",
        "GPU 1 H100 72000 MiB 1400.0 SLOW 53.0 - - FAILED",
        "busy 2 x NVIDIA H100 80GB HBM3 not measured",
    ]


def test_the_json_stays_format_1_and_the_manual_has_its_fields_and_the_metrics():
    report = json.loads(render_report(REPORT, "json"))
    assert (report["format"], [node["state"] for node in report["nodes"]]) == (1, ["ok", "failed", "not-measured"])
    burn_in = report["nodes"][0]["burn_in"]
    names = [*burn_in, *burn_in["cards"][0], *burn_in["cards"][0]["measurements"][0]]
    names += [f"gpufleet_{name}" for name in BURN_IN_GAUGES]
    assert [name for name in names if f"`{name}`" not in (PROJECT / "docs/reports.md").read_text()] == []


def test_junit_skips_what_was_not_measured():
    suite = ElementTree.fromstring(render_report(REPORT, "junit")).find("testsuite")
    assert [suite.get(key) for key in ("name", "failures", "skipped")] == ["gpufleet.cluster.burn_in", "1", "1"]
    assert suite.find("testcase[@name='busy']/skipped").get("message") == "a pod holds a card"
    assert "1400.0 SLOW" in suite.findtext("testcase[@name='slow']/system-out")


def test_the_metrics_share_no_name_with_validation_s():
    text = render_report(REPORT, "metrics")
    card = 'host="slow",card="GPU 1",uuid="GPU-1",model="H100"'
    assert f'gpufleet_burn_in_bytes_per_second{{{card},copy="on-card"}} 1400000000000' in text.splitlines()
    assert 'gpufleet_burn_in_node_outcome{host="busy",outcome="not-measured"} 1' in text.splitlines()
    assert [name for name in GAUGES if f"gpufleet_{name}" in text] == []
