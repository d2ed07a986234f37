"""What the actions that begin with one host's intent share."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from .._hostplan.survey import BadInput, Survey
from .._intent.intent import Intent
from .._intent.settings import near_misses, read_intent
from .action import HostAction, TaskArgs, TaskResult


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
            return {"survey": BadInput(kind="bad-input", host=host, reason=str(error))}
        return {"survey": self.survey(host, intent, arguments)}
