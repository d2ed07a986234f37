"""Read one host's intent and facts, and work out what it needs."""

from __future__ import annotations

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import TaskArgs, TaskResult
from ..plugin_utils._ansible.surveying import SurveyAction
from ..plugin_utils._intent.settings import near_misses
from ..plugin_utils._k8s.gc_pause import uncollected
from ..plugin_utils._run.run import NOT_OPENED


class ActionModule(SurveyAction):
    _requires_connection = True

    @uncollected()  # in a forked worker, a collection copies all of Ansible's memory
    def perform(self, arguments: TaskArgs) -> TaskResult:
        if self.current_run.verdict is not None or self.current_run.recall("survey", self.host_name):
            raise GpuError(NOT_OPENED)
        for warning in near_misses(self.variables):
            self._display.warning(warning)
        self.current_run.note("survey", self.survey_first(), self.host_name)
        return {}
