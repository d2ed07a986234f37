"""What a patch does to one host: upgrade its packages and kernel around the driver, and reboot it."""

from __future__ import annotations

from ...module_utils._base.record import NodeRecord
from ...module_utils._packages.job import Upgrade, UpgradeJob
from .._nvidia.driver_catalogue import catalogue_for
from .driver_packages import next_kernel_lacks_module
from .driver_selection import installed_sets
from .extra_work import ExtraWork, Tasks, extra_work
from .reboot_plan import reasons_to_reboot, why_not_reboot
from .survey import Surveyed

MAX_PACKAGES_NAMED = 10


def upgrade_job(facts: NodeRecord) -> UpgradeJob:
    driver, catalogue = facts["driver"], catalogue_for(facts["system"])
    known = [] if facts["platform"]["driver_owner"] else installed_sets(facts, bool(facts["own_packages"]["driver"]))
    return {
        "driver_version": driver["library_version"] or driver["loaded_version"] if driver["root"] == "/" else None,
        "driver_package": known[0].versioned[0] if known else None,
        "module_prefix": catalogue.module_prefix(known[0]) if catalogue and known else None,
        "is_signed": bool(known) and known[0].source == "signed",
        "has_secure_boot": facts["platform"]["secure_boot"] != "off",
        "running_kernel": facts["system"]["kernel"],
    }


def plan_patch(survey: Surveyed, upgrade: Upgrade, reason: str) -> ExtraWork | None:
    """Every patched node is rebooted, as no service is restarted for its new libraries."""
    facts, names = survey["facts"], sorted(upgrade["packages"])
    waiting = list(reasons_to_reboot(facts))
    if not names and not waiting and not upgrade["obstacle"]:
        return None
    preparations, steps = [], []
    if upgrade["kernel"]:
        preparations.append(f"install the kernel {upgrade['kernel']}, and prove that it has the driver's module")
    elif next_kernel_lacks_module(facts):
        preparations.append(f"give the kernel {facts['system']['next_kernel']} the driver's module")
    if names:
        more = f" and {len(names) - MAX_PACKAGES_NAMED} more" if len(names) > MAX_PACKAGES_NAMED else ""
        steps.append(f"upgrade {', '.join(names[:MAX_PACKAGES_NAMED])}{more}")
    steps.append("reboot" if names or not waiting else f"reboot, as {' and '.join(waiting)}")
    return extra_work(
        steps,
        disrupts=["reboot"],
        refusal=upgrade["obstacle"] or why_not_reboot(survey, builds_module=True),
        preparations=preparations,
        first_tasks=Tasks(role="gpu_node", file="prepare_kernel"),
        tasks=Tasks(role="gpu_node", file="patch"),
        evicts="all pods",
        tries_each_kind_first=True,
        reason=reason or "its packages are being patched",
    )
