"""Take one node out of service for a change, and put it back."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from ..plugin_utils._ansible import run_end
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult, plain
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.internal import PLAN
from ..plugin_utils._ansible.output import progress, say, show, with_shown_error
from ..plugin_utils._cluster import fence
from ..plugin_utils._cluster.changes import make_changes
from ..plugin_utils._cluster.drain import NodeBusy
from ..plugin_utils._cluster.gpu_operator.mig_manager import partition
from ..plugin_utils._cluster.installation import Installation
from ..plugin_utils._cluster.node_control import NodeControl
from ..plugin_utils._cluster.node_marks import has_marks, runs_plugin, wanted_marks
from ..plugin_utils._cluster.plan import PlannedHost
from ..plugin_utils._cluster.roll import Roll, turn_of
from ..plugin_utils._hostplan.sharing import config_name, is_mps
from ..plugin_utils._hostplan.survey import with_extra_work
from ..plugin_utils._text.printable import printable

STATES = ["cordoned", "out", "emptied", "rebooted", "partitioned", "assigned", "in", "kept", "stopped"]
ACTIVITIES = {
    "out": "waiting for its GPU pods to leave",
    "emptied": "waiting for its pods to leave",
    "rebooted": "waiting for the API server",
    "partitioned": "waiting for the GPU Operator's MIG manager",
}
STAYS_OUT = "The node stays cordoned. Fix the cause and run the playbook again, which finishes this node first."
UNCHANGED = "The node was not changed, and is no longer out of service for this roll."


class ActionModule(ClusterAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "required": True, "choices": STATES},
        "reason": {"type": "str", "default": ""},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        host = self.variables["inventory_hostname"]
        with progress(f"{host}: still {ACTIVITIES.get(arguments['state'], 'waiting for the cluster')}"):
            return self._take_step(arguments)

    def _take_step(self, arguments: TaskArgs) -> TaskResult:
        planned: PlannedHost = plain(self.variables[PLAN]["hosts"][self.variables["inventory_hostname"]])
        name, state = str(planned["node"]), arguments["state"]
        if self.check_mode:
            return {"changed": planned["rolls"]}
        control = NodeControl(self.kube, self.settings)
        if state == "rebooted":
            control.wait_for_api_server(name, self.own_survey["reboot_timeout"])
            return {}
        run_end.take_claim(self)
        roll = Roll(control, self.settings["gpu_roll_batch"], partial(run_end.take_claim, self), say)
        if state == "assigned":
            if planned["extra"] and planned["extra"]["is_repair"] and planned["extra"]["tasks"]:
                control.pause_plugin([control.read(name)])  # the least remedy has not stopped it yet
            self._assign(control, name)
            return {"changed": True}
        if state == "partitioned":
            self._write_configs()
            partition(control, name, self.own_survey, partial(run_end.take_claim, self))
            return {"changed": True}
        if state == "in":
            if planned["extra"] and planned["extra"]["maintenance"] == "ends":
                fence.lift(control, name, forgets_cures=True)
            roll.put_back(name)
            run_end.forget_node(name)
            return {"changed": True}
        if state == "stopped":
            stays_out = roll.stop(name, with_shown_error(self.variables["inventory_hostname"], arguments["reason"]))
            run_end.forget_node(name)
            return {"changed": stays_out, "outcome": STAYS_OUT if stays_out else UNCHANGED}

        turn = turn_of(with_extra_work(self.own_survey, planned["extra"]), control.read(name))
        if state == "kept":
            roll.keep_out(name, turn.reason)
            run_end.forget_node(name)
            return {"changed": True}
        if not planned["rolls"]:
            roll.require_unused(turn)
            return {"evicted": []}
        run_end.note_node(name)
        if state == "cordoned":
            roll.cordon(turn)
            host, rolling = self.variables["inventory_hostname"], list(self.variables[PLAN]["rolling"])
            say(f"{host}: node {rolling.index(host) + 1} of {len(rolling)} is out of service")
            return {"changed": True}
        if state == "emptied":
            evicted = roll.empty(turn)
            return {"changed": bool(evicted), "evicted": evicted}
        try:
            return {"changed": True, "evicted": roll.take_out([turn])}
        except NodeBusy as busy:
            roll.stop(name, str(busy))
            run_end.forget_node(name)
            show([str(busy)])
            return {"evicted": [], "busy": printable(str(busy))}

    def _assign(self, control: NodeControl, name: str) -> None:
        config = self.own_survey["config"]
        if config is None:  # the tags leave its config as it is
            control.resume_plugin(control.read(name))
            return
        self._write_configs()
        node, marks = control.read(name), wanted_marks(self.own_survey, self.settings["nvidia_device_plugin_release"])
        # A node that still runs its plugin was not drained, and MPS jobs would end with their daemon.
        keeps_its_daemon = is_mps(config_name(config)) and runs_plugin(node) and has_marks(node, marks)
        if not keeps_its_daemon:
            control.assign([(node, self.own_survey)])

    def _write_configs(self) -> None:
        make_changes(Installation(self.kube, self.settings).configs_for(self.own_survey), self.check_mode)
