"""Fence the nodes that have a sick card, choose each one's next remedy, and lift the fences of those that pass."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult, plain
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.internal import FREED, PLAN, REPAIR, TRIAL
from ..plugin_utils._ansible.output import show
from ..plugin_utils._ansible.verdicts import publish
from ..plugin_utils._cluster.fence import Remedy
from ..plugin_utils._cluster.fleet import refuse_bad_input
from ..plugin_utils._cluster.node_control import NodeControl
from ..plugin_utils._intent.setting_types import ClusterSettings
from ..plugin_utils._k8s.objects import name_of
from ..plugin_utils._repair.fleet_repair import Round, check_settings, note_remedy
from ..plugin_utils._validate.burn_in.judging import judge_trials
from ..plugin_utils._validate.validation import validate
from ..plugin_utils._validate.verdict import Judged, with_fence

FIRST_LOOK_SECONDS = 10  # nothing was just changed, and a sick node takes jobs for as long as this lasts


class ActionModule(ClusterAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {"state": {"type": "str", "required": True, "choices": ["judged", "tried"]}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        control = NodeControl(self.kube, self.settings)
        if arguments["state"] == "tried":
            self._note_remedy(control)
            return {"changed": True}
        refuse_bad_input(self.surveys)
        check_settings(self.settings)
        judged = validate(self.kube, self._patience(), self.surveys, is_rolling=False)
        this_round = Round(control, judged)
        stop = this_round.why_stop()
        moving = this_round.moving_fences(only_lifts=stop is not None)
        if not self.check_mode:
            for host, fence in moving.items():
                this_round.move(host, fence)
            judged = [self._as_fenced_now(control, host) if host.survey["host"] in moving else host for host in judged]
        if lines := ([] if stop else list(this_round.describe(moving))):
            show(["REPAIR", *lines])
        result = publish(self, judged)
        due = {
            host: decision
            for host, decision in this_round.decisions.items()
            if decision.work and not stop and not self._was_busy(host)
        }
        return {
            **result,
            "changed": bool(moving) or result.get("changed", False),
            "stop": stop,
            "work": {host: decision.work for host, decision in due.items()},
            "remedies": {host: {"kind": due[host].remedy, "cards": list(due[host].cards)} for host in due},
        }

    def _patience(self) -> ClusterSettings:
        if PLAN in self.variables:
            return self.settings
        return {**self.settings, "gpu_validate_timeout": min(self.settings["gpu_validate_timeout"], FIRST_LOOK_SECONDS)}

    def _was_busy(self, host: str) -> bool:
        """Its jobs outlasted gpu_drain's wait in an earlier round."""
        return "busy" in self.variables["hostvars"][host].get(FREED, {})

    @staticmethod
    def _as_fenced_now(control: NodeControl, host: Judged) -> Judged:
        node = control.read(name_of(host.node or {}))
        return host._replace(node=node, verdict=host.verdict._replace(findings=with_fence(host.verdict.findings, node)))

    def _note_remedy(self, control: NodeControl) -> None:
        host = self.variables["inventory_hostname"]
        remedy: Remedy = plain(self.variables[REPAIR]["remedies"][host]["kind"])
        given_up = None
        if remedy == "burn-in":
            trials = {host: plain(self.variables[TRIAL]["trial"])}
            burn_in = judge_trials(trials, self.settings["gpu_burn_in_dcgm_level"])[host].burn_in
            if burn_in["outcome"] == "not-measured":
                raise GpuError(f"Its burn-in proved nothing, so it stays fenced: {burn_in['reason']}.")
            if burn_in["outcome"] == "failed":
                given_up = f"it failed its burn-in ({burn_in['reason']})"
        note_remedy(control, str(self.own_survey["node_name"]), remedy, given_up)
