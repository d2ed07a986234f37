"""Refuse what cannot or may not be done, and print what will be."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._base.values import whole_number
from ..plugin_utils._ansible.action import ArgumentSpec, GpuAction, TaskArgs, TaskResult, show
from ..plugin_utils._cluster.fleet import refuse_bad_input
from ..plugin_utils._cluster.fleet_plan import plan_fleet, plan_hosts
from ..plugin_utils._k8s import claim


class ActionModule(GpuAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {"cluster": {"type": "bool", "default": True}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        refuse_bad_input(self.surveys)
        batch = whole_number(self.settings["gpu_roll_batch"], "gpu_roll_batch", 1, 1000)
        plan = plan_fleet(self.surveys, self.kube, self.settings) if arguments["cluster"] else plan_hosts(self.surveys)
        show(["PLAN", *plan.lines] if plan.has_work else [*plan.lines, "PLAN: nothing to change"])
        if not self.check_mode:
            plan.require_consent()
            if arguments["cluster"] and plan.has_work:
                claim.take(self.kube, self.settings["gpu_claim_timeout"])
        elif plan.unconsented:
            show([f"{host}: needs gpu_allow_disruption, as {reason}" for host, reason in plan.unconsented])
        return {
            "has_work": plan.has_work,
            "lines": plan.lines,
            "hosts": plan.hosts,
            "rolling": plan.rolling,
            "cluster": plan.cluster,
            "batch": batch,
        }
