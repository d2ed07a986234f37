"""What the actions that begin with one host's intent share."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.errors import GpuError
from .._hostplan.node_plan import Survey, empty_survey
from .._intent.intent import Intent
from .._intent.settings import near_misses, read_intent
from .action import GpuAction, Result


class IntentAction(GpuAction):
    def survey(self, host: str, intent: Intent, arguments: dict[str, Any]) -> Survey:
        raise NotImplementedError

    def perform(self, arguments: dict[str, Any]) -> Result:
        """Bad input fails no host here, so that a later step can name all such hosts in one message."""
        host = self.variables["inventory_hostname"]
        for warning in near_misses(self.variables):
            self._display.warning(warning)
        try:
            intent = read_intent(self.settings, self.find_file)
        except GpuError as error:
            return {"survey": {**empty_survey(host), "bad_input": str(error)}}
        return {"survey": self.survey(host, intent, arguments)}
