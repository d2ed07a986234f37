"""Fail a host with a message, which the collection's playbooks print once."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import ArgumentSpec, GpuAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.output import IS_ONLY_READ, SHOWN_ABOVE
from ..plugin_utils._text.printable import printable


class ActionModule(GpuAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "msg": {"type": "str", "required": True},
        "is_shown": {"type": "bool", "default": False},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        return {
            "failed": True,
            "msg": SHOWN_ABOVE if arguments["is_shown"] and IS_ONLY_READ else printable(arguments["msg"]),
        }
