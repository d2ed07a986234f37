"""Work out what maintain.yml does to each host."""

from __future__ import annotations

from ..module_utils._packages.job import Upgrade
from ..plugin_utils._ansible.action import GpuAction, TaskArgs, TaskResult, plain
from ..plugin_utils._ansible.internal import UPGRADE
from ..plugin_utils._hostplan.maintenance import kind_of_maintenance, plan_maintenance
from ..plugin_utils._hostplan.survey import surveyed


class ActionModule(GpuAction):
    def perform(self, arguments: TaskArgs) -> TaskResult:
        """Bad input of a host's own is left to the plan, which names every such host."""
        if any(survey["kind"] == "bad-input" for survey in self.surveys):
            return {"work": {}}
        kind_of_maintenance(self.settings)
        work_of = {
            survey["host"]: plan_maintenance(survey, self.settings, self._upgrade_of(survey["host"]))
            for survey in surveyed(self.surveys)
        }
        return {"work": {host: work for host, work in work_of.items() if work}}

    def _upgrade_of(self, host: str) -> Upgrade | None:
        upgrade: Upgrade | None = plain(self.variables["hostvars"][host].get(UPGRADE, {}).get("upgrade"))
        return upgrade
