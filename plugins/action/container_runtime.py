"""Edit a runtime's config on the controller, and have the module of the same name put it into service."""

from __future__ import annotations

import difflib
from typing import ClassVar, cast

from ..module_utils._runtime.apply import RuntimeState
from ..plugin_utils._ansible.action import ArgumentSpec, GpuAction, TaskArgs, TaskResult
from ..plugin_utils._hostplan.runtime_config import MODULE, needs_restart, original_text, wanted_text


class ActionModule(GpuAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
        "default": {"type": "bool", "default": False},
        "cdi": {"type": "bool", "default": False},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        found = cast(RuntimeState, self.ask_node(MODULE))
        features = arguments["default"], arguments["cdi"]
        path, text, runtime, original = found["path"], found["text"], found["runtime"], original_text(found)
        if arguments["state"] == "absent":
            wanted, is_due = original, found["record"] is not None
        else:
            wanted = wanted_text(found, *features)
            is_due = wanted != text or needs_restart(runtime, *features)
        if is_due and not self.check_mode:
            self.ask_node(MODULE, **arguments, edit={"path": path, "wanted": wanted, "original": original})
        # Without context: the lines around the change may hold a registry's password.
        lines = difflib.unified_diff(
            (text or "").splitlines(), (wanted or "").splitlines(), path, path, n=0, lineterm=""
        )
        return {"changed": is_due, "diff": {"prepared": "\n".join(lines)} if self._task.diff else {}}
