"""Give the module of the same name its addresses, which may hold passwords, without logging them."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import ArgumentSpec, HostAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.output import progress
from ..plugin_utils._ansible.package_sources import install_packages


class ActionModule(HostAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "part": {"type": "str", "choices": ["driver", "toolkit", "rdma", "kubernetes"], "required": True},
        "job": {"type": "dict"},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        part, job = arguments["part"], arguments["job"]
        if job is None:
            return {"changed": self.ask_node("gpufleet.cluster.package_install", part=part)["changed"]}
        activity = (
            "installing the driver, and building its modules" if part == "driver" else f"installing the {part} packages"
        )
        with progress(f"{self.variables['inventory_hostname']}: still {activity}"):
            return {"changed": install_packages(self, part, job, probe=False)["changed"]}
