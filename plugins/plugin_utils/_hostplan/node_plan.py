"""One node's facts and intent, and all the work that follows from them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import cast

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, NodeRecord, usable_cards
from ...module_utils._base.stored import DRIVER_TRIAL, REBOOT_FLAG
from .._intent.intent import Intent
from .._intent.settings import read_intent, read_settings
from .._nvidia.capacity import expected_capacity
from .._nvidia.dra import expected_offers
from .._nvidia.labels import expected_labels
from .._nvidia.plugin_config import parse_config
from . import debian_driver, driver_plan, mig_plan, rdma_plan, toolkit_plan
from .handover import PLUGIN_FLAGS, Handover, access_of, allowed_access, choose_handover
from .removal_plan import OWN_FILES, RECORD_FILES
from .sharing import config_for
from .stacks import mig_manager_config, require_dra_support
from .survey import StatedSharing, Surveyed, WithoutSsh
from .work import PARTS, Part, no_work, works_of

WATCHED_FILES = sorted(
    {*OWN_FILES, *RECORD_FILES, *mig_plan.PATHS, DRIVER_TRIAL, REBOOT_FLAG, debian_driver.SMI, debian_driver.SMI_LINK}
)


def survey_node(
    host: str,
    facts: NodeRecord,
    intent: Intent,
    parts: Sequence[Part],
    mig_program: Mapping[str, str],
    adds_needed_parts: bool = False,
    keeps_releases: bool = False,
) -> Surveyed:
    """With `adds_needed_parts`, a part that is not asked for is planned if the work of another would undo it."""
    survey: Surveyed = {
        "kind": "surveyed",
        "host": host,
        "facts": facts,
        "is_controller": False,
        "fleet_wide": intent.fleet_wide,
        "stack": intent.stack,
        "node_name": intent.node_name,
        "count": intent.cards,
        "allow_disruption": intent.allow_disruption,
        "gate": intent.gate,
        "drain": intent.drain,
        "drain_timeout": intent.drain_timeout,
        "hooks": intent.hooks,
        "reboot_timeout": intent.reboot_timeout,
        "remove_packages": intent.remove_packages,
        "allowed_access": allowed_access(intent),
        "parts": list(parts),
        "keeps_releases": keeps_releases,
        "refusals": {},
        "work": {"driver": no_work(), "toolkit": no_work(), "mig": no_work(), "rdma": no_work()},
        "steps": [],
        "disrupts": [],
        "needs_idle_gpus": False,
        "config": None,
        "access": None,
        "mig_config": None,
        "rdma": None,
        "capacity": None,
        "labels": [],
    }
    if usable_cards(facts):
        _plan_parts(survey, intent, mig_program, adds_needed_parts)
    _sum_up(survey)
    return survey


def leave_rdma_alone(survey: Surveyed) -> None:
    survey["work"]["rdma"] = no_work()
    survey["refusals"].pop("rdma", None)
    survey["rdma"] = {"selectors": {}, "warnings": [], "is_left_alone": True}
    _sum_up(survey)


def _sum_up(survey: Surveyed) -> None:
    works = works_of(survey["work"])
    survey["steps"] = [step for work in works for step in work["steps"].values()]
    survey["disrupts"] = [reason for work in works for reason in work["disrupts"]]
    survey["needs_idle_gpus"] = any(work["needs_idle_gpus"] for work in works)


def survey_without_ssh(host: str, intent: Intent, address: str | None, every_gpu_node: bool) -> WithoutSsh:
    states_sharing = intent.sharing != read_intent(read_settings(lambda _name: None)).sharing
    return {
        "kind": "without-ssh",
        "host": host,
        "fleet_wide": intent.fleet_wide,
        "every_gpu_node": every_gpu_node,
        "node_name": intent.node_name,
        "address": address,
        "count": intent.cards,
        "sharing": cast(StatedSharing, intent.sharing._asdict()) if states_sharing else None,
        "allowed_access": allowed_access(intent),
    }


def _plan_parts(survey: Surveyed, intent: Intent, mig_program: Mapping[str, str], adds_needed_parts: bool) -> None:
    """A part that is refused does not stop the planning of the next, so that one run names every refusal."""
    facts, work = survey["facts"], survey["work"]
    gpus: list[Gpu] | None = mig_plan.known_gpus(facts)  # as they will be; None where that is not known
    # To close a toolkit that is in use takes a drain, and a release that serves the new way.
    can_drain = "plugin" in survey["parts"] and not survey["keeps_releases"]

    def debian_packages() -> Collection[str]:
        return debian_driver.packages_after(facts, work["driver"]) if intent.stack.runs_own_plugin else ()

    def handover() -> Handover:
        return choose_handover(facts, intent, debian_packages(), "toolkit" in survey["parts"], can_drain)

    for part in PARTS:
        is_asked_for = part in survey["parts"]
        if not is_asked_for:
            if not (adds_needed_parts and _is_needed(part, survey, intent)):
                continue
            survey["parts"].append(part)
        try:
            if part == "driver":
                work["driver"] = driver_plan.plan_driver(facts, intent.driver)
                if "enrol" in work["driver"]["steps"]:
                    return  # the host stops there, so nothing may drain it
            elif part == "toolkit":
                toolkit = toolkit_plan.plan_toolkit(facts, intent.toolkit)
                toolkit_plan.plan_handover(toolkit, facts, handover(), debian_packages())
                work["toolkit"] = toolkit
            elif part == "mig":
                gpus = None
                if not is_asked_for:
                    _require_layout_in_place(facts, intent, mig_program)
                gpus = _plan_mig(survey, intent, mig_program)
            elif part == "rdma":
                _plan_rdma(survey, intent)
            else:
                _plan_plugin(survey, intent, gpus, handover())
        except GpuError as error:
            survey["refusals"][part] = str(error)


def _is_needed(part: Part, survey: Surveyed, intent: Intent) -> bool:
    """A reload of the driver loses the MIG instances and nvidia-peermem. The plugin reads the cards as it starts."""
    reloads = "reload" in survey["work"]["driver"]["steps"]
    if part == "plugin":
        return reloads or any(work["needs_idle_gpus"] for work in works_of(survey["work"]))
    if part == "rdma":
        return reloads and intent.rdma is not None and survey["facts"]["rdma"]["has_peer_memory"]
    return part == "mig" and reloads


def _plan_rdma(survey: Surveyed, intent: Intent) -> None:
    if intent.rdma:
        survey["rdma"] = rdma_plan.rdma_offer(survey["facts"], survey["work"]["driver"])
        survey["work"]["rdma"] = rdma_plan.plan_rdma(survey["facts"], intent.rdma, survey["work"]["driver"])


def _require_layout_in_place(facts: NodeRecord, intent: Intent, mig_program: Mapping[str, str]) -> None:
    work, _gpus = mig_plan.plan_mig(facts, intent.mig, mig_program, False)
    if step := work["steps"].get("layout"):
        raise GpuError(f"Reloading the driver would also {step}. Add the tag mig.")


def _plan_mig(survey: Surveyed, intent: Intent, mig_program: Mapping[str, str]) -> list[Gpu] | None:
    facts, driver_steps = survey["facts"], survey["work"]["driver"]["steps"]
    if facts["driver"]["state"] == "working" or driver_steps:
        survey["work"]["mig"], gpus = mig_plan.plan_mig(facts, intent.mig, mig_program, "reload" in driver_steps)
        if intent.stack.is_operated and gpus and survey["work"]["mig"]["details"]["layouts"]:
            survey["mig_config"] = mig_manager_config(gpus)
        return gpus
    if intent.mig and "driver" not in survey["parts"]:
        raise GpuError(f"MIG needs a working driver: {facts['driver']['message']}. Run nvidia_driver first.")
    return None


def _plan_plugin(survey: Surveyed, intent: Intent, gpus: list[Gpu] | None, handover: Handover) -> None:
    facts, version = survey["facts"], intent.plugin_version
    if facts["driver"]["state"] != "working" and "driver" not in survey["parts"]:
        raise GpuError(f"The plugin needs a working driver: {facts['driver']['message']}. Run nvidia_driver first.")
    if intent.stack.uses_claims:
        require_dra_support(survey)
        if gpus is not None:
            survey["config"], survey["capacity"] = {}, expected_offers(gpus)
    elif gpus is not None:
        record: NodeRecord = {"gpus": gpus}
        flags = None if intent.toolkit.device_list else PLUGIN_FLAGS[handover.method]
        survey["config"] = config = config_for(record, intent.sharing, version, flags)
        survey["access"] = access_of(facts, handover.method)
        parsed = parse_config(config, version)
        survey["capacity"] = expected_capacity(record, parsed, version)
        survey["labels"] = expected_labels(record, parsed, version)
