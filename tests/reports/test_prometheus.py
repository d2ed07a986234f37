from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import render_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from support.programs import promtool
from support.reports import (
    A100,
    H100,
    MARKUP,
    burn_in_report,
    host,
    hostile_report,
    labelled_host,
    report_of,
    unread_host,
)

from lab.layout import PROJECT
from lab.process import run

RULES = PROJECT / "roles/gpu_validate/files/gpu-alerts.yml"
RULE_TESTS = Path(__file__).with_name("alert_cases.yml")
ALERTS = [
    rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"] if "alert" in rule
]


def test_promtool_accepts_the_metrics_whatever_their_labels_hold():
    assert run(promtool(), "check", "metrics", stdin=render_report(hostile_report(), "metrics")) == ""
    assert run(promtool(), "check", "metrics", stdin=render_report(burn_in_report(MARKUP), "metrics")) == ""


def test_the_rules_are_valid_and_pass_their_cases():
    assert "SUCCESS" in run(promtool(), "check", "rules", RULES)
    assert "SUCCESS" in run(promtool(), "test", "rules", RULE_TESTS)


def check_query(report, folder, query, samples):
    lines = [line.rpartition(" ") for line in render_report(report, "metrics").splitlines() if line[0] != "#"]
    expected = [{"labels": labels, "value": value} for labels, value in samples.items()]
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{value}x2"} for series, _, value in lines],
        "promql_expr_test": [{"expr": query, "eval_time": "2m", "exp_samples": expected}],
    }
    (folder / "case.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]}))
    assert "SUCCESS" in run(promtool(), "test", "rules", folder / "case.yml")


def test_the_rules_fire_on_a_real_metrics_file_and_only_for_the_broken_host(tmp_path):
    lost = Finding("bus.card-lost", "a card is gone", "Reseat it.")
    report = report_of(host("bad", H100, 3, [lost], {}, gpu_count=4), host("good", A100), unread_host("unread"))
    firing = {
        f'{{alertname="{name}",host="bad"}}': 1 for name in ("GpuLost", "GpuCapacityDrift", "GpuValidationFailed")
    }
    check_query(report, tmp_path, "count by (alertname, host) (ALERTS)", firing)


def test_the_fleet_s_sum_keeps_cards_and_shares_apart(tmp_path):
    report = report_of(host("a", cards=2), host("b"), host("c", gpu_replicas=8), labelled_host("unknown", 40))
    sums = {'{unit="card"}': 3, '{unit="time-slice"}': 8}
    check_query(report, tmp_path, "sum by (unit) (gpufleet:resource_found:sum)", sums)


@pytest.mark.parametrize("alert", ALERTS)
def test_each_alert_is_in_the_manual(alert):
    assert f"`{alert}`" in (PROJECT / "docs/reports.md").read_text()
