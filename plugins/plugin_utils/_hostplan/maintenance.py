"""What maintain.yml does to one host."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._base.values import choice
from .._intent.setting_types import ClusterSettings
from .extra_work import ExtraWork, Tasks, extra_work
from .survey import Surveyed

KINDS = ("reboot", "out", "in")
REBOOT_FLAG = "/run/reboot-required"  # Debian's and Ubuntu's packages leave it
REBOOT_TASKS = Tasks(role="gpu_node", file="reboot")


def kind_of_maintenance(settings: ClusterSettings) -> str:
    if settings["gpu_maintenance"] is None:
        raise GpuError(f"Set gpu_maintenance to one of {', '.join(KINDS)}, such as -e gpu_maintenance=reboot.")
    return choice(settings["gpu_maintenance"], "gpu_maintenance", KINDS)


def plan_maintenance(survey: Surveyed, settings: ClusterSettings) -> ExtraWork | None:
    kind, reason = kind_of_maintenance(settings), settings["gpu_maintenance_reason"]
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


def why_not_reboot(survey: Surveyed) -> str | None:
    """What is known beforehand to leave the node without its GPUs."""
    facts, system = survey["facts"], survey["facts"]["system"]
    if survey["is_controller"]:
        return "this machine runs Ansible, so it is not rebooted. Leave it out with --limit, and reboot it yourself."
    has_host_driver = facts["driver"]["state"] != "absent"
    if (
        has_host_driver
        and system["next_kernel"] != system["kernel"]
        and not facts["platform"]["next_kernel_has_module"]
    ):
        return (
            f"the kernel {system['next_kernel']}, which would boot, has no NVIDIA module. "
            "Run site.yml to build one, or remove that kernel."
        )
    for gpu in facts["gpus"]:
        if gpu["mig_devices"] and gpu["bus_id"] not in facts["mig_at_boot"]:
            return (
                f"a reboot would lose the MIG instances of GPU {gpu['index']}. "
                "Set gpu_mig and run site.yml, so that they come back at boot."
            )
    return None
