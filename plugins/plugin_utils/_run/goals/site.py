"""Bring nodes in line with the inventory: site.yml, and the roles that do a part of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from ....module_utils._base.errors import GpuError
from ....module_utils._base.record import usable_cards
from ..._cluster.changes import make_changes
from ..._cluster.disruption import card_use, disruption_of, is_serving
from ..._cluster.fleet import Fleet, refuse, some
from ..._cluster.in_use import in_use_on
from ..._cluster.installation import Installation
from ..._cluster.node_marks import (
    CONFIG_LABEL,
    RELEASE_LABEL,
    changes_stack,
    config_label,
    is_gated,
    is_withdrawable,
    needs_marks,
)
from ..._cluster.node_notes import due_notes
from ..._cluster.node_state import NodeState
from ..._cluster.other_installs import rival_installs
from ..._cluster.plan import Plan
from ..._cluster.plugin_change.planning import plan_cluster
from ..._cluster.plugin_change.rollout import PluginRollout, RunContext
from ..._cluster.rdma.offering import needs_label, wanted_label
from ..._cluster.rdma.planning import plan_rdma_offers, rdma_changes
from ..._cluster.releases import check_settings
from ..._cluster.stack_refusals import stack_refusals
from ..._cluster.turn import Evicts, Step, Turn
from ..._hostplan.sharing import is_mps
from ..._hostplan.survey import Surveyed, surveyed, wanted_stack
from ..._hostplan.work import PARTS
from ..._intent.setting_types import ClusterSettings
from ..._k8s.client import NODES
from ..._k8s.objects import KubeObject, gpu_resources, labels_of, name_of
from ..._k8s.versions import numbers
from ..._kubeadm.config import named_version
from ..._report.summary import summarise
from ..._report.table import render
from ..._validate.validation import validate
from ..context import Context, Result
from ..goal import Goal, Inventory, turn_for
from ..journal import Subject
from ..run import Schedule, Scope, Surveying
from ..verdicts import report_if_asked, validate_and_publish
from .upgrade import Upgrade, outdated_nodes, stranded_nodes


class Site(Goal):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.tags = self.run.opening["tags"]
        self.installs = "plugin" in self.tags
        self.changes_nodes = any(part in self.tags for part in PARTS)
        self.upgrade: Upgrade | None = None

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        # With the tag validate alone, every part is read and none is changed.
        parts = [part for part in PARTS if part in tags] or list(PARTS)
        return {"parts": parts, "adds_needed_parts": True, "keeps_releases": "plugin" not in parts, "probes": "change"}

    @classmethod
    def scope(cls, context: Context, inventory: Inventory) -> Scope:
        """The cluster is asked first, so that a run with nothing to upgrade reads no more hosts."""
        is_whole = all(part in context.run.opening["tags"] for part in PARTS)
        try:
            version = named_version(inventory.kubernetes)
        except GpuError:  # the survey says so
            return {}
        if not is_whole or not (version or inventory.others):
            return {}
        try:
            due = outdated_nodes(context.kube, numbers(version)) if version else []
            nodes = {name_of(node).split(".")[0] for node in (*due, *stranded_nodes(context.kube))}
        except GpuError:  # the plan says so
            due, nodes = [], set()
        known = {*inventory.control_plane, *inventory.members}
        others = [host for host in inventory.others if nodes and (host in known or host.lower().split(".")[0] in nodes)]
        scope = Scope(others=others, reads_members=bool(due))
        return {**scope, "kubernetes": version} if version else scope

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        kube, installation = self.context.kube, self.context.installation
        check_settings(self.settings)
        if not fleet.members and (reached := [survey["host"] for survey in surveyed(self.run.surveys())]):
            raise GpuError(
                f"{some(reached)}: no Node of the cluster in {kube.source} is one of these hosts. "
                "Point it at their cluster, or join them first. Nothing was changed."
            )
        refuse(stack_refusals(fleet, installation))
        if version := self.run.scope.get("kubernetes"):
            self.upgrade = Upgrade(self.context, fleet, numbers(version))
            refuse(self.upgrade.refusals())
        return rival_installs(fleet.members, fleet.node_of, installation.foreign_daemonsets, kube)

    def work_for(self, survey: Surveyed, state: NodeState) -> Turn | None:
        turn = inventory_turn(survey, state)
        if self.upgrade and self.upgrade.is_due(state):
            turn = self.upgrade.with_steps(turn, survey, state)
        if survey["config"] is None or not (self.installs or is_withdrawable(survey, state.node)):
            return turn if turn.steps else None
        if gate := _gate_line(survey, state.node):
            return turn._replace(steps=[*turn.steps, Step(None, [gate])])
        is_due = turn.steps or needs_marks(survey, state.node, self.settings["nvidia_device_plugin_release"])
        return turn if is_due else None

    def route(self, turn: Turn, survey: Surveyed, state: NodeState, pods: Sequence[KubeObject]) -> Turn:
        if turn.evicts == "no pod":
            return turn._replace(rolls=state.is_left_out)
        # An idle node rolls too: only a cordon keeps it idle, and it offers nothing meanwhile.
        # The plugin's own step cordons for a change of MPS alone, but it runs no hook.
        has_hooks = is_serving(state.node) and any(survey["hooks"].values())
        disruption = disruption_of(turn, pods, card_use(survey["facts"]))
        disturbs = bool(disruption.reasons or disruption.awaited) or _interrupts_service(survey, state.node)
        return turn._replace(rolls=state.is_left_out or has_hooks or disturbs)

    def plan_cluster(self, plan: Plan, fleet: Fleet) -> None:
        if skipped := [part for part in PARTS if part not in self.tags and self.may_roll]:
            plan.lines.insert(0, f"left out by the tags: {', '.join(skipped)}")
        if self.installs and fleet.has_gpus:
            plan_cluster(plan, fleet, self.context.installation)
        if self.upgrade:
            self.upgrade.complete(plan)
        if "rdma" in self.tags:
            plan_rdma_offers(plan, fleet, self.context.installation)

    def install(self) -> Result:
        """The namespace, the configs and the releases, and each config for the nodes that do not roll."""
        context, schedule = self.context, self.run.schedule
        fleet = self._fleet()
        if not fleet.has_gpus or schedule is None:
            return {}
        fleet = fleet.without_configs_of(schedule["undone"].keys())
        prepared = make_changes(context.installation.preparations(fleet), context.is_preview)
        installation = Installation(context.kube, self.settings)  # which has not seen the cluster from before that
        host_of, begun = {name_of(node): host for host, node in fleet.node_of.items()}, []

        def note_changes(nodes: Collection[str]) -> None:
            subjects = [Subject(host_of.get(node), node) for node in nodes]
            begun.extend(subjects)
            context.journal.begin({subject: self._plugin_steps(subject.host, schedule) for subject in subjects})

        run = RunContext(
            rolling=set(schedule["rolling"]),
            held=schedule["undone"].keys(),
            roll=context.roll(),
            keep_claim=context.keep_claim,
            note_node=context.take_in_hand,
            forget_node=context.let_go,
            say=context.say,
            diagnose=lambda survey: self._show_findings({**survey, "node_name": name_of(fleet.node(survey))}),
            note_changes=note_changes,
        )
        rollout = PluginRollout(installation, fleet, run)
        exporter = installation.exporter_changes(fleet.configured, self.settings["dcgm_exporter_enabled"])
        if rollout.has_work and not context.is_preview:
            try:
                rollout.run()
            except GpuError as error:
                context.journal.end(dict.fromkeys(begun, ("failed", str(error))))
                raise
        return {
            "changed": make_changes(exporter, context.is_preview)["changed"] or prepared["changed"] or rollout.has_work
        }

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        has_work = bool((schedule := self.run.schedule) and schedule["has_work"])
        # A preview has nothing to validate until its changes are made.
        if has_work and self.context.is_preview:
            return {}, {}
        if self.run.recall("stopped"):
            return report_if_asked(self.context), {}
        has_offered = has_work and "rdma" in self.tags and self._offer_rdma()
        result = validate_and_publish(self.context, lifts_gates=True) if self._validates() else {}
        if has_offered:
            result["changed"] = True
        if has_work and self.installs:
            result["changed"] = self._tidy(result.get("passed", ())) or result.get("changed", False)
        return result, result.get("errors", {})

    def _offer_rdma(self) -> bool:
        """Last, as a host's cards are known only once it is set up."""
        context, schedule = self.context, self.run.schedule
        put_off = (host for host, progress in self.run.of_hosts("progress").items() if progress["put_off"])
        left_out = {*(schedule["undone"] if schedule else ()), *put_off}
        fleet = self._fleet()
        if changes := rdma_changes(fleet, context.installation, left_out):
            context.keep_claim()
        context.journal.begin(
            {
                Subject(survey["host"], name_of(node)): [
                    f"{'offer its' if wanted_label(survey) else 'offer no'} RDMA cards"
                ]
                for survey in fleet.members
                if survey["host"] not in left_out and needs_label(survey, node := fleet.node(survey))
            }
        )
        return make_changes(changes, check_mode=False)["changed"]

    def _plugin_steps(self, host: str | None, schedule: Schedule) -> list[str]:
        turn = self.run.turn(host) if host else None
        return [*(self.run.lines(host) if host and turn and not turn.rolls else ()), *schedule["cluster"]]

    def _validates(self) -> bool:
        return "skip-validate" not in self.tags

    def _fleet(self) -> Fleet:
        return Fleet(self.run.surveys(), self.context.kube.items(NODES))

    def _tidy(self, passed: Sequence[str]) -> bool:
        """Remove what no node uses, and let jobs on the nodes that have passed."""
        context, fleet = self.context, self._fleet()
        context.keep_claim()
        changes = context.installation.leftovers(in_use_on(fleet.nodes)) + due_notes(fleet, context.kube)
        make_changes(changes, check_mode=False)
        opened = [Subject(host, name_of(node)) for host in passed if is_gated(node := fleet.node_of.get(host, {}))]
        context.journal.begin(dict.fromkeys(opened, ("let jobs on the node",)))
        for subject in opened:
            context.control.set_gate(str(subject.node), closed=False)
        return bool(changes or opened)

    def _show_findings(self, survey: Surveyed) -> None:
        judged = validate(self.context.kube, {**self.settings, "gpu_validate_timeout": 0}, [survey], is_rolling=True)
        result = summarise(judged, {})
        self.context.show(render(result["nodes"], result["findings"]))


