"""Give the module of the same name its addresses, which may hold passwords, without logging them."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import GpuAction, Result
from ..plugin_utils._ansible.package_sources import add_repositories


class ActionModule(GpuAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "planned": {"type": "list", "elements": "dict", "required": True},
        "probe": {"type": "bool", "default": False},
    }

    def perform(self, arguments: dict[str, Any]) -> Result:
        done = add_repositories(self, **arguments)
        return {"changed": done["changed"], "paths": done["paths"]}
