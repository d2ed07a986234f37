import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.fleet_steps import GOALS
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.unused_variables import (
    given_variables,
    unused_variables,
)
from support.cases import settings
from support.runs import EVERY_PART


def unused(goal, variables, on_command_line, is_preview=False):
    chosen = settings(**variables)
    opening = {"goal": goal, "is_preview": is_preview, "surveying": GOALS[goal].surveying(chosen, EVERY_PART)}
    return list(unused_variables(given_variables(chosen, variables if on_command_line else ()), opening))


@pytest.mark.parametrize(
    ("goal", "name", "value", "is_request"),
    [
        ("uninstall", "gpu_validate_report_json", "r.json", True),
        ("fit", "gpu_validate_report_html", "r.html", True),
        ("validate", "gpu_plan_report_json", "p.json", True),
        ("validate", "gpu_fail_on_drift", True, True),
        ("site", "gpu_fail_on_drift", True, True),
        ("site", "gpu_validate_bundle", "b.tar.gz", True),
        ("site", "gpu_maintenance", "patch", False),
        ("site", "gpu_validate_ssh", False, False),
        ("validate", "gpu_change_reason", "CHG-1", False),
        ("validate", "gpu_collect_output", "b.tar.gz", False),
        ("repair", "gpu_validate_smoke_test", True, False),
        ("repair", "gpu_isolation", True, False),
        ("repair", "nvidia_driver_version", "580.95.05", False),
    ],
)
def test_a_variable_with_no_effect_is_named_unless_an_inventory_may_share_it(goal, name, value, is_request):
    assert unused(goal, {name: value}, on_command_line=True) == [name]
    assert unused(goal, {name: value}, on_command_line=False) == ([name] if is_request else [])


def test_what_a_playbook_honours_gets_no_warning():
    patch = {"gpu_maintenance": "patch", "gpu_change_reason": "x", "gpu_validate_report_json": "r", "gpu_drain": "wait"}
    assert unused("maintain", patch, True) == []
    assert unused("maintain", {"gpu_maintenance": "in", "gpu_replicas": 4}, True) == []
    assert unused("site", {"gpu_fail_on_drift": True, "gpu_plan_report_json": "p"}, True, is_preview=True) == []


def test_a_bundle_takes_only_the_reports():
    given = {"gpu_validate_bundle": "b", "gpu_validate_report_json": "r", "nvidia_device_plugin_version": "0.19.0"}
    assert unused("validate", given, True) == ["nvidia_device_plugin_version"]
