from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import render_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from support.programs import promtool
from support.reports import A100, H100, host, hostile_report, report_of, unread_host

from lab.layout import PROJECT
from lab.process import run

RULES = PROJECT / "roles/gpu_validate/files/gpu-alerts.yml"
RULE_TESTS = Path(__file__).with_name("alert_cases.yml")
ALERTS = [
    rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"] if "alert" in rule
]


def test_promtool_accepts_the_metrics_whatever_their_labels_hold():
    assert run(promtool(), "check", "metrics", stdin=render_report(hostile_report(), "metrics")) == ""


def test_the_rules_are_valid_and_pass_their_cases():
    assert "SUCCESS" in run(promtool(), "check", "rules", RULES)
    assert "SUCCESS" in run(promtool(), "test", "rules", RULE_TESTS)


def test_the_rules_fire_on_a_real_metrics_file_and_only_for_the_broken_host(tmp_path):
    lost = Finding("bus.card-lost", "a card is gone", "Reseat it.")
    report = report_of(host("bad", H100, 3, [lost], {}, gpu_count=4), host("good", A100), unread_host("unread"))
    samples = [line.rpartition(" ") for line in render_report(report, "metrics").splitlines() if line[0] != "#"]
    firing = [
        {"labels": f'{{alertname="{name}",host="bad"}}', "value": 1}
        for name in ("GpuLost", "GpuCapacityDrift", "GpuValidationFailed")
    ]
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{value}x2"} for series, _, value in samples],
        "promql_expr_test": [{"expr": "count by (alertname, host) (ALERTS)", "eval_time": "2m", "exp_samples": firing}],
    }
    (tmp_path / "case.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]}))
    assert "SUCCESS" in run(promtool(), "test", "rules", tmp_path / "case.yml")


@pytest.mark.parametrize("alert", ALERTS)
def test_each_alert_is_in_the_manual(alert):
    assert f"`{alert}`" in (PROJECT / "docs/monitoring.md").read_text()
