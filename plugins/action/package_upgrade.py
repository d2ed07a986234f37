"""Give the module of the same name its job, from the host's survey."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._base.errors import GpuError
from ..module_utils._packages.job import Upgrade
from ..plugin_utils._ansible.action import ArgumentSpec, HostAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.package_sources import proxies_of
from ..plugin_utils._hostplan.patch_plan import upgrade_job


class ActionModule(HostAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "choices": ["previewed", "prepared", "upgraded"], "required": True},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        if arguments["state"] != "previewed":
            return {"changed": self._ask(arguments["state"])["changed"]}
        try:
            return {"upgrade": self._ask("previewed")["upgrade"]}
        except GpuError as error:  # the plan names every such host at once
            return {"upgrade": Upgrade(packages={}, kernel=None, obstacle=str(error))}

    def _ask(self, state: str) -> TaskResult:
        job = upgrade_job(self.own_survey["facts"])
        return self.ask_node("gpufleet.cluster.package_upgrade", state=state, job=job, proxies=proxies_of(self))
