"""The device plugin's side of the cluster: its objects, and which node runs which config."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import PLAN, ArgumentSpec, GpuAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.helm_tasks import make_changes
from ..plugin_utils._cluster.fleet import Fleet, refuse_bad_input
from ..plugin_utils._cluster.installation import Installation, chosen_configs
from ..plugin_utils._cluster.node_control import NodeControl
from ..plugin_utils._cluster.node_marks import is_gated
from ..plugin_utils._k8s import claim
from ..plugin_utils._k8s.objects import name_of


class ActionModule(GpuAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {
            "type": "str",
            "required": True,
            "choices": ["prepared", "assigned", "tidied", "finished", "exporter"],
        },
        "passed": {"type": "list", "elements": "str", "default": []},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        fleet, installation = Fleet(self.kube, self.surveys), Installation(self.kube, self.settings)
        state = arguments["state"]
        if state == "assigned":
            return self._assign(fleet)
        if state == "finished":
            return self._finish(fleet, set(arguments["passed"]))
        if state == "exporter":
            return self._exporter(fleet, installation)
        if not self.check_mode:
            claim.take(self.kube, self.settings["gpu_claim_timeout"])
        if state == "tidied":
            changes = installation.leftovers(chosen_configs(fleet.nodes))
        else:
            changes = installation.additions(fleet.configured, fleet.other_nodes) if fleet.has_gpus else []
        return make_changes(changes, self.settings, self.kubeconfig, self.check_mode)

    def _exporter(self, fleet: Fleet, installation: Installation) -> TaskResult:
        refuse_bad_input(self.surveys)
        if not installation.own_releases:
            raise GpuError("dcgm-exporter runs where this collection's device plugin does. Install that first.")
        changes = installation.exporter_changes(fleet.members, self.settings["dcgm_exporter_enabled"] is not False)
        return make_changes(changes, self.settings, self.kubeconfig, self.check_mode)

    def _assign(self, fleet: Fleet) -> TaskResult:
        """A node that rolls gets its config in its turn."""
        rolling, release = set(self.variables[PLAN]["rolling"]), self.settings["nvidia_device_plugin_release"]
        due = [each for each in fleet.configured if each["host"] not in rolling and fleet.needs_marks(each, release)]
        if due and not self.check_mode:
            NodeControl(self.kube, self.settings).assign([(fleet.node(each), each) for each in due])
        return {"changed": bool(due), "hosts": [survey["host"] for survey in due]}

    def _finish(self, fleet: Fleet, passed: set[str]) -> TaskResult:
        opened = [host for host, node in fleet.node_of.items() if host in passed and is_gated(node)]
        if not self.check_mode:
            for host in opened:
                NodeControl(self.kube, self.settings).set_gate(name_of(fleet.node_of[host]), closed=False)
            claim.give_up(self.kube)
        return {"changed": bool(opened), "hosts": opened}
