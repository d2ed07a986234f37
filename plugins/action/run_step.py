"""Take one step of a run on the controller."""

from __future__ import annotations

import base64
import json
from typing import ClassVar

from ansible.errors import AnsibleError
from ansible.utils.vars import load_extra_vars

from ..module_utils._base.errors import GpuError
from ..module_utils._runtime.runtimes import KUBECONFIGS
from ..plugin_utils._ansible import run_end
from ..plugin_utils._ansible.action import (
    CLUSTER_PLAN,
    RUNS,
    ArgumentSpec,
    TaskArgs,
    TaskResult,
    is_on_command_line,
    plain,
    runs_for,
)
from ..plugin_utils._ansible.discovering import discover
from ..plugin_utils._ansible.lender import lender_of
from ..plugin_utils._ansible.output import FAILURES_ARE_PLAIN, progress, show
from ..plugin_utils._ansible.surveying import SurveyAction, uses_ssh
from ..plugin_utils._intent.setting_types import ClusterSettings, Settings
from ..plugin_utils._intent.settings import read_settings
from ..plugin_utils._k8s.kubeconfig import reachable_at
from ..plugin_utils._run.context import BORROWED, Context
from ..plugin_utils._run.fleet_steps import FLEET_STEPS, GOALS, kind_of_goal
from ..plugin_utils._run.goal import Inventory
from ..plugin_utils._run.goals.job_test import measure_rails, serve_rails
from ..plugin_utils._run.goals.repair import Repair
from ..plugin_utils._run.run import DROPPED, Run
from ..plugin_utils._run.turn_steps import TURN_STEPS, note_failed_turn, stop, take_step
from ..plugin_utils._run.unused_variables import given_variables, unused_variables
from ..plugin_utils._run.verdicts import tell_the_rest

ACTIVITIES = {
    "install": "Still restarting the plugin, and waiting for each node's GPUs",
    "conclude": "Validation is still waiting for the cluster to offer what it must",
    "validate": "{host}: validation is still waiting for the cluster to offer what it must",
    "round": "Still waiting for jobs to end",
    "free": "{host}: still waiting for its GPU pods to leave",
    "rebooting": "{host}: still waiting for its pods to leave",
    "rebooted": "{host}: still waiting for the API server",
    "partition": "{host}: still waiting for the GPU Operator's MIG manager",
    "preflight": "{host}: kubeadm is still checking the cluster, and pulling its images",
    "kubeadm": "{host}: kubeadm is still upgrading it",
    "kubelet": "{host}: still waiting for its new kubelet",
    "certificates": "{host}: still waiting for the control plane's pods",
    "test": "{host}: still testing its cards",
    "job-rounds": "The job test is still running",
    "job-test": "{host}: the job test is still running",
    "measure-rails": "{host}: still measuring its ports",
}
RAIL_STEPS = {"serve-rails": serve_rails, "measure-rails": measure_rails}


