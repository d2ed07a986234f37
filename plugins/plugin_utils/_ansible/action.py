"""What the collection's action plugins share."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ansible import context
from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._base.errors import GpuError
from .._intent.setting_types import ClusterSettings, Settings
from .._intent.settings import read_settings
from .._text.printable import printable
from .output import IS_FOR_A_PROGRAM, SHOWN

COLLECTION = Path(__file__).resolve().parents[3]
RUNS = Path(DEFAULT_LOCAL_TMP)  # only this user can read it, and Ansible removes it when it exits
RUNS_OF_HOOKS = RUNS / "hooks"  # a role in a hook has a run of its own, beside the one that called it
CLUSTER_PLAN = RUNS / "cluster-plan.json"  # from the role kubeadm_cluster, which comes before any run
ONLY_LISTS = ("listhosts", "listtasks", "listtags", "syntax")

ArgumentSpec = dict[str, Any]
TaskArgs = dict[str, Any]
TaskVariables = dict[str, Any]
TaskResult = dict[str, Any]


def runs_for(variables: TaskVariables) -> Path:
    return RUNS_OF_HOOKS if "__gpu_in_hook" in variables else RUNS


def is_on_command_line(playbook: str) -> bool:
    """Imported into another, a playbook may rightly be passed over."""
    if not playbook or any(context.CLIARGS.get(option) for option in ONLY_LISTS):
        return False
    files = {COLLECTION / f"{playbook}.yml", COLLECTION / f"playbooks/{playbook}.yml"}
    return any(
        named.removesuffix(".yml") == f"gpufleet.cluster.{playbook}" or Path(named).resolve() in files
        for named in context.CLIARGS.get("args") or ()
    )


def plain(value: object) -> Any:
    """Without Ansible's lazy containers and tags."""
    return json.loads(json.dumps(value, default=str))


def failure_of(result: TaskResult) -> str:
    """A module that raised has no message of its own."""
    raised = getattr(getattr(result.get("exception"), "event", None), "msg", "")
    return f"{result.get('msg') or raised} {result.get('module_stderr', '')}".strip()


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
        try:
            _validation, arguments = self.validate_argument_spec(self.ARGUMENTS)  # type: ignore[no-untyped-call]
            result = {"changed": False, **self.perform(plain(arguments))}
        except GpuError as error:
            result = {"failed": True, "msg": printable(str(error))}
        if IS_FOR_A_PROGRAM and SHOWN:
            result["output"] = SHOWN
        return result

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @cached_property
    def settings(self) -> ClusterSettings:
        return read_settings(self.value_of)

    def value_of(self, name: str) -> Any:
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

    def run_module_quietly(self, name: str, /, **arguments: Any) -> TaskResult:
        """For what may hold credentials, which -vvv would print and the node would write to its journal."""
        play, task = self._connection._play_context, self._task
        was_quiet, play.no_log, task.no_log = (play.no_log, task.no_log), True, True
        try:
            return dict(self._execute_module(module_name=name, module_args=arguments, task_vars=self.variables))
        finally:
            play.no_log, task.no_log = was_quiet


class HostAction(GpuAction):
    """An action that runs for each host, and so sees that host's settings too."""

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.value_of)