class PluginRole(Site):
    may_roll: ClassVar[bool] = False
    needs_every_host: ClassVar[bool] = False

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": ["plugin"], "must_answer": True}

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        result, errors = super().conclude()
        return result, {host: why for host, why in errors.items() if host in self._gated}

    def _validates(self) -> bool:
        """Only so that jobs can be let on the gated nodes."""
        return bool(self._gated)

    @cached_property
    def _gated(self) -> set[str]:
        planned = schedule["planned"] if (schedule := self.run.schedule) else []
        return {host for host, node in self._fleet().node_of.items() if is_gated(node) and host in planned}


class HostRole(Goal):
    """The roles for the driver, the toolkit and MIG know no cluster."""

    has_verdict: ClassVar[bool] = False
    needs_every_host: ClassVar[bool] = False

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": [part for part in PARTS if part in tags], "probes": "change", "must_answer": True}

    @classmethod
    def may_need_cluster(cls, settings: ClusterSettings) -> bool:
        return False

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        """No step mends such a driver, and no validation follows to report it."""
        for survey in surveyed(self.run.surveys()):
            facts = survey["facts"]
            is_left_as_it_is = "driver" in survey["parts"] and not survey["work"]["driver"]["steps"]
            if (
                is_left_as_it_is
                and not survey["refusals"]
                and usable_cards(facts)
                and facts["driver"]["state"] != "working"
            ):
                yield survey["host"], f"the driver does not work: {facts['driver']['message']}. Read `dmesg` there."

    def work_without_node(self, survey: Surveyed) -> Turn | None:
        if not survey["steps"]:
            return None
        disrupts = list(survey["disrupts"])
        for part in ("driver", "toolkit"):
            work = survey["work"][part]
            if work["needs_idle_gpus"] and not work["disrupts"] and any(card_use(survey["facts"])):
                disrupts.append(f"change the {part} under running jobs, which may lose their GPUs")
        return turn_for(survey, None, "")._replace(steps=[Step("parts", survey["steps"])], disrupts=disrupts)