class ActionModule(SurveyAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "step": {
            "type": "str",
            "required": True,
            "choices": ["open", "discover", "fence", "stop", *RAIL_STEPS, *FLEET_STEPS, *TURN_STEPS],
        },
        "goal": {"type": "str", "choices": list(GOALS)},
        "tags": {"type": "list", "elements": "str", "default": []},
        "is_planned": {"type": "bool", "default": False},
        "reason": {"type": "str", "default": ""},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        step = arguments["step"]
        if step == "open":
            return self._open(arguments["goal"], arguments["tags"])
        if self.current_run.verdict is not None:  # it was refused
            return {"skipped": True}
        run_end.end_with_parent()
        context = Context(self.current_run, self._settings_of_lead(step), show, self._display.warning)
        context.failures_are_plain = FAILURES_ARE_PLAIN
        with progress(ACTIVITIES.get(step, "Still waiting for the cluster").replace("{host}", self.host_name)):
            if step == "plan":
                context.read_other_declarations = self.declared_outside_the_run
            if step == "conclude":
                self._note_dropped(self.current_run)
            if step in FLEET_STEPS:
                try:
                    return FLEET_STEPS[step](context)
                except GpuError:
                    tell_the_rest(context, ())
                    raise
            if step in RAIL_STEPS:
                return RAIL_STEPS[step](context, self)
            if step == "discover":
                return discover(self, context)
            if step == "fence":
                return {"changed": Repair(context).fence(self)}
            if step == "stop":
                result = stop(context, self.host_name, arguments["reason"])
                note_failed_turn(context, self)
                return result
            return take_step(context, self, step, arguments["is_planned"])

    def _settings_of_lead(self, step: str) -> ClusterSettings:
        """The plan names every host whose variables are bad, so this host's own must not stop it first."""
        try:
            return self.settings
        except GpuError:
            if any(survey["kind"] == "bad-input" for survey in self.current_run.surveys()):
                return read_settings(lambda _name: None)
            raise

    def _open(self, name: str, tags: list[str]) -> TaskResult:
        if self._task.get_play().strategy.rpartition(".")[2] not in ("linear", "debug", "mitogen_linear"):
            raise GpuError("The collection plans for all hosts at once. Set `strategy: linear` on this play.")
        variables = self.variables
        try:
            settings = self.settings
        except GpuError:  # the survey says so, for each host
            settings = read_settings(lambda name: self.value_of(name) if name == "gpu_maintenance" else None)
        goal = kind_of_goal(name, settings)
        # Under `serial`, each batch is a run of its own.
        waiting = set(variables["ansible_play_hosts"]) - set(variables["ansible_play_batch"])
        hosts = [str(host) for host in variables["ansible_play_hosts_all"] if host not in waiting]
        if "__gpu_in_hook" in variables:  # the roll's play also has the hosts whose turn it is not
            outer = Run.latest(RUNS)
            hosts = [host for host in hosts if outer.next_steps(host) == outer.next_steps(self.host_name)]
        surveying = goal.surveying(settings, tags)
        run = Run.open(
            runs_for(variables),
            {
                "goal": name,
                "hosts": hosts,
                "is_preview": self.check_mode,
                "shows_diff": bool(self._task.diff),
                "tags": tags,
                "surveying": surveying,
            },
        )
        self._note_unused(run, settings)
        if name == "site" and CLUSTER_PLAN.exists():
            run.note("formed", json.loads(CLUSTER_PLAN.read_text()))
            CLUSTER_PLAN.unlink()
        self._note_dropped(run)
        may_borrow = (
            goal.may_need_cluster(settings) and uses_ssh(surveying, settings) and not settings["gpu_kubeconfig"]
        )
        if may_borrow and (lender := lender_of(variables, self.value_of)):
            self._borrow_kubeconfig(run, lender)
        if scope := goal.scope(Context(run, settings, show, self._display.warning), self._inventory()):
            run.note("scope", scope)
        return {}

    def _inventory(self) -> Inventory:
        groups, version = self.variables["groups"], "kubeadm_cluster_version"
        heads, gpu_nodes = plain(groups.get("control_plane", [])), set(groups.get("gpu_nodes", ()))
        return Inventory(
            control_plane=heads,
            others=[str(host) for host in groups["all"] if host not in gpu_nodes],
            members=plain(groups.get("gpufleet_kubeadm", [])),
            kubernetes=plain(self.variables["hostvars"][heads[0]].get(version) if heads else None)
            or self.value_of(version),
        )

    def _note_unused(self, run: Run, settings: Settings) -> None:
        """Among other playbooks and roles, a later run may use them. The command's end then tells of those left."""
        unused = unused_variables(given_variables(settings, load_extra_vars(self._loader)), run.opening)
        is_alone = is_on_command_line(run.opening["goal"])
        for warning in unused.values() if is_alone else ():
            self._display.warning(warning)
        run.note("unused", {} if is_alone else unused)

    def _note_dropped(self, run: Run) -> None:
        for host in set(run.opening["hosts"]) - set(self.variables["ansible_play_hosts"]):
            run.note("failure", DROPPED, host)

    def _borrow_kubeconfig(self, run: Run, lender: str) -> None:
        """A failure is told only if the run comes to need the cluster."""
        reason = f"none of {', '.join(KUBECONFIGS)} can be read"
        try:
            for path in KUBECONFIGS:
                result = self.run_module_quietly("ansible.builtin.slurp", src=path)
                if not result.get("failed"):
                    text = reachable_at(base64.b64decode(result["content"]).decode(), self._play_context.remote_addr)
                    (run.secrets / BORROWED).touch(0o600)
                    (run.secrets / BORROWED).write_text(text)
                    return
        except AnsibleError as error:
            reason = f"its kubeconfig cannot be read: {' '.join(str(error).split())[:400]}"
        run.note("no-cluster", f"{lender}: {reason}. Set gpu_kubeconfig.")
