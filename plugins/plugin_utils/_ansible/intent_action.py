"""What the actions that begin with one host's intent share."""

from __future__ import annotations

from typing import cast

from ...module_utils._base.errors import GpuError
from .._hostplan.handover import allowed_access
from .._hostplan.survey import BadInput, StatedSharing, Survey, WithoutSsh
from .._intent.intent import Intent
from .._intent.settings import near_misses, read_intent, read_settings
from .action import HostAction, TaskArgs, TaskResult
from .survey_store import brief, store


class IntentAction(HostAction):
    def survey(self, host: str, intent: Intent, arguments: TaskArgs) -> Survey:
        raise NotImplementedError

    def perform(self, arguments: TaskArgs) -> TaskResult:
        """Bad input fails no host here, so that a later step can name all such hosts in one message."""
        host = self.variables["inventory_hostname"]
        for warning in near_misses(self.variables):
            self._display.warning(warning)
        try:
            intent = read_intent(self.settings, self.find_file)
        except GpuError as error:
            survey: Survey = BadInput(kind="bad-input", host=host, reason=str(error))
        else:
            survey = self.survey(host, intent, arguments)
        store(survey)
        return {"survey": brief(survey) if arguments.get("brief") else survey}

    def without_ssh(self, host: str, intent: Intent, every_gpu_node: bool = False) -> WithoutSsh:
        states_sharing = intent.sharing != read_intent(read_settings(lambda _name: None)).sharing
        return {
            "kind": "without-ssh",
            "host": host,
            "fleet_wide": intent.fleet_wide,
            "every_gpu_node": every_gpu_node,
            "node_name": intent.node_name,
            "address": self._value_of("ansible_host"),
            "count": intent.cards,
            "sharing": cast(StatedSharing, intent.sharing._asdict()) if states_sharing else None,
            "allowed_access": allowed_access(intent),
        }
