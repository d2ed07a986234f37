"""The one planner: from a goal and the surveys to each node's turn, refusing what cannot or may not be done."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from ...module_utils._base.record import usable_cards
from ...module_utils._base.values import whole_number
from .._cluster import plan_notes
from .._cluster.disruption import CardUse, Disruption, card_use, is_serving, pods_by_node
from .._cluster.eviction_risks import EvictionRisks
from .._cluster.fleet import Fleet, refuse, refuse_bad_input, some
from .._cluster.jobs.planning import plan_shared_jobs
from .._cluster.jobs.stakes import Stake, stake_of
from .._cluster.node_marks import CLOSED_TAINT, has_taint, is_withdrawable, needs_marks, stack_of
from .._cluster.node_state import NodeState
from .._cluster.out_of_service import nodes_out
from .._cluster.plan import Plan
from .._cluster.plugin_change.planning import is_cut_short, needs_another_release
from .._cluster.rdma.planning import served_by_others
from .._cluster.stack_refusals import drain_dangers, layout_file_dangers, operator_dangers
from .._cluster.turn import Step, Turn
from .._hostplan.node_plan import leave_rdma_alone
from .._hostplan.survey import Survey, Surveyed, surveyed, wanted_stack
from .._hostplan.work import ACTIVATIONS
from .._k8s.client import NODES
from .._k8s.dra_api import read_gpu_pools
from .._k8s.gc_pause import uncollected
from .._k8s.objects import KubeObject, describe_resources, gpu_resources, is_node_ready, name_of
from .._validate.job_test.pods import check_settings as check_job_test
from . import turns
from .goal import Goal
from .job_condition import has_failed_job_test

NOT_A_NODE = "not a Node of this cluster"


@uncollected()
def make_plan(goal: Goal, surveys: Sequence[Survey]) -> tuple[Plan, Fleet]:
    refuse_bad_input(surveys)
    batch = whole_number(goal.settings["gpu_roll_batch"], "gpu_roll_batch", 1, 1000)
    if goal.settings["gpu_roll_job_test"]:
        check_job_test(goal.settings)
    has_cluster = goal.needs_cluster(surveys)
    fleet = Fleet(surveys, goal.context.kube.items(NODES) if has_cluster else ())
    refuse(goal.refusals(fleet))
    for survey in served_by_others(fleet, goal.context.installation) if has_cluster else ():
        leave_rdma_alone(survey)
        goal.run.note("survey", survey, survey["host"])
    in_scope = fleet.members if has_cluster else surveyed(surveys)
    refuse((survey["host"], reason) for survey in in_scope for reason in survey["refusals"].values())
    plan = Plan(goal.settings["gpu_skip_unconsented"], batch)
    plan.excused = fleet.nodes_of(fleet.declared_out)
    plan.lines += [f"{survey['host']}: out of service: {survey['reason']}" for survey in fleet.declared_out]
    for survey in surveyed(surveys):
        if survey["host"] not in fleet.node_of and (turn := goal.work_without_node(survey)):
            plan.add(survey["host"], turns.in_service(turn, survey), turn.disrupts, plan_notes.rdma_warnings(survey))
    plan.lines[:0] = [f"{host}: left out: {why}" for host, why in left_out(goal, surveys, fleet, plan, has_cluster)]
    if fleet.members:
        _Planner(goal, fleet, plan).plan_nodes()
    goal.plan_cluster(plan, fleet)
    if goal.reopens_nodes and (closed := [name_of(node) for node in fleet.nodes if has_taint(node, CLOSED_TAINT)]):
        plan.closed = closed
        plan.lines.append(f"cluster: let new pods on {some(closed)}, which a stopped roll has left closed")
    return plan, fleet


def left_out(
    goal: Goal, surveys: Sequence[Survey], fleet: Fleet, plan: Plan, has_cluster: bool
) -> Iterator[tuple[str, str]]:
    for survey in surveys:
        host = survey["host"]
        if goal.accounts_for(host):
            continue
        if survey["kind"] == "unreachable":
            yield host, survey["reason"]
        elif survey["kind"] != "surveyed" or host in plan.turns:
            continue
        elif survey["parts"] and not usable_cards(survey["facts"]):
            yield host, "every GPU is bound to vfio-pci" if survey["facts"]["pci"] else "no NVIDIA GPU on the bus"
        elif has_cluster and host not in fleet.node_of:
            yield host, NOT_A_NODE


def completed(goal: Goal, turn: Turn, survey: Surveyed, state: NodeState, disruption: Disruption) -> Turn:
    """With the steps around its work."""
    has_plugin = (goal.installs and bool(survey["parts"])) or is_withdrawable(survey, state.node)
    policy = goal.context.installation.policy if wanted_stack(survey).is_operated else None
    turn = turn._replace(has_plugin=has_plugin, uses_mig_manager=bool(policy and policy.manages_mig_of(state.node)))
    if turn.rolls:
        changes_driver = bool(survey["work"]["driver"]["steps"].keys() & ACTIVATIONS)
        turn = turn._replace(pauses_toolkit=bool(policy and policy.has("toolkit")) and changes_driver)
        is_tested = has_plugin and turn.ending in ("validate", "stay-out")
        must_test = goal.settings["gpu_roll_job_test"] or has_failed_job_test(state.node)
        turn = turn._replace(tests_jobs=is_tested and must_test)
        return turns.in_the_roll(turn, survey, state, disruption)
    release = goal.settings["nvidia_device_plugin_release"]
    if (
        has_plugin
        and survey["config"] is not None
        and (survey["needs_idle_gpus"] or needs_marks(survey, state.node, release))
    ):
        turn = turn._replace(steps=[*turn.steps, Step(None, list(turns.stack_lines(survey, state)))])
    return turns.in_service(turn, survey)


class _Planner:
    def __init__(self, goal: Goal, fleet: Fleet, plan: Plan) -> None:
        self.goal, self.fleet, self.plan, self.kube = goal, fleet, plan, goal.context.kube
        self.state_of = {survey["host"]: NodeState(fleet.node(survey)) for survey in fleet.members}
        plan.card_users = [uid for survey in fleet.members for uid in card_use(survey["facts"]).pod_uids]
        self.use = CardUse(frozenset(plan.card_users))
        self.risks = EvictionRisks(self.kube, self.use)
        self.stakes: dict[str, Stake] = {}  # of the hosts that roll
        self.spared: dict[
            frozenset[str], str
        ] = {}  # the jobs of the hosts that have gpu_drain: idle-only, by their keys
        self.gpu_pools = cache(lambda: read_gpu_pools(self.kube) or {})

    def plan_nodes(self) -> None:
        work_of = {survey["host"]: turn for survey in self.fleet.members if (turn := self._work_for(survey))}
        pods_on = pods_by_node(self.kube, [turn.node for turn in work_of.values()], self.use)
        for survey in self.fleet.members:
            if (turn := work_of.get(survey["host"])) and turn.drain == "idle-only":
                stake = stake_of(turn, pods_on[turn.node], self.use, self.risks.jobs)
                self.spared |= {job.keys: survey["host"] for job in stake.jobs}
        for survey in self.fleet.members:
            state, turn = self.state_of[survey["host"]], work_of.get(survey["host"])
            if missing := plan_notes.missing_cards(survey, state.node):
                self.plan.lines.append(f"{survey['host']}: warning: {missing}")
            turn = turn and self.goal.route(turn, survey, state, pods_on[state.name])
            if turn is None and self.goal.finishes(state):
                turn = turns.finishing(survey, state)
            if turn:
                self._add(survey, state, turn, pods_on[state.name])
        self._refuse_what_cannot_work()
        plan_shared_jobs(self.plan, self.stakes, self.risks, self.goal.settings["gpu_roll_max_together"])
        self._line_up()

    def _work_for(self, survey: Surveyed) -> Turn | None:
        state = self.state_of[survey["host"]]
        turn = self.goal.work_for(survey, state)
        if state.holder is None or state.holder in self.goal.works_past:
            return turn
        if turn or self.goal.installs:
            self.plan.hold(survey["host"], state.why_held)
        return None

    def _add(self, survey: Surveyed, state: NodeState, work: Turn, pods: list[KubeObject]) -> None:
        host, node, use = survey["host"], state.node, card_use(survey["facts"])
        stake = stake_of(work, pods, use, self.risks.jobs)
        disruption = stake.disruption
        if self.plan.hold_if_busy(survey, node, disruption.awaited):
            return
        if not state.is_in_roll and (job := next((job for job in stake.jobs if job.keys in self.spared), None)):
            self.plan.hold(host, f"it shares {job.name} with {self.spared[job.keys]}, whose gpu_drain is idle-only.")
            return
        turn = self.goal.around(completed(self.goal, work, survey, state, disruption))
        before = self._offered(node)
        after = survey["capacity"] if turn.has_plugin and "plugin" in survey["parts"] else before
        notes = [
            *self.risks.warnings(disruption.evictions),
            *(f"warning: {name} uses a card from outside any pod." for name in use.strangers if turn.disrupts),
            *plan_notes.rdma_warnings(survey),
            *plan_notes.unserved_pods(survey, node, pods),
            *plan_notes.endless_jobs(pods, disruption.awaited),
            *plan_notes.notes_on_labels(survey, node, pods, is_drained=turn.evicts != "no pod"),
            f"resources: {describe_resources(before)} -> "
            + describe_resources({} if turn.ending in ("stay-out", "leave") else after),
        ]
        if self.plan.add(host, turn, disruption.reasons, [] if turn.is_hold else notes):
            self.plan.obstacles += [(host, obstacle) for obstacle in self.risks.obstacles(disruption.evictions)]
            if stake.is_busy:
                self.plan.busy.add(host)
            if turn.rolls:
                self.stakes[host] = stake

    def _offered(self, node: KubeObject) -> dict[str, int]:
        if stack_of(node).uses_claims:
            pool = self.gpu_pools().get(name_of(node))
            return pool.offers() if pool else {}
        return gpu_resources(node, "allocatable")

    def _refuse_what_cannot_work(self) -> None:
        installation, plan = self.goal.context.installation, self.plan
        changing = [host for host, turn in plan.turns.items() if not turn.is_hold and turn.ending != "leave"]
        refuse(operator_dangers(self.fleet, installation, set(changing)))
        if self.goal.installs or (changing and any(survey["parts"] for survey in self.fleet.members)):
            refuse(layout_file_dangers(self.fleet, installation))
        emptied = {host for host, turn in plan.turns.items() if (turn.evicts, turn.ending) == ("all pods", "validate")}
        refuse(drain_dangers(self.fleet, installation, emptied))
        refuse(self._refusals_of_turns())
        if not self.goal.installs:
            refuse(needs_another_release(self.fleet, set(changing), installation))
            restarting = [host for host in changing if any(step.id == "resume" for step in plan.turns[host].steps)]
            if restarting and is_cut_short(self.fleet, installation):
                reason = "a stopped run has left a change of the plugin on trial. Run site.yml, which ends it."
                plan.obstacles += [(host, reason) for host in restarting]

    def _refusals_of_turns(self) -> Iterator[tuple[str, str]]:
        without_gpus = self.goal.run.others
        for host, turn in self.plan.turns.items():
            wants_job_test = self.goal.settings["gpu_roll_job_test"] and host not in without_gpus
            if turn.rolls and not turn.has_plugin and turn.evicts != "no pod" and is_serving(self.state_of[host].node):
                reason = "its GPUs are offered by a plugin that this collection does not run, and cannot stop."
                yield host, f"{reason} If that is the GPU Operator's, set gpu_stack: operator."
            elif turn.rolls and not self.goal.may_roll:
                yield host, "it must go out of service for this change. Run gpufleet.cluster.site."
            elif turn.rolls and turn.ending == "validate" and wants_job_test and not turn.tests_jobs:
                yield host, "gpu_roll_job_test is set, and the collection does not offer this node's GPUs to pods."
            elif turn.refusal:
                yield host, turn.refusal

    def _line_up(self) -> None:
        plan = self.plan
        # The cluster's own step, which comes before the roll, starts the plugin again where it was left paused.
        coming_back = {
            turn.node
            for host, turn in plan.turns.items()
            if turn.is_hold or (self.goal.installs and turn.node and is_node_ready(self.state_of[host].node))
        }
        rolling = {host: self.state_of[host] for host, turn in plan.turns.items() if turn.rolls}
        out = nodes_out((node for node in self.fleet.nodes if name_of(node) not in coming_back), plan.excused)
        if rolling or out.keys() - {state.name for state in self.state_of.values()}:
            plan.excused |= self.fleet.nodes_of(self.goal.context.read_other_declarations())
            out = {name: state for name, state in out.items() if name not in plan.excused}
        plan.kinds = {
            survey["host"]: self._kind_of(survey) for survey in self.fleet.members if survey["host"] in rolling
        }
        # Those that stay out give no place back, so all of them must fit at once.
        staying = [host for host in rolling if plan.turns[host].ending == "stay-out" and rolling[host].name not in out]
        batch = plan.batch
        plan.line_up(rolling, out)
        if staying and not plan.obstacles and len(out) + len(staying) > batch:
            problem = (
                f"{len(out) + len(staying)} nodes would be out of service, and gpu_roll_batch is {batch}. "
                "Name fewer hosts with --limit, or raise gpu_roll_batch."
            )
            plan.obstacles += [(host, problem) for host in staying]

    def _kind_of(self, survey: Surveyed) -> str | None:
        """A new kernel or driver is tried on each kind of hardware. A node that only comes back proves nothing.

        Nor does the control plane prove the upgrade of a worker.
        """
        facts, turn = survey["facts"], self.plan.turns[survey["host"]]
        if turn.goes_first or (turn.evicts == "no pod" and self.state_of[survey["host"]].is_out_already):
            return None
        if survey["work"]["driver"]["disrupts"] or any(step.id == "patch" for step in turn.steps):
            return " ".join(map(str, (facts["machine"], *sorted({card["pci_device"] for card in facts["pci"]}))))
        return "any" if facts["pci"] else "no GPUs"
