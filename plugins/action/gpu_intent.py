"""Read one host's intent without connecting to it."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs
from ..plugin_utils._ansible.intent_action import IntentAction
from ..plugin_utils._hostplan.survey import Survey
from ..plugin_utils._intent.intent import Intent


class ActionModule(IntentAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {"every_gpu_node": {"type": "bool", "default": False}}

    def survey(self, host: str, intent: Intent, arguments: TaskArgs) -> Survey:
        return self.without_ssh(host, intent, arguments["every_gpu_node"])
