"""burn_in.yml: test the cards of the idle nodes at once, and those of the busy ones in the roll."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import whole_number
from ..._cluster.fleet import Fleet, some
from ..._cluster.node_marks import HOLD_REASON
from ..._cluster.node_state import NodeState
from ..._cluster.plan import Plan
from ..._cluster.turn import Step, Turn
from ..._hostplan.survey import Survey, Surveyed, surveyed
from ..._k8s.client import NODES
from ..._k8s.objects import KubeObject, name_of
from ..._validate.burn_in.gate import follow_outcome
from ..._validate.burn_in.results import BurnIn as Outcome
from ..._validate.burn_in.trial import Trial, dcgm_level, memory_share, route_of, skipped, why_busy, why_untestable
from ..._validate.burn_in.verdicts import judge_hosts
from ..context import Context, Host, Result
from ..goal import Goal, turn_for
from ..journal import Subject
from ..verdicts import publish

NO_TURN = skipped({"is_busy": False, "reason": "its turn did not come"})


class BurnIn(Goal):
    works_past = ("maintenance", "fence", "roll")
    needs_every_host: ClassVar[bool] = False  # a machine that runs no kubelet is tested too
    reopens_nodes: ClassVar[bool] = False

    def needs_cluster(self, surveys: Sequence[Survey]) -> bool:
        return any(survey["facts"]["kubelet"]["is_running"] for survey in surveyed(surveys))

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        whole_number(self.settings["gpu_burn_in_timeout"], "gpu_burn_in_timeout", 1, 3600)
        whole_number(self.settings["gpu_burn_in_dcgm_level"] or 0, "gpu_burn_in_dcgm_level", 0, 4)
        return iter(())

    def work_for(self, survey: Surveyed, state: NodeState | None) -> Turn:
        steps = [Step("dcgm", ["install DCGM"])] if self.settings["gpu_burn_in_install_dcgm"] else []
        return turn_for(survey, state, "test the cards")._replace(steps=[*steps, Step("test", ["test the cards"])])

    def work_without_node(self, survey: Surveyed) -> Turn | None:
        return self.route(self.work_for(survey, None), survey, None, ())

    def route(self, turn: Turn, survey: Surveyed, state: NodeState | None, pods: Sequence[KubeObject]) -> Turn | None:
        route = route_of(survey, state.node if state else None, pods)
        if route["skip"]:  # for a host in the roll, this stands unless its turn comes
            self.run.note("trial", skipped(route["skip"]), survey["host"])
        if route["way"] == "roll" and state and state.holder in (None, "roll"):
            return turn
        if route["skip"]:
            self.context.say(f"{survey['host']}: not measured: {route['skip']['reason']}")
            return None
        return turn._replace(rolls=False, evicts="no pod", is_hold=True, reason=HOLD_REASON)

    def finishes(self, state: NodeState) -> bool:
        return state.roll is not None and state.roll["is_hold"]

    def plan_cluster(self, plan: Plan, fleet: Fleet) -> None:
        idle = [host for host, turn in plan.turns.items() if turn.reason == HOLD_REASON]
        self.context.say(f"BURN-IN: testing the idle cards of {some(idle)}" if idle else "BURN-IN: no host is idle")

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        surveys, trials = self.run.surveys(), self.run.of_hosts("trial")
        if self.context.is_preview:
            return {}, {
                host: f"It would not be measured: {trial['skip']['reason']}."
                for host, trial in trials.items()
                if not self.run.turn(host)
            }
        nodes = self.context.kube.items(NODES) if self.needs_cluster(surveys) else ()
        trials = {survey["host"]: trials.get(survey["host"], NO_TURN) for survey in surveys}
        judged = judge_hosts(surveys, trials, Fleet(surveys, nodes).node_of, self.settings)
        has_moved_gates = False
        for host in judged:
            if host.node and host.burn_in and host.survey["kind"] == "surveyed":
                has_moved_gates |= _move_gate(self.context, host.survey, host.node, host.burn_in)
        result = publish(self.context, judged)
        tested = {host.survey["host"]: host.burn_in for host in judged if host.burn_in}
        result |= {
            "outcomes": {host: burn_in["outcome"] for host, burn_in in tested.items()},
            "passed": [host for host, burn_in in tested.items() if burn_in["outcome"] == "passed"],
            "changed": has_moved_gates or result.get("changed", False),
        }
        unproven = {host: burn_in["reason"] for host, burn_in in tested.items() if burn_in["outcome"] != "passed"}
        declared = {survey["host"] for survey in surveys if survey["kind"] == "out-of-service"}
        return result, {host: why for host, why in unproven.items() if host not in declared} | result["errors"]


def test_cards(context: Context, host: Host, turn: Turn) -> Result:
    """A failure is told, and gated, before the node takes jobs again. Its peers may still add one at the end."""
    state = NodeState(context.control.read(turn.node)) if turn.node else None
    holds = turn.is_hold and state is not None and (state.roll is None or state.roll["is_hold"])
    if holds:
        context.keep_claim()
        context.take_in_hand(turn.node)
        context.roll().cordon(turn)
    if state and not holds and not state.is_cordoned:
        trial = skipped({"is_busy": False, "reason": "a roll has not finished with it. Run site.yml first"})
    else:  # one that is in maintenance, or that a stopped roll left cordoned, stays so
        trial = _try(context, host, turn.node if turn.is_hold else "")
    context.run.note("trial", trial, host.host_name)
    survey = context.run.survey(host.host_name)
    (judged,) = judge_hosts([survey], {host.host_name: trial}, {}, context.settings)
    if judged.burn_in and judged.burn_in["outcome"] == "failed" and not turn.remedy:
        context.say(f"{host.host_name} failed its burn-in: {judged.burn_in['reason']}")
        if state:
            _move_gate(context, survey, state.node, judged.burn_in)
    if holds:
        context.roll().put_back(turn.node)
        context.let_go(turn.node)
    return {}


def _move_gate(context: Context, survey: Surveyed, node: KubeObject, burn_in: Outcome) -> bool:
    if has_moved := follow_outcome(context.control, node, burn_in, survey["gate"]):
        step = "keep jobs off the node" if burn_in["outcome"] == "failed" else "forget its failed burn-in"
        context.journal.begin({Subject(survey["host"], name_of(node)): [step]})
    return has_moved


def _try(context: Context, host: Host, node: str) -> Trial:
    """With `node`, the cluster is asked for its pods once more, as the last step before the test."""
    try:
        before = host.read_facts()
        if skip := why_untestable(before) or why_busy(before, context.kube.active_pods(node) if node else ()):
            return skipped(skip)
        result = host.run_module(
            "gpu_card_test",
            memory_share=memory_share(before),
            timeout=context.settings["gpu_burn_in_timeout"],
            dcgm_level=dcgm_level(before, context.settings["gpu_burn_in_dcgm_level"]),
        )
    except GpuError as error:
        return skipped({"is_busy": False, "reason": f"the test did not finish: {' '.join(str(error).split())[:400]}"})
    try:
        after = host.read_facts()
    except GpuError:
        after = None
    return {"skip": None, "before": before, "readings": result["readings"], "after": after}
