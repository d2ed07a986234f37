"""Take one node out of service for a change, and put it back."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import PLAN, ArgumentSpec, GpuAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.helm_tasks import make_changes
from ..plugin_utils._cluster.disruption import may_disrupt, plans_reboot
from ..plugin_utils._cluster.installation import Installation
from ..plugin_utils._cluster.node_control import NodeControl
from ..plugin_utils._cluster.node_marks import planned_config, roll_of, runs_plugin
from ..plugin_utils._hostplan.sharing import config_name
from ..plugin_utils._k8s import claim


class ActionModule(GpuAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "required": True, "choices": ["out", "emptied", "assigned", "in", "stopped"]},
        "reason": {"type": "str", "default": ""},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        if self.check_mode:
            return {"changed": True}
        planned = self.variables[PLAN]["hosts"][self.variables["inventory_hostname"]]
        control, name, state = NodeControl(self.kube, self.settings), str(planned["node"]), arguments["state"]
        if state == "stopped":
            return self._stop(control, name, arguments["reason"], planned["rolls"])
        claim.take(self.kube, self.settings["gpu_claim_timeout"])
        if state == "out":
            return self._take_out(control, name, planned["rolls"])
        if state == "emptied":
            evicted = control.evict(name, everything=True, seconds=self.own_survey["drain_timeout"])
            return {"changed": bool(evicted), "evicted": evicted}
        if state == "assigned" and self.own_survey["config"] is not None:
            self._assign(control, name)
        if state == "in":
            control.uncordon(name)
        return {"changed": True}

    def _take_out(self, control: NodeControl, name: str, rolls: bool) -> TaskResult:
        survey, node, evicted = self.own_survey, control.read(name), []
        if not may_disrupt(survey, node):
            return {"evicted": []}  # a stopped roll left it out, and it only has to come back
        if rolls:
            control.cordon(name, "; ".join(survey["steps"]) or "its plugin config is changing")
        if rolls and survey["allow_disruption"]:
            evicted = control.evict(name, everything=plans_reboot(survey), seconds=survey["drain_timeout"])
        control.pause_plugin([node])
        control.wait_until_withdrawn(name)
        return {"changed": rolls or runs_plugin(node), "evicted": evicted}

    def _assign(self, control: NodeControl, name: str) -> None:
        # A card may show only after its change what config it needs.
        config = planned_config(self.own_survey)
        changes = Installation(self.kube, self.settings).config_changes({config_name(config): config})
        make_changes(list(changes), self.settings, self.kubeconfig, self.check_mode)
        control.assign([(control.read(name), self.own_survey)])

    def _stop(self, control: NodeControl, name: str, reason: str, rolls: bool) -> TaskResult:
        """The plugin comes back whatever happened, so that a failure does not leave the node without GPUs."""
        node = control.read(name)
        if roll_of(node):
            control.cordon(name, f"stopped: {reason}")
        resumed = control.resume_plugin(node)
        if rolls:
            claim.give_up(self.kube)
        return {"changed": resumed or bool(roll_of(node))}
