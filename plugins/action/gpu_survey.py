"""Read one host's intent and facts, and work out what it needs."""

from __future__ import annotations

from typing import ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._base.errors import GpuError
from ..module_utils._base.system_facts import read_text
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult, failure_of, plain
from ..plugin_utils._ansible.intent_action import IntentAction
from ..plugin_utils._ansible.internal import TAGS
from ..plugin_utils._ansible.package_sources import install_packages
from ..plugin_utils._ansible.survey_store import brief, stored
from ..plugin_utils._hostplan.mig_plan import boot_program
from ..plugin_utils._hostplan.node_plan import WATCHED_FILES, survey_node
from ..plugin_utils._hostplan.package_plan import PackageJob
from ..plugin_utils._hostplan.runtime_config import MODULE as RUNTIME_MODULE
from ..plugin_utils._hostplan.runtime_config import wanted_text
from ..plugin_utils._hostplan.survey import Survey, Surveyed, Unreachable
from ..plugin_utils._hostplan.work import PARTS
from ..plugin_utils._intent.intent import Intent


class ActionModule(IntentAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "parts": {"type": "list", "elements": "str", "choices": list(PARTS), "default": list(PARTS)},
        "add_needed_parts": {"type": "bool", "default": False},
        "tagged_parts": {"type": "bool", "default": False},
        "if_validated_over_ssh": {"type": "bool", "default": False},
        "again": {"type": "bool", "default": False},
        "needs_driver": {"type": "bool", "default": False},
        "brief": {"type": "bool", "default": False},
        "probe": {"type": "bool", "default": False},
        "tolerate_failure": {"type": "bool", "default": False},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        if arguments["tagged_parts"]:  # with the tag validate alone, every part is read and none is changed
            arguments["parts"] = [part for part in PARTS if part in self.variables[TAGS]] or list(PARTS)
        if not arguments["again"]:
            return super().perform(arguments)
        before = self.own_survey
        if self.check_mode:
            return {"survey": brief(before)}
        result = super().perform({**arguments, "parts": before["parts"], "brief": True})
        _require_sound(stored(before["host"]), arguments["needs_driver"])
        return result

    def survey(self, host: str, intent: Intent, arguments: TaskArgs) -> Survey:
        if arguments["if_validated_over_ssh"] and not self.settings["gpu_validate_ssh"]:
            return self.without_ssh(host, intent)
        try:
            return self._read_node(host, intent, arguments)
        except (AnsibleConnectionFailure, GpuError) as error:
            if not arguments["tolerate_failure"]:
                raise
            cause = "unreachable" if isinstance(error, AnsibleConnectionFailure) else "its facts cannot be read"
            return Unreachable(kind="unreachable", host=host, reason=f"{cause}: {' '.join(str(error).split())[:400]}")

    def _read_node(self, host: str, intent: Intent, arguments: TaskArgs) -> Surveyed:
        options = {"timeout": self.settings["gpu_smi_timeout"], "files": WATCHED_FILES}
        result = self._execute_module(
            module_name="gpufleet.cluster.gpu_facts", module_args=options, task_vars=self.variables
        )
        if result.get("failed"):
            raise GpuError(failure_of(result))
        facts = plain(result["record"])
        if arguments["again"]:  # it may be the first to start CUDA on the changed cards, and comes before any pod
            facts["driver"]["uvm_was_missing"] = False
        program = boot_program() if intent.mig else {}
        survey = survey_node(host, facts, intent, arguments["parts"], program, arguments["add_needed_parts"])
        survey["is_controller"] = facts["system"]["boot_id"] == read_text("/proc/sys/kernel/random/boot_id")
        if arguments["probe"]:
            self._try_out(survey)
        return survey

    def _try_out(self, survey: Surveyed) -> None:
        """Whatever would fail halfway is refused before any node changes."""
        driver, toolkit = survey["work"]["driver"], survey["work"]["toolkit"]
        try:
            self._try_packages("driver", driver["details"].get("packages"))
        except GpuError as error:
            survey["refusals"]["driver"] = str(error)
        try:
            details = toolkit["details"]
            if "configure" in toolkit["steps"]:
                wanted_text(plain(self.ask_node(RUNTIME_MODULE)), details["default_runtime"], details["cdi"])
            self._try_packages("toolkit", details.get("packages"))
        except GpuError as error:
            survey["refusals"]["toolkit"] = str(error)

    def _try_packages(self, part: str, job: PackageJob | None) -> None:
        if job:
            install_packages(self, part, job, probe=True)


def _require_sound(survey: Survey | None, needs_driver: bool) -> None:
    if survey is None or survey["kind"] != "surveyed":
        raise GpuError("The host's variables can no longer be read. Correct them, and run again.")
    if survey["refusals"]:
        raise GpuError(" ".join(survey["refusals"].values()))
    driver = survey["facts"]["driver"]
    if needs_driver and driver["state"] != "working":
        raise GpuError(f"The driver does not work: {driver['message']} Read `dkms status` and `dmesg` on the node.")
