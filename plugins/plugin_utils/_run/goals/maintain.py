"""maintain.yml: reboot or patch the nodes, or take one out of service and bring it in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import choice
from ..._cluster.fleet import Fleet, some
from ..._cluster.node_marks import noted_access, one_line, runs_plugin
from ..._cluster.node_state import NodeState
from ..._cluster.plan import Plan
from ..._cluster.stack_refusals import stack_refusals
from ..._cluster.turn import Step, Turn
from ..._hostplan.patch_plan import patch_steps
from ..._hostplan.reboot_plan import describe_reboot, reasons_to_reboot, why_not_reboot
from ..._hostplan.survey import Surveyed
from ..._hostplan.work import PARTS
from ..._intent.setting_types import ClusterSettings
from ..._intent.window import time_words
from ..._k8s.client import NODES
from ..context import Context, Result
from ..goal import Goal, turn_for
from ..run import Surveying
from ..verdicts import report_if_asked
from . import owed_reboots
from .site import inventory_turn

RENEWAL = "renew-certificates"  # which has a goal of its own
KINDS = ("reboot", "patch", "out", "in", RENEWAL)


class Maintain(Goal):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.kind = kind_of_maintenance(self.settings)
        self.reason = self.settings["gpu_maintenance_reason"] or ""
        if self.kind in ("out", "in"):
            self.works_past = ("maintenance", "fence", "roll")
        self.is_resumable = self.kind == "reboot" and context.window and not self.settings["gpu_maintenance_if_needed"]
        self.rebooted: dict[str, float] = {}

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        kind = kind_of_maintenance(settings)
        if kind == "in":  # a node that comes back may have new cards, so it is brought in line with the inventory
            return {"parts": list(PARTS), "keeps_releases": True, "probes": "change"}
        return {"parts": [], "probes": "upgrade"} if kind == "patch" else {"parts": []}

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        if self.is_resumable:
            self.rebooted = owed_reboots.rebooted_hosts(fleet, self.reason)
        due = [survey for survey in fleet.members if self._is_due(survey, NodeState(fleet.node(survey)))]
        # What does not fit a host that has no work here is left for site.yml to say.
        fleet.keep_only(due)
        return stack_refusals(fleet, self.context.installation)

    def work_for(self, survey: Surveyed, state: NodeState) -> Turn | None:
        work = {"reboot": self._reboot, "patch": self._patch, "out": self._out, "in": self._in}
        return work[self.kind](survey, state)

    def plan_cluster(self, plan: Plan, fleet: Fleet) -> None:
        if self.rebooted:
            begun = time_words(min(self.rebooted.values()), self.context.window)
            plan.lines.append(
                f"{some(list(self.rebooted))}: rebooted already, as this run goes on with the reboot of {begun}. "
                "To begin anew, give another gpu_maintenance_reason."
            )
            if not plan.turns and not plan.held:  # only hosts that are out of service were left
                plan.cluster.append("end that reboot")
                plan.lines.append(f"cluster: {plan.cluster[-1]}")

    def begin(self, plan: Plan, fleet: Fleet) -> None:
        if self.is_resumable:
            hosts = {*plan.turns, *plan.held} - self.rebooted.keys()
            begun = min(self.rebooted.values(), default=None)
            owed_reboots.note_owed(self.context.kube, fleet, hosts, self.reason, begun)

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        if self.kind == "reboot" and self.run.recall("claim") and not self.run.recall("stopped"):
            owed_reboots.forget_if_finished(
                self.context.kube, self.context.kube.items(NODES), self.run.recall("excused")
            )
        has_work = bool((schedule := self.run.schedule) and schedule["has_work"])
        result = {} if has_work and self.context.is_preview else report_if_asked(self.context)
        # Any other node is as the goal asked, whatever the reports say of it.
        changed = schedule["planned"] if schedule and self.kind != "out" else ()
        return result, {host: why for host, why in result.get("errors", {}).items() if host in changed}

    def _is_due(self, survey: Surveyed, state: NodeState) -> bool:
        return self.work_for(survey, state) is not None or self.finishes(state)

    def _reboot(self, survey: Surveyed, state: NodeState) -> Turn | None:
        needs = list(reasons_to_reboot(survey["facts"]))
        if survey["host"] in self.rebooted or (self.settings["gpu_maintenance_if_needed"] and not needs):
            return None
        line = describe_reboot(survey["facts"], needs)
        return turn_for(survey, state, self.reason or line)._replace(
            steps=[Step("reboot", [line])], evicts="all pods", disrupts=["reboot"], refusal=why_not_reboot(survey)
        )

    def _patch(self, survey: Surveyed, state: NodeState) -> Turn | None:
        preparations, lines = patch_steps(survey["facts"], survey["upgrade"])
        if not lines:
            return None
        return turn_for(survey, state, self.reason or "its packages are being patched")._replace(
            steps=[Step("kernel", preparations), Step("patch", lines)],
            evicts="all pods",
            disrupts=["reboot"],
            refusal=survey["upgrade"]["obstacle"] or why_not_reboot(survey, builds_module=True),
        )

    def _out(self, survey: Surveyed, state: NodeState) -> Turn | None:
        reason = self.reason or self.settings["gpu_change_reason"] or "no reason was given"
        if state.is_cordoned and not runs_plugin(state.node) and state.maintenance == one_line(reason):
            return None
        steps = [Step(None, [f"take the node out for maintenance: {reason}"])]
        return turn_for(survey, state, reason)._replace(steps=steps, evicts="all pods", ending="stay-out")

    def _in(self, survey: Surveyed, state: NodeState) -> Turn | None:
        if state.holder is None:
            return None
        turn = inventory_turn(survey, state)._replace(refusal=_why_not_open(survey, state))
        if state.holder == "roll":
            return turn
        line = "end the node's maintenance"
        return turn._replace(steps=[*turn.steps, Step(None, [line])], reason=line, ends_maintenance=True)


def _why_not_open(survey: Surveyed, state: NodeState) -> str | None:
    """This run isolates no node unasked, and must not bring one back with less isolation than it had."""
    had, has = noted_access(state.node), survey["access"]
    stays_open = has and has["is_open"] and "isolation" not in survey["work"]["toolkit"]["steps"]
    if had and not had["is_open"] and stays_open and not survey["allowed_access"]["is_open"]:
        return "its toolkit no longer keeps pods from other pods' GPUs. Add -e gpu_isolation=true to close it again."
    return None


def kind_of_maintenance(settings: ClusterSettings) -> str:
    if settings["gpu_maintenance"] is None:
        raise GpuError(f"Set gpu_maintenance to one of {', '.join(KINDS)}, such as -e gpu_maintenance=reboot.")
    return choice(settings["gpu_maintenance"], "gpu_maintenance", KINDS)
