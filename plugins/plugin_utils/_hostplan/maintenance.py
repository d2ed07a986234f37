"""What maintain.yml does to one host."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import choice
from ...module_utils._packages.job import Upgrade
from .._intent.setting_types import ClusterSettings
from .extra_work import ExtraWork, Tasks, extra_work
from .patch_plan import plan_patch
from .reboot_plan import reasons_to_reboot, why_not_reboot
from .survey import Surveyed

KINDS = ("reboot", "patch", "out", "in")
REBOOT_TASKS = Tasks(role="gpu_node", file="reboot")


def kind_of_maintenance(settings: ClusterSettings) -> str:
    if settings["gpu_maintenance"] is None:
        raise GpuError(f"Set gpu_maintenance to one of {', '.join(KINDS)}, such as -e gpu_maintenance=reboot.")
    return choice(settings["gpu_maintenance"], "gpu_maintenance", KINDS)


def plan_maintenance(survey: Surveyed, settings: ClusterSettings, upgrade: Upgrade | None = None) -> ExtraWork | None:
    """`upgrade` is what the host's package manager would do, for a patch."""
    kind, reason = kind_of_maintenance(settings), settings["gpu_maintenance_reason"] or ""
    if kind == "patch":
        return plan_patch(survey, upgrade, reason) if upgrade else None
    if kind == "out":
        reason = reason or "no reason was given"
        step = f"take the node out for maintenance: {reason}"
        return extra_work([step], evicts="all pods", maintenance="begins", reason=reason)
    if kind == "in":
        return extra_work(["end the node's maintenance"], evicts="no pod", maintenance="ends")
    needs = list(reasons_to_reboot(survey["facts"]))
    if settings["gpu_maintenance_if_needed"] and not needs:
        return None
    step = f"reboot, as {' and '.join(needs)}" if needs else "reboot"
    return extra_work(
        [step],
        disrupts=["reboot"],
        refusal=why_not_reboot(survey),
        tasks=REBOOT_TASKS,
        evicts="all pods",
        reason=reason or step,
    )
