"""The variables that a run was given and has no use for."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .._hostplan.work import PARTS, Part
from .._intent.setting_types import Settings
from .._intent.settings import OPTIONS
from .run import Opening

CHANGING = ("site", "maintain", "repair", "burn_in", "uninstall", "host-role", "plugin-role")
ROLLING = ("site", "maintain", "repair", "burn_in", "uninstall", "plugin-role")
TESTED_ROLLS = ("site", "maintain", "repair", "burn_in")
VALIDATING = ("validate", "site", "maintain", "repair", "burn_in", "job_test")
# By the start of their names; the first that matches counts.
USED_BY: dict[tuple[str, ...], tuple[str, ...]] = {
    ("gpu_validate_bundle",): ("validate",),
    ("gpu_validate_cluster",): ("validate", "collect"),
    ("gpu_validate_ssh",): ("validate", "collect", "job_test"),
    ("gpu_validate_report_",): VALIDATING,
    ("gpu_validate_smoke_",): ("validate", "site", "plugin-role"),
    ("gpu_plan_report_json", "gpu_fail_on_drift", "gpu_change_", "gpu_maintenance_reason"): CHANGING,
    ("gpu_allow_disruption", "gpu_skip_unconsented"): CHANGING,
    ("gpu_job_test_",): ("job_test", *TESTED_ROLLS),
    ("gpu_roll_job_test",): TESTED_ROLLS,
    ("gpu_roll_", "gpu_drain"): ROLLING,
    ("gpu_maintenance",): ("maintain",),
    ("gpu_repair_",): ("repair",),
    ("gpu_burn_in_",): ("burn_in", "repair"),
    ("gpu_uninstall_",): ("uninstall",),
    ("gpu_fit_",): ("fit",),
    ("gpu_discover_",): ("discover",),
    ("gpu_collect_bug_report",): ("collect", "repair"),
    ("gpu_collect_",): ("collect",),
}
# What a node is to have, with the parts of a host whose plans read it.
PARTS_OF: dict[tuple[str, ...], tuple[Part, ...]] = {
    ("nvidia_driver_",): ("driver",),
    ("nvidia_container_toolkit_", "gpu_isolation", "gpu_cdi"): ("toolkit", "plugin"),
    ("gpu_replicas", "gpu_sharing", "gpu_mig_strategy", "nvidia_device_plugin_config"): ("plugin",),
    ("gpu_mig", "nvidia_mig_"): ("mig", "plugin"),
    ("gpu_rdma",): ("rdma",),
}
WITH_A_BUNDLE = ("gpu_validate_bundle", "gpu_validate_cluster", "gpu_validate_report_")
# Each asks for a file or a verdict. Any other may stand in an inventory that all playbooks share.
REQUESTS = ("gpu_validate_report_", "gpu_validate_bundle", "gpu_plan_report_json", "gpu_fail_on_drift")


def given_variables(settings: Settings, on_command_line: Collection[str]) -> list[str]:
    values: Mapping[str, object] = settings
    is_set = (name for name, option in OPTIONS.items() if values[name] != option.get("default"))
    return [name for name in is_set if name in on_command_line or name.startswith(REQUESTS)]


def unused_variables(given: Collection[str], opening: Opening) -> dict[str, str]:
    """Each with its warning."""
    reasons = {name: _why_unused(name, given, opening) for name in given}
    return {name: f"{name} has no effect, as {reason}." for name, reason in reasons.items() if reason}


def _why_unused(name: str, given: Collection[str], opening: Opening) -> str | None:
    goal = opening["goal"]
    users = next((goals for starts, goals in USED_BY.items() if name.startswith(starts)), None)
    if users and goal not in users:
        return f"it is only for {', '.join(f'{user}.yml' for user in users if not user.endswith('-role'))}"
    parts = next((parts for starts, parts in PARTS_OF.items() if name.startswith(starts)), None)
    if parts and set(parts).isdisjoint(opening["surveying"]["parts"]) and goal != "collect":
        return f"this run does not plan the part {parts[0]}. site.yml does"
    if name == "kubeadm_cluster_version" and not (goal == "site" and set(PARTS) <= set(opening["tags"])):
        return "only site.yml upgrades a cluster, and only with no part left out by the tags"
    if name == "gpu_fail_on_drift" and not opening["is_preview"]:
        return "this run is no preview. Add --check"
    if goal == "validate" and "gpu_validate_bundle" in given and not name.startswith(WITH_A_BUNDLE):
        return "a bundle is judged by what it holds"
    return None
