# SPDX-License-Identifier: Apache-2.0
"""Ansible's own output, without the lines of the collection's playbooks that say nothing."""

from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: The default output, without the collection's tasks that changed nothing
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Of the collection's own playbooks and roles, it leaves out the plays that have no host and the tasks that changed
    nothing, and prints a failure once, as plain text. Your own plays and tasks are printed as by default.
  - With C(-v), or with O(display_skipped_hosts), it leaves out no play and no task.
extends_documentation_fragment: [default_callback, result_format_callback]
options:
  display_skipped_hosts:
    description: Print everything, skipped tasks too.
    type: bool
    default: false
    env: [{name: ANSIBLE_DISPLAY_SKIPPED_HOSTS}]
    ini: [{section: defaults, key: display_skipped_hosts}]
"""

from pathlib import Path
from typing import Any

from ansible.constants import COLOR_ERROR  # type: ignore[attr-defined]
from ansible.executor.task_result import CallbackTaskResult
from ansible.plugins.callback.default import CallbackModule as Default

OWN_FOLDERS = [Path(__file__).resolve().parents[2] / name for name in ("playbooks", "roles")]


class CallbackModule(Default):
    CALLBACK_NAME = "gpufleet.cluster.brief"

    def __init__(self) -> None:
        super().__init__()
        self._unannounced_play: Any = None

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._unannounced_play = play if self._is_brief(play.get_path()) else None
        if self._unannounced_play is None:
            super().v2_playbook_on_play_start(play)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        if self._unannounced_play is None:
            super().v2_playbook_on_no_hosts_matched()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        if play := self._unannounced_play:
            self._unannounced_play = None
            super().v2_playbook_on_play_start(play)
        super().v2_playbook_on_task_start(task, is_conditional)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        if not self._is_brief(included_file._filename):
            super().v2_playbook_on_include(included_file)

    def v2_runner_on_ok(self, result: CallbackTaskResult) -> None:
        if not self._says_nothing(result):
            super().v2_runner_on_ok(result)

    def v2_runner_item_on_ok(self, result: CallbackTaskResult) -> None:
        if not self._says_nothing(result):
            super().v2_runner_item_on_ok(result)

    def v2_runner_on_failed(self, result: CallbackTaskResult, ignore_errors: bool = False) -> None:
        # Any other module's result has more to show than its message.
        is_only_a_message = result.task.action in ("ansible.builtin.fail", "gpufleet.cluster.run_step")
        if not (is_only_a_message and _is_own(result.task.get_path()) and "msg" in result.result):
            super().v2_runner_on_failed(result, ignore_errors)
            return
        if self._last_task_banner != result.task._uuid:
            self._print_task_banner(result.task)
        self._handle_warnings(result.result)
        line = f"fatal: [{self.host_label(result)}]: FAILED! =>\n{result.result['msg']}"
        self._display.display(line, color=COLOR_ERROR, stderr=self.get_option("display_failed_stderr"))

    def _says_nothing(self, result: CallbackTaskResult) -> bool:
        has_news = result.result.get("changed") or result.warnings or result.deprecations
        return self._is_brief(result.task.get_path()) and not has_news and not self._run_is_verbose(result)

    def _is_brief(self, path: str) -> bool:
        return _is_own(path) and not (self._display.verbosity or self.get_option("display_skipped_hosts"))


def _is_own(path: str) -> bool:
    return any(map(Path(path).resolve().is_relative_to, OWN_FOLDERS))
