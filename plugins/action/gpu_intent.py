"""Read one host's intent without connecting to it."""

from __future__ import annotations

from typing import ClassVar, cast

from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs
from ..plugin_utils._ansible.intent_action import IntentAction
from ..plugin_utils._hostplan.survey import StatedSharing, Survey
from ..plugin_utils._intent.intent import Intent
from ..plugin_utils._intent.settings import read_intent, read_settings


class ActionModule(IntentAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {"every_gpu_node": {"type": "bool", "default": False}}

    def survey(self, host: str, intent: Intent, arguments: TaskArgs) -> Survey:
        states_sharing = intent.sharing != read_intent(read_settings(lambda _name: None)).sharing
        return {
            "kind": "without-ssh",
            "host": host,
            "fleet_wide": intent.fleet_wide,
            "every_gpu_node": arguments["every_gpu_node"],
            "node_name": intent.node_name,
            "address": self._value_of("ansible_host"),
            "count": intent.cards,
            "sharing": cast(StatedSharing, intent.sharing._asdict()) if states_sharing else None,
        }
