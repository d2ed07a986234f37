"""The device plugin's side of the cluster: its objects, its releases, and which node runs which config."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible import run_end
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.internal import PLAN
from ..plugin_utils._ansible.output import progress, say, show
from ..plugin_utils._cluster.access_note import access_notes
from ..plugin_utils._cluster.changes import make_changes
from ..plugin_utils._cluster.fleet import Fleet, refuse_bad_input
from ..plugin_utils._cluster.in_use import in_use_on
from ..plugin_utils._cluster.installation import Installation
from ..plugin_utils._cluster.node_control import NodeControl
from ..plugin_utils._cluster.node_marks import is_gated
from ..plugin_utils._cluster.plugin_change.rollout import PluginRollout, RunContext
from ..plugin_utils._hostplan.survey import Surveyed
from ..plugin_utils._k8s.objects import name_of
from ..plugin_utils._report.summary import summarise
from ..plugin_utils._report.table import render
from ..plugin_utils._validate.validation import validate


class ActionModule(ClusterAction):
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
        if state == "finished":
            tidied = self._tidy(fleet, installation)
            opened = self._finish(fleet, set(arguments["passed"]))
            return {**tidied, **opened, "changed": tidied["changed"] or opened["changed"]}
        if state == "exporter":
            return self._exporter(fleet, installation)
        if state == "tidied":
            return self._tidy(fleet, installation)
        if not self.check_mode:
            run_end.take_claim(self)
        if not fleet.has_gpus:
            return {"changes": [], "hosts": []}
        fleet = fleet.without_configs_of(set(self.variables[PLAN]["held"]))
        if state == "prepared":
            return dict(make_changes(installation.preparations(fleet), self.check_mode))
        return self._assign(fleet, installation)

    def _tidy(self, fleet: Fleet, installation: Installation) -> TaskResult:
        if not self.check_mode:
            run_end.take_claim(self)
        changes = installation.leftovers(in_use_on(fleet.nodes)) + access_notes(fleet, self.kube)
        return dict(make_changes(changes, self.check_mode))

    def _exporter(self, fleet: Fleet, installation: Installation) -> TaskResult:
        refuse_bad_input(self.surveys)
        if not installation.serves_gpus:
            raise GpuError("dcgm-exporter runs where this collection's device plugin does. Install that first.")
        changes = installation.exporter_changes(fleet.members, self.settings["dcgm_exporter_enabled"] is not False)
        if self.check_mode or not changes:
            return dict(make_changes(changes, self.check_mode))
        run_end.take_claim(self)
        made = make_changes(changes, self.check_mode)
        run_end.give_up_claim(self)
        return dict(made)

    def _assign(self, fleet: Fleet, installation: Installation) -> TaskResult:
        plan = self.variables[PLAN]
        run = RunContext(
            rolling=set(plan["rolling"]),
            held=set(plan["held"]),
            keep_claim=lambda: run_end.take_claim(self),
            note_node=run_end.note_node,
            forget_node=run_end.forget_node,
            say=say,
            diagnose=lambda survey: self._show_findings({**survey, "node_name": name_of(fleet.node(survey))}),
        )
        rollout = PluginRollout(installation, fleet, run)
        titles = [title for update in rollout.updates for title in update.titles]
        exporter_changes = installation.exporter_changes(fleet.configured, self.settings["dcgm_exporter_enabled"])
        if rollout.has_work and not self.check_mode:
            with progress("Still restarting the plugin, and waiting for each node's GPUs"):
                rollout.run()
        exporter = make_changes(exporter_changes, self.check_mode)
        return {
            "changed": rollout.has_work or exporter["changed"],
            "changes": titles + exporter["changes"],
            "hosts": [survey["host"] for survey in rollout.due.values()],
        }

    def _show_findings(self, survey: Surveyed) -> None:
        judged = validate(self.kube, {**self.settings, "gpu_validate_timeout": 0}, [survey], is_rolling=True)
        result = summarise(judged, {})
        show(render(result["nodes"], result["findings"]))

    def _finish(self, fleet: Fleet, passed: set[str]) -> TaskResult:
        opened = [host for host, node in fleet.node_of.items() if host in passed and is_gated(node)]
        if not self.check_mode:
            for host in opened:
                NodeControl(self.kube, self.settings).set_gate(name_of(fleet.node_of[host]), closed=False)
            run_end.give_up_claim(self)
        return {"changed": bool(opened), "hosts": opened}
