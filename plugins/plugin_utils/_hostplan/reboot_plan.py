"""Whether a node needs a reboot, and whether it would come back from one with its GPUs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._base.record import NodeRecord
from ...module_utils._base.stored import DRIVER_TRIAL, REBOOT_FLAG
from .driver_packages import next_kernel_lacks_module
from .survey import Surveyed


def reasons_to_reboot(facts: NodeRecord) -> Iterator[str]:
    system, driver = facts["system"], facts["driver"]
    if system["next_kernel"] != system["kernel"]:
        yield f"the kernel {system['next_kernel']} is waiting"
    elif REBOOT_FLAG in facts["files"]:
        yield f"{REBOOT_FLAG} exists"
    if driver["loaded_version"] and driver["library_version"] not in (None, driver["loaded_version"]):
        yield f"the driver {driver['library_version']} is waiting"
    for gpu in facts["gpus"]:
        if not (health := gpu.get("health")):
            continue
        asks_for_recovery = health.get("recovery_action") not in (None, "None")
        if asks_for_recovery or health.get("pending_repairs") or health.get("pending_modes"):
            yield f"GPU {gpu['index']} is waiting for a reset"


def describe_reboot(facts: NodeRecord, reasons: Sequence[str]) -> str:
    system, line = facts["system"], "reboot"
    if system.get("is_kernel_pinned"):
        line += f" into the kernel {system['next_kernel']}, to which the boot loader is set"
    return f"{line}, as {' and '.join(reasons)}" if reasons else line


def why_not_reboot(survey: Surveyed, builds_module: bool = False) -> str | None:
    """What is known beforehand to leave the node without its GPUs. A patch builds the next kernel's module first."""
    facts = survey["facts"]
    if survey["is_controller"]:
        return "this machine runs Ansible, so it is not rebooted. Leave it out with --limit, and reboot it yourself."
    if danger := why_no_driver_after_boot(facts, builds_module):
        return danger
    if (index := gpu_with_unkept_instances(facts)) is not None:
        return (
            f"a reboot would lose the MIG instances of GPU {index}. "
            "Set gpu_mig and run site.yml, so that they come back at boot."
        )
    return None


def why_no_driver_after_boot(facts: NodeRecord, builds_module: bool = False) -> str | None:
    if DRIVER_TRIAL in facts["files"]:
        return "a change of its driver was not finished, so it may boot with none. Run site.yml to finish that first."
    if facts["driver"]["state"] != "absent" and (lack := next_kernel_lacks_module(facts)) and not builds_module:
        advice = "" if facts["system"]["next_kernel"] == facts["system"]["kernel"] else ", or remove that kernel"
        kernel = facts["system"]["next_kernel"]
        return f"the kernel {kernel}, which would boot, has {lack}. Run site.yml to build one{advice}."
    return None


def gpu_with_unkept_instances(facts: NodeRecord) -> int | None:
    """The index of one whose MIG instances nothing would bring back."""
    unkept = (gpu for gpu in facts["gpus"] if gpu["mig_devices"] and gpu["bus_id"] not in facts["mig_at_boot"])
    return next((gpu["index"] for gpu in unkept), None)
