"""What a patch does to one host: upgrade its packages and kernel around the driver, and reboot it."""

from __future__ import annotations

from ...module_utils._base.record import NodeRecord
from ...module_utils._packages.job import Upgrade, UpgradeJob
from .._nvidia.driver_catalogue import catalogue_for
from .driver_packages import next_kernel_lacks_module
from .driver_selection import installed_sets
from .reboot_plan import describe_reboot, reasons_to_reboot

MAX_PACKAGES_NAMED = 10


def upgrade_job(facts: NodeRecord) -> UpgradeJob:
    driver, catalogue = facts["driver"], catalogue_for(facts["system"])
    known = [] if facts["platform"]["driver_owner"] else installed_sets(facts, bool(facts["own_packages"]["driver"]))
    return {
        "driver_version": driver["library_version"] or driver["loaded_version"] if driver["root"] == "/" else None,
        "driver_package": known[0].versioned[0] if known else None,
        "module_prefix": catalogue.module_prefix(known[0]) if catalogue and known else None,
        "is_signed": bool(known) and known[0].source == "signed",
        "running_kernel": facts["system"]["kernel"],
    }


def patch_steps(facts: NodeRecord, upgrade: Upgrade) -> tuple[list[str], list[str]]:
    """Those while the node still serves, and those after its drain. Both are empty if there is nothing to do.

    Every patched node is rebooted, as no service is restarted for its new libraries.
    """
    names, waiting = sorted(upgrade["packages"]), list(reasons_to_reboot(facts))
    if not names and not waiting and not upgrade["obstacle"]:
        return [], []
    preparations, steps = [], []
    if upgrade["kernel"]:
        preparations.append(f"install the kernel {upgrade['kernel']}, and prove that it has the driver's module")
    elif next_kernel_lacks_module(facts):
        preparations.append(f"give the kernel {facts['system']['next_kernel']} the driver's module")
    if names:
        more = f" and {len(names) - MAX_PACKAGES_NAMED} more" if len(names) > MAX_PACKAGES_NAMED else ""
        steps.append(f"upgrade {', '.join(names[:MAX_PACKAGES_NAMED])}{more}")
    steps.append(describe_reboot(facts, [] if names else waiting))
    return preparations, steps
