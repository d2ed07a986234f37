"""Give the module of the same name its addresses, which may hold passwords, without logging them."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import ArgumentSpec, HostAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.package_sources import add_repositories


class ActionModule(HostAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "planned": {"type": "list", "elements": "dict", "required": True},
        "probe": {"type": "bool", "default": False},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        done = add_repositories(self, **arguments)
        return {"changed": done["changed"], "paths": done["paths"]}
