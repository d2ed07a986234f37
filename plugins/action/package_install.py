"""Give the module of the same name its addresses, which may hold passwords, without logging them."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import ArgumentSpec, HostAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.package_sources import install_packages


class ActionModule(HostAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "part": {"type": "str", "choices": ["driver", "toolkit", "kubernetes"], "required": True},
        "job": {"type": "dict", "required": True},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        return {"changed": install_packages(self, arguments["part"], arguments["job"], probe=False)["changed"]}
