"""Read one host's intent without connecting to it."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.intent_action import IntentAction
from ..plugin_utils._hostplan.node_plan import Survey, empty_survey
from ..plugin_utils._intent.intent import Intent
from ..plugin_utils._intent.settings import read_intent, read_settings


class ActionModule(IntentAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"every_gpu_node": {"type": "bool", "default": False}}

    def survey(self, host: str, intent: Intent, arguments: dict[str, Any]) -> Survey:
        states_sharing = intent.sharing != read_intent(read_settings(lambda _name: None)).sharing
        return {
            **empty_survey(host),
            "without_ssh": True,
            "every_gpu_node": arguments["every_gpu_node"],
            "node_name": intent.node_name,
            "address": self._value_of("ansible_host"),
            "count": intent.cards,
            "sharing": intent.sharing._asdict() if states_sharing else None,
        }
