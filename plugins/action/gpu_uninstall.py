"""The cluster's side of uninstall.yml, and its list of what remains."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from ..module_utils._base.values import whole_number
from ..plugin_utils._ansible import run_end
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.output import say, show
from ..plugin_utils._cluster.changes import make_changes
from ..plugin_utils._cluster.fleet import Fleet, Refusal, refuse, refuse_bad_input
from ..plugin_utils._cluster.in_use import in_use_on
from ..plugin_utils._cluster.installation import Installation
from ..plugin_utils._cluster.node_control import NodeControl, NodeError
from ..plugin_utils._cluster.node_marks import stack_of
from ..plugin_utils._cluster.plan import Plan
from ..plugin_utils._cluster.removal import (
    plan_leaving,
    release_nodes,
    release_removals,
    remains,
    removals,
    resume_operators,
)
from ..plugin_utils._cluster.roll import Roll, turn_of
from ..plugin_utils._cluster.stack_refusals import operator_dangers
from ..plugin_utils._hostplan.removal_plan import plan_removal
from ..plugin_utils._k8s.client import poll
from ..plugin_utils._k8s.objects import name_of
from ..plugin_utils._text.printable import printable

NAMESPACE_SECONDS = 120
REASON = "uninstall.yml is removing the plugin"


class ActionModule(ClusterAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "required": True, "choices": ["withdrawn", "removed"]},
        "return_refusals": {"type": "bool", "default": False},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        try:
            refuse_bad_input(self.surveys)
            fleet, installation = Fleet(self.kube, self.surveys), Installation(self.kube, self.settings)
            if arguments["state"] == "withdrawn":
                return self._withdraw(fleet, installation)
            return self._remove(fleet, installation)
        except Refusal as refusal:
            if not arguments["return_refusals"]:
                raise
            return {"refusals": refusal.by_host(self.variables["ansible_play_batch"])}
        except NodeError as error:
            if not arguments["return_refusals"]:
                raise
            host = next(host for host, node in fleet.node_of.items() if name_of(node) == error.node)
            return {"changed": True, "refusals": {host: printable(f"{error} Run uninstall.yml again to go on.")}}

    def _withdraw(self, fleet: Fleet, installation: Installation) -> TaskResult:
        whole_number(self.settings["gpu_roll_batch"], "gpu_roll_batch", 1, 1000)
        if not fleet.members:
            refuse((survey["host"], f"not a Node of the cluster in {self.kube.source}.") for survey in self.surveys)
        plan = plan_leaving(fleet, self.kube, self.settings)
        leaving = {name_of(fleet.node_of[host]) for host in plan.rolling}
        in_use = in_use_on(node for node in fleet.nodes if name_of(node) not in leaving)
        had_operator = any("operator" in (survey["stack"], stack_of(fleet.node(survey))) for survey in fleet.members)
        changes = release_removals(installation, in_use, had_operator)
        keeping_mig = [
            survey["host"]
            for survey in fleet.members
            if survey["host"] in plan.rolling and "mig" not in plan_removal(survey["facts"], False)["steps"]
        ]
        refuse(operator_dangers(fleet, installation, keeping_mig))
        show(["PLAN", *plan.lines, *(f"cluster: {change.title}" for change in changes)])
        if not self.check_mode:
            plan.require_consent()
            run_end.take_claim(self)
            self._release(fleet, plan)
        elif stops := plan.what_would_stop_it():
            show(stops)
        host_work = {
            survey["host"]: plan_removal(survey["facts"], survey["remove_packages"])
            for survey in fleet.members
            if survey["host"] not in plan.held
        }
        result = make_changes(changes, self.check_mode)
        return {**result, "changed": bool(leaving or changes), "hosts": host_work}

    def _release(self, fleet: Fleet, plan: Plan) -> None:
        control = NodeControl(self.kube, self.settings)
        roll = Roll(control, self.settings["gpu_roll_batch"], partial(run_end.take_claim, self), say)
        survey_of = {survey["host"]: survey for survey in fleet.members}
        for start in range(0, len(plan.rolling), plan.batch):
            run_end.take_claim(self)
            hosts = plan.rolling[start : start + plan.batch]
            turns = [turn_of(survey_of[host], fleet.node_of[host], REASON) for host in hosts]
            release_nodes(roll, control, turns)

    def _remove(self, fleet: Fleet, installation: Installation) -> TaskResult:
        changes = list(resume_operators(NodeControl(self.kube, self.settings), fleet.node_of.values()))
        if not installation.serves_gpus:
            changes += removals(installation, fleet.nodes)
        result = make_changes(changes, self.check_mode)
        if self.check_mode:
            return dict(result)
        # Nothing can be created in a namespace that is being deleted, so a site.yml that follows would fail.
        poll(
            lambda: self.kube.get(installation.namespace_path) or {},
            lambda live: "deletionTimestamp" not in live.get("metadata", {}),
            NAMESPACE_SECONDS,
        )
        run_end.give_up_claim(self)
        left = [f"cluster: {thing}" for thing in remains(installation)]
        skipped = [survey["host"] for survey in self.surveys if survey["host"] not in fleet.node_of]
        left += [f"{host}: everything, as it failed or is not a Node of this cluster" for host in skipped]
        for survey in fleet.members:
            left += [f"{survey['host']}: {thing}" for thing in plan_removal(survey["facts"], False)["remains"]]
        show(["WHAT REMAINS", *(left or ["nothing"])])
        return {**result, "remains": left, "skipped_hosts": skipped}
