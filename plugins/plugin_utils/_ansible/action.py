"""What the collection's action plugins share."""

from __future__ import annotations

import json
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._base.errors import GpuError
from .._hostplan.survey import Survey, Surveyed, Unreachable
from .._intent.setting_types import ClusterSettings, Settings
from .._intent.settings import read_settings
from .._text.printable import printable
from .internal import COLLECTION, FORMER_NAMES, PLAN, advice_if_called_by_hand
from .output import IS_FOR_A_PROGRAM, IS_ONLY_READ, SHOWN, SHOWN_ABOVE, show_error
from .survey_store import stored

ArgumentSpec = dict[str, Any]
TaskArgs = dict[str, Any]
TaskVariables = dict[str, Any]
TaskResult = dict[str, Any]


def plain(value: object) -> Any:
    """Without Ansible's lazy containers and tags."""
    return json.loads(json.dumps(value, default=str))


def failure_of(result: TaskResult) -> str:
    """A module that raised has no message of its own."""
    raised = getattr(getattr(result.get("exception"), "event", None), "msg", "")
    return f"{result.get('msg') or raised} {result.get('module_stderr', '')}".strip()


def private_file(text: str) -> str:
    """A file that only this user can read, and that Ansible removes when the run ends."""
    with tempfile.NamedTemporaryFile("w", dir=DEFAULT_LOCAL_TMP, delete=False) as file:
        file.write(text)
    return file.name


class GpuAction(ActionBase):
    """An action that may run once for all hosts, and so sees only the cluster's settings."""

    ARGUMENTS: ClassVar[ArgumentSpec] = {}
    _requires_connection = False
    variables: TaskVariables

    def perform(self, arguments: TaskArgs) -> TaskResult:
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: TaskVariables | None = None) -> TaskResult:
        super().run(tmp, task_vars)
        self.variables = dict(task_vars or {})
        for name, former in FORMER_NAMES.items():
            if former in self.variables:
                self.variables.setdefault(name, self.variables[former])
        try:
            module, task_file = self._task.action.rpartition(".")[2], self._task.get_path().rpartition(":")[0]
            if advice := advice_if_called_by_hand(module, task_file, self.variables):
                self._display.warning(advice)
            _validation, arguments = self.validate_argument_spec(self.ARGUMENTS)  # type: ignore[no-untyped-call]
            result = {"changed": False, **self.perform(plain(arguments))}
        except GpuError as error:
            result = {"failed": True, "msg": printable(str(error))}
        if IS_FOR_A_PROGRAM and SHOWN:
            result["output"] = SHOWN
        if result.get("failed") and result["msg"] != SHOWN_ABOVE and IS_ONLY_READ and self._is_in_own_playbook:
            host = self.variables["inventory_hostname"]
            names_host = self._task.run_once or host in result["msg"]
            return {**result, "msg": show_error(host, result["msg"] if names_host else f"{host}: {result['msg']}")}
        return result

    @property
    def _is_in_own_playbook(self) -> bool:
        """A user's play may rescue a failure, and read its message."""
        play_file = self._task.get_play().get_path().rpartition(":")[0]
        return Path(play_file).resolve().is_relative_to(COLLECTION / "playbooks")

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @cached_property
    def settings(self) -> ClusterSettings:
        return read_settings(self._value_of)

    @cached_property
    def own_survey(self) -> Surveyed:
        """With its Node's name if the plan has found that, which spares a list of all Nodes."""
        survey = stored(self.variables["inventory_hostname"])
        if survey is None or survey["kind"] != "surveyed":
            raise GpuError("The host's facts have not been read in this run.")
        planned = self.variables.get(PLAN, {}).get("hosts", {}).get(survey["host"], {})
        return {**survey, "node_name": plain(planned.get("node")) or survey["node_name"]}

    @cached_property
    def surveys(self) -> list[Survey]:
        """Of every host in the play. One that has dropped out counts as unreachable: its facts are stale."""
        still_in, found = set(self.variables["ansible_play_hosts"]), []
        in_other_batches = still_in - set(self.variables["ansible_play_batch"])
        for host in self.variables["ansible_play_hosts_all"]:
            if host in still_in and (survey := stored(host)):
                found.append(survey)
            elif host not in in_other_batches:  # under `serial`, such a host's turn has not come
                reason = "a task failed on this host, as shown above"
                found.append(Unreachable(kind="unreachable", host=host, cause="task", reason=reason))
        return found

    def _value_of(self, name: str) -> Any:
        if name not in self.variables:
            return None
        try:
            return plain(self._templar.template(self.variables[name]))
        except AnsibleError as error:
            raise GpuError(f"{name} cannot be worked out: {error}") from error

    def find_file(self, path: str) -> str:
        """Where the copy module would look: in files/ and beside the playbook."""
        try:
            return str(self._find_needle("files", path))  # type: ignore[no-untyped-call]
        except AnsibleError:
            return path

    def ask_node(self, module: str, **arguments: Any) -> TaskResult:
        result = self.run_module_quietly(module, **arguments)
        if result.get("failed"):
            raise GpuError(failure_of(result))
        return result

    def run_module_quietly(self, name: str, **arguments: Any) -> TaskResult:
        """For what may hold credentials, which -vvv would print and the node would write to its journal."""
        context, task = self._connection._play_context, self._task
        was_quiet, context.no_log, task.no_log = (context.no_log, task.no_log), True, True
        try:
            return dict(self._execute_module(module_name=name, module_args=arguments, task_vars=self.variables))
        finally:
            context.no_log, task.no_log = was_quiet


class HostAction(GpuAction):
    """An action that runs for each host, and so sees that host's settings too."""

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self._value_of)
