"""Read one host's intent and facts, and work out what it needs."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._base.errors import GpuError
from ..module_utils._base.system_facts import read_text
from ..plugin_utils._ansible.action import failure_of, plain
from ..plugin_utils._ansible.intent_action import IntentAction
from ..plugin_utils._ansible.package_sources import add_repositories
from ..plugin_utils._hostplan.mig_plan import PROGRAM_MODULES
from ..plugin_utils._hostplan.node_plan import PARTS, WATCHED_FILES, Survey, empty_survey, survey_node
from ..plugin_utils._hostplan.runtime_config import MODULE as RUNTIME_MODULE
from ..plugin_utils._hostplan.runtime_config import wanted_text
from ..plugin_utils._hostplan.sharing import fingerprint
from ..plugin_utils._intent.intent import Intent
from ..plugin_utils._intent.settings import FLEET_WIDE

MODULE_UTILS = Path(__file__).parents[1] / "module_utils"


class ActionModule(IntentAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "parts": {"type": "list", "elements": "str", "choices": list(PARTS), "default": list(PARTS)},
        "probe": {"type": "bool", "default": False},
        "tolerate_failure": {"type": "bool", "default": False},
    }

    def survey(self, host: str, intent: Intent, arguments: dict[str, Any]) -> Survey:
        try:
            survey = self._read_node(host, intent, arguments["parts"], arguments["probe"])
        except (AnsibleConnectionFailure, GpuError) as error:
            if not arguments["tolerate_failure"]:
                raise
            kind = "unreachable" if isinstance(error, AnsibleConnectionFailure) else "its facts cannot be read"
            survey = {**empty_survey(host), "unreachable": f"{kind}: {' '.join(str(error).split())[:400]}"}
        survey["remove_packages"] = self.settings["gpu_uninstall_packages"]
        survey["reboot_timeout"] = self.settings["gpu_reboot_timeout"]
        survey["parts"] = arguments["parts"]
        survey["fleet_wide"] = {name: fingerprint(self.settings[name]) for name in FLEET_WIDE}
        return survey

    def _read_node(self, host: str, intent: Intent, parts: list[str], probes: bool) -> dict[str, Any]:
        arguments = {"timeout": self.settings["gpu_smi_timeout"], "files": WATCHED_FILES}
        result = self._execute_module(
            module_name="gpufleet.cluster.gpu_facts", module_args=arguments, task_vars=self.variables
        )
        if result.get("failed"):
            raise GpuError(failure_of(result))
        facts = plain(result["record"])
        program = {name: (MODULE_UTILS / f"{name}.py").read_text() for name in PROGRAM_MODULES} if intent.mig else {}
        survey = survey_node(host, facts, intent, parts, program)
        survey["is_controller"] = facts["system"]["boot_id"] == read_text("/proc/sys/kernel/random/boot_id")
        for part, work in survey["work"].items() if probes else ():
            try:
                self._try_out(work)
            except GpuError as error:
                survey["refusals"][part] = str(error)
        return survey

    def _try_out(self, work: dict[str, Any]) -> None:
        """Whatever would fail halfway is refused before any node changes."""
        details = work["details"]
        if "configure" in work["steps"]:
            wanted_text(self.ask_node(RUNTIME_MODULE), details["default_runtime"], details["cdi"])
        if repositories := details.get("packages", {}).get("repositories"):
            add_repositories(self, repositories, probe=True)
