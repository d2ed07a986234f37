"""Give the module of the same name its job, from the host's survey."""

from __future__ import annotations

from contextlib import suppress
from typing import ClassVar

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult
from ..plugin_utils._ansible.package_sources import ask_for_upgrade
from ..plugin_utils._ansible.surveying import SurveyAction


class ActionModule(SurveyAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "choices": ["previewed", "prepared", "upgraded"], "required": True},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        facts = self.current_run.survey(self.host_name)["facts"]
        has_changed = ask_for_upgrade(self, facts, arguments["state"])["changed"]
        if has_changed and arguments["state"] == "prepared":
            with suppress(GpuError):  # the change log then has the new kernel, even if the node's drain never comes
                self.read_facts()
        return {"changed": has_changed}
