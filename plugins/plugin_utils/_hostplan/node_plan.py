"""One node's facts and intent, and all that follows from them. The result is plain data: the survey."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import usable_cards
from ...module_utils._base.work import Facts, Work
from ...module_utils._runtime.toolkit_facts import is_isolating
from .._intent.intent import Intent
from .._nvidia.capacity import expected_capacity
from .._nvidia.plugin_config import parse_config
from . import driver_plan, mig_plan, toolkit_plan
from .removal_plan import OWN_FILES, RECORD_FILES
from .sharing import config_for

Survey = Mapping[str, Any]

HOST_PARTS = ("driver", "toolkit", "mig")
PARTS = (*HOST_PARTS, "plugin")
WATCHED_FILES = sorted({*OWN_FILES, *RECORD_FILES, *mig_plan.PATHS})


def empty_survey(host: str) -> dict[str, Any]:
    return {
        "host": host,
        "bad_input": None,  # stops every playbook
        "unreachable": None,
        "refusals": {},  # by part; they stop a change, and are findings in a validation
        "facts": None,
        "work": {part: asdict(Work()) for part in HOST_PARTS},
        "steps": [],
        "disrupts": [],
        "needs_idle_gpus": False,
        "config": None,
        "capacity": None,
    }


def _device_list(facts: Facts, intent: Intent) -> str | None:
    """An isolating toolkit ignores the plugin's usual variable, whoever set it up so."""
    isolates = is_isolating(facts["toolkit"]) if intent.toolkit.isolation is None else intent.toolkit.isolation
    return "cdi-cri" if intent.toolkit.cdi else "volume-mounts" if isolates else None


def survey_node(
    host: str, facts: Facts, intent: Intent, parts: Collection[str], mig_program: Mapping[str, str]
) -> dict[str, Any]:
    survey = empty_survey(host)
    survey.update(facts=facts, count=intent.cards, node_name=intent.node_name, allow_disruption=intent.allow_disruption)
    if not usable_cards(facts):
        return survey
    work = {part: Work() for part in HOST_PARTS}
    gpus: list[dict[str, Any]] | None = mig_plan.known_gpus(facts)

    def driver() -> None:
        work["driver"] = driver_plan.plan_driver(facts, intent.driver)

    def toolkit() -> None:
        work["toolkit"] = toolkit_plan.plan_toolkit(facts, intent.toolkit)

    def mig() -> None:
        nonlocal gpus
        gpus = None
        if facts["driver"]["state"] == "working" or work["driver"].steps:
            work["mig"], gpus = mig_plan.plan_mig(facts, intent.mig, mig_program, "reload" in work["driver"].steps)
        elif intent.mig and "driver" not in parts:
            raise GpuError(f"MIG needs a working driver: {facts['driver']['message']}. Run nvidia_driver first.")

    def plugin() -> None:
        if facts["driver"]["state"] != "working" and "driver" not in parts:
            raise GpuError(f"The plugin needs a working driver: {facts['driver']['message']}. Run nvidia_driver first.")
        if gpus is not None:
            record, version = {"gpus": gpus}, intent.plugin_version
            survey["config"] = config_for(record, intent.sharing, version, _device_list(facts, intent))
            survey["capacity"] = expected_capacity(record, parse_config(survey["config"], version), version)

    planners: dict[str, Callable[[], None]] = {"driver": driver, "toolkit": toolkit, "mig": mig, "plugin": plugin}
    for part in PARTS:
        try:
            if part in parts:
                planners[part]()
        except GpuError as error:
            survey["refusals"][part] = str(error)
    survey.update(
        work={part: asdict(each) for part, each in work.items()},
        steps=[step for each in work.values() for step in each.steps.values()],
        disrupts=[reason for each in work.values() for reason in each.disrupts],
        needs_idle_gpus=any(each.needs_idle_gpus for each in work.values()),
    )
    return survey
