"""Refuse what cannot or may not be done, and print what will be."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._base.values import whole_number
from ..plugin_utils._ansible import run_end
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.output import show
from ..plugin_utils._cluster.fleet import Refusal, refuse_bad_input
from ..plugin_utils._cluster.fleet_plan import plan_extra_work, plan_fleet, plan_hosts
from ..plugin_utils._cluster.plan import CONSENT, CONSENT_OR_SKIP, Plan
from ..plugin_utils._hostplan.work import PARTS


class ActionModule(ClusterAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "cluster": {"type": "bool", "default": True},
        "tags": {"type": "list", "elements": "str", "choices": [*PARTS, "validate"], "default": list(PARTS)},
        "extra_work": {"type": "dict"},
        "finish_rolls": {"type": "bool", "default": True},
        "return_refusals": {"type": "bool", "default": False},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        try:
            return _result(self._plan(arguments))
        except Refusal as refusal:
            if not arguments["return_refusals"]:
                raise
            return {**_result(Plan()), "refusals": refusal.by_host(self.variables["ansible_play_batch"])}

    def _plan(self, arguments: TaskArgs) -> Plan:
        refuse_bad_input(self.surveys)
        whole_number(self.settings["gpu_roll_batch"], "gpu_roll_batch", 1, 1000)
        left_out = [part for part in PARTS if part not in arguments["tags"]]
        if len(left_out) == len(PARTS):
            return Plan()
        if arguments["extra_work"] is not None:
            work_of = arguments["extra_work"]
            plan = plan_extra_work(self.surveys, work_of, self.kube, self.settings, arguments["finish_rolls"])
        elif arguments["cluster"]:
            plan = plan_fleet(self.surveys, self.kube, self.settings, installs_plugin="plugin" not in left_out)
        else:
            plan = plan_hosts(self.surveys)
        if left_out:
            plan.lines.insert(0, f"left out by the tags: {', '.join(left_out)}")
        show(["PLAN", *plan.lines] if plan.has_work else [*plan.lines, "PLAN: nothing to change"])
        if not self.check_mode:
            plan.require_consent(CONSENT_OR_SKIP if arguments["cluster"] else CONSENT)
            if arguments["cluster"] and plan.has_work:
                run_end.take_claim(self)
        elif stops := plan.what_would_stop_it():
            show(stops)
        return plan


def _result(plan: Plan) -> TaskResult:
    return {
        "has_work": plan.has_work,
        "lines": plan.lines,
        "hosts": plan.hosts,
        "rolling": plan.rolling,
        "in_service": plan.in_service,
        "held": plan.held,
        "left_out": plan.left_out,
        "gated": plan.gated,
        "cluster": plan.cluster,
        "batch": plan.batch,
        "batches": [*plan.first_batches, plan.batch],
        "refusals": {},
    }
