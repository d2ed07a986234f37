"""What a node's container runtime needs for the nvidia handler: the step, the text, and the text that undoes it."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Handlers, RuntimeFacts
from ...module_utils._base.stored import HEADER
from ...module_utils._base.system_facts import digest
from ...module_utils._runtime.apply import RuntimeState
from ...module_utils._runtime.facts import differing_cgroup_drivers, has_handler
from ...module_utils._runtime.runtimes import CONTROL_PLANE_UNITS, runtime_named
from ...module_utils._runtime.toml_text import config_version
from .containerd_toml import with_nvidia, without_nvidia
from .handover import Handover
from .work import ToolkitWork

MODULE = "gpufleet.cluster.container_runtime"


def plan_handler(work: ToolkitWork, facts: RuntimeFacts, live: Handlers, handover: Handover) -> None:
    runtime, default, cdi = runtime_named(facts["name"]), handover.default_runtime, handover.method == "cdi"
    lacks_cdi = cdi and not live["cdi"]
    if lacks_cdi and (live["cdi"] is None or not runtime.can_turn_cdi_on):
        raise GpuError(
            f"This {runtime.name} cannot serve CDI to kubelet, which gpu_cdi and gpu_stack: dra need. Upgrade it, or "
            "do without those."
        )
    handler = f"the {facts['handler']} handler"
    wanted = handler + (" as the default" if default else "") + (" and CDI" if cdi else "")
    if not has_handler(facts["configured"], facts["handler"], default, cdi) or lacks_cdi:
        work["steps"]["configure"] = f"add {wanted} to {runtime.name} and {runtime.restart} it (pods keep running)"
    elif drivers := differing_cgroup_drivers(facts["configured"], facts["handler"]):
        work["steps"]["configure"] = (
            f"change the cgroup driver of {handler} from {drivers[0]} to {drivers[1]}, as the default handler has it, "
            f"and {runtime.restart} {runtime.name} (pods keep running)"
        )
    elif not has_handler(live, facts["handler"], default, cdi):
        work["steps"]["restart"] = f"{runtime.restart} {runtime.name}, which runs without {wanted} (pods keep running)"
    elif differing_cgroup_drivers(live, facts["handler"]):
        work["steps"]["restart"] = (
            f"{runtime.restart} {runtime.name}, which runs {handler} with the wrong cgroup driver (pods keep running)"
        )
    work["details"].update({"default_runtime": default, "cdi": cdi})
    work["details"]["is_control_plane"] = facts["units"][0] in CONTROL_PLANE_UNITS


def needs_restart(facts: RuntimeFacts, default: bool, cdi: bool) -> bool:
    """Whether the runtime lacks something that its config has."""
    live, handler = facts["live"], facts["handler"]
    return not has_handler(live, handler, default, cdi) or bool(differing_cgroup_drivers(live, handler))


def wanted_text(state: RuntimeState, default: bool, cdi: bool) -> str | None:
    facts, text, around = state["runtime"], state["text"], state["surroundings"]
    runtime, handler, live = runtime_named(facts["name"]), facts["handler"], facts["live"]
    turns_cdi_on = cdi and not (live and live["cdi"])
    # The handler may come from another of its files.
    is_configured = has_handler(facts["configured"], handler, default, cdi)
    if is_configured and not turns_cdi_on and not differing_cgroup_drivers(facts["configured"], handler):
        return text
    if not runtime.has_containerd_toml:
        return runtime.with_handler(text, live, default)
    is_outdated_part = text is not None and text.startswith(HEADER) and config_version(text) != around["version"]
    if around["version"] and (text is None or is_outdated_part):
        default = default or bool(live and live["default"] == handler)
        on_systemd = bool(live and live.get("systemd_cgroup"))
        fresh = f"{HEADER}version = {around['version']}\n"
        return with_nvidia(fresh, default, handler, cdi=cdi, around=around, systemd_cgroup=on_systemd)
    return with_nvidia(text or "", default, handler, cdi=turns_cdi_on, around=around)


def original_text(state: RuntimeState) -> str | None:
    """Without the collection's changes, and with any that were made since."""
    text, record, facts = state["text"], state["record"], state["runtime"]
    if record is None or text is None:
        return text
    if digest(text) == record["written"] or text.startswith(HEADER):
        return record["original"]
    runtime = runtime_named(facts["name"])
    if runtime.has_containerd_toml:
        return without_nvidia(text, record["original"] or "", facts["handler"])
    return runtime.without_handler(text, record["original"])