def inventory_turn(survey: Surveyed, state: NodeState) -> Turn:
    """The work of the host's parts."""
    evicts: Evicts = "no pod"
    # The machine that runs Ansible is never rebooted.
    if "reboot" in survey["work"]["driver"]["steps"] and not survey["is_controller"]:
        evicts = "all pods"
    elif (
        survey["disrupts"]
        or survey["needs_idle_gpus"]
        or _interrupts_service(survey, state.node)
        or _changes_mps(survey, state.node)
    ):
        evicts = "GPU pods"
    return turn_for(survey, state, "; ".join(survey["steps"]) or "its plugin config is changing")._replace(
        steps=[Step("parts", survey["steps"])] if survey["steps"] else [], evicts=evicts, disrupts=survey["disrupts"]
    )


def _interrupts_service(survey: Surveyed, node: KubeObject) -> bool:
    """With no driver the cards are idle, but a plugin that is waiting offers them as soon as one is loaded."""
    may_serve = is_serving(node) or wanted_stack(survey).is_operated
    changes_cards = survey["needs_idle_gpus"] or "layout" in survey["work"]["mig"]["steps"]
    return (may_serve and changes_cards) or changes_stack(survey, node)


def _changes_mps(survey: Surveyed, node: KubeObject) -> bool:
    """MPS clients die with their daemon, and the daemon cannot start beside other jobs."""
    if survey["config"] is None:
        return False
    before, after = labels_of(node).get(CONFIG_LABEL), config_label(survey)
    return before != after and (is_mps(before) or is_mps(after))


def _gate_line(survey: Surveyed, node: KubeObject) -> str | None:
    if survey["gate"] and RELEASE_LABEL not in labels_of(node) and not gpu_resources(node, "allocatable"):
        return "keep jobs off the node until it has passed validation"
    return "let jobs on the node, if it passes validation" if is_gated(node) else None
