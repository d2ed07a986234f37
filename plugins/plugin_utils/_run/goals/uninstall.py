"""uninstall.yml: the nodes leave in the roll, then the releases go, and then the hosts are cleaned."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..._cluster.changes import Change, make_changes
from ..._cluster.disruption import card_use
from ..._cluster.fleet import Fleet, refuse
from ..._cluster.in_use import in_use_on
from ..._cluster.node_marks import RDMA_LABEL, RELEASE_LABEL, involves_operator, labels_as_found, stack_of
from ..._cluster.node_state import NodeState
from ..._cluster.plan import Plan
from ..._cluster.rdma.offering import unused_daemonsets
from ..._cluster.removal import last_node_changes, release_removals, remains, removals
from ..._cluster.stack_refusals import operator_dangers
from ..._cluster.turn import Step, Turn
from ..._hostplan.removal_plan import plan_removal
from ..._hostplan.survey import Surveyed, surveyed
from ..._intent.setting_types import ClusterSettings
from ..._k8s.client import NODES, poll
from ..._k8s.objects import is_node_ready, labels_of, name_of
from ..context import Result
from ..goal import Goal, turn_for
from ..run import Surveying
from ..views import hosts_of
from .leaving import Leaving

NAMESPACE_SECONDS = 120
STILL_IN_USE = "its Node is not Ready, and its cards are still in use. Start its kubelet, or set gpu_drain to evict."


class Uninstall(Goal):
    works_past = ("maintenance", "fence", "roll")
    leaving: Leaving

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": [], "probes": "removal"}

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        self.leaving = Leaving(self.context, fleet)
        yield from self.leaving.refusals()
        for survey in () if fleet.members else self.run.surveys():
            if self.accounts_for(survey["host"]):
                continue
            if survey["kind"] == "unreachable":
                yield survey["host"], f"{survey['reason'].rstrip('.')}."
            elif survey["kind"] != "out-of-service":
                yield survey["host"], f"not a Node of the cluster in {self.context.kube.source}."

    def accounts_for(self, host: str) -> bool:
        return self.leaving.has_left(host)

    def work_for(self, survey: Surveyed, state: NodeState) -> Turn | None:
        turn = self._cleaning(survey, state)
        if survey["host"] not in self.leaving.hosts:
            return turn
        turn = turn or turn_for(survey, state, "")
        steps = [*turn.steps, Step(None, ["reset the node with kubeadm, and delete its Node"])]
        if is_node_ready(state.node):
            turn = turn._replace(evicts="all pods")
        else:  # a kubelet that is down ends no pod, and reports the end of none
            steps.insert(-1, Step(None, ["end every pod that still runs there, as its Node is not Ready"]))
            is_spared = turn.drain != "evict" and any(card_use(survey["facts"]))
            turn = turn._replace(evicts="no pod", refusal=STILL_IN_USE if is_spared else None)
        return turn._replace(
            steps=steps,
            reason="it is leaving the cluster",
            rolls=True,
            ending="leave",
            disrupts=[*turn.disrupts, "take the node out of the cluster"],
            leaves_cluster=True,
        )

    def _cleaning(self, survey: Surveyed, state: NodeState) -> Turn | None:
        removal = plan_removal(survey["facts"], survey["remove_packages"])
        lines = list(removal["steps"].values())
        turn = turn_for(survey, state, "uninstall.yml is removing the plugin")._replace(
            disrupts=removal["disrupts"], ending="leave"
        )
        if RELEASE_LABEL not in labels_of(state.node) and not state.is_in_roll:
            return turn._replace(steps=[Step(None, lines)], rolls=False, evicts="no pod") if lines else None
        labels_as_found(state.node)  # one that cannot be read is refused before any node changes
        leaving = [f"stop {stack_of(state.node).pods}, and remove the labels"]
        leaving += ["lift its fence"] if state.is_fenced else []
        leaving += [f"leave it cordoned, as it is in maintenance ({state.maintenance})"] if state.maintenance else []
        return turn._replace(steps=[Step(None, [*leaving, *lines])])

    def finishes(self, state: NodeState) -> bool:
        return False

    def plan_cluster(self, plan: Plan, fleet: Fleet) -> None:
        survey_of = {survey["host"]: survey for survey in fleet.members}
        keeping_mig = [
            host for host in plan.rolling if "mig" not in plan_removal(survey_of[host]["facts"], False)["steps"]
        ]
        refuse(operator_dangers(fleet, self.context.installation, keeping_mig))
        plan.cluster = [change.title for change in self._release_removals(fleet, plan.rolling)]
        plan.lines += [f"cluster: {title}" for title in plan.cluster]
        self.leaving.plan_the_dead(plan)

    def remove_releases(self) -> Result:
        """Before the hosts are cleaned, as some of the releases' pods need the toolkit in order to stop."""
        schedule, fleet = self.run.schedule, self._fleet()
        changes = self._release_removals(fleet, schedule["rolling"] if schedule and self.context.is_preview else [])
        result = self._make([*Leaving(self.context, fleet).deletions(), *changes])
        self.context.journal.begin_turns(hosts_of(self.run, "cleaning"))
        return result

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        if self.run.recall("stopped"):
            return {}, {}
        context, installation, fleet = self.context, self.context.installation, self._fleet()
        changes = list(last_node_changes(context.control, fleet.node_of.values()))
        result = self._make(changes if installation.serves_gpus else [*changes, *removals(installation, fleet.nodes)])
        if context.is_preview:
            return result, {}
        # Nothing can be created in a namespace that is being deleted, so a site.yml that follows would fail.
        poll(
            lambda: context.kube.get(installation.namespace_path) or {},
            lambda live: "deletionTimestamp" not in live.get("metadata", {}),
            NAMESPACE_SECONDS,
        )
        left = [f"cluster: {thing}" for thing in remains(installation)]
        gone = set(self.run.names_with("departure")) - set(self.run.names_with("failure"))
        skipped = [host for host in self.run.opening["hosts"] if host not in fleet.node_of and host not in gone]
        left += [
            f"{host}: everything, as it failed, is out of service or is not a Node of this cluster" for host in skipped
        ]
        for survey in (each for each in surveyed(self.run.surveys()) if each["host"] not in skipped):
            left += [f"{survey['host']}: {thing}" for thing in plan_removal(survey["facts"], False)["remains"]]
        context.show(["WHAT REMAINS", *(left or ["nothing"])])
        return {**result, "remains": left}, {}

    def _fleet(self) -> Fleet:
        return Fleet(self.run.surveys(), self.context.kube.items(NODES))

    def _release_removals(self, fleet: Fleet, leaving_hosts: Sequence[str]) -> list[Change]:
        leaving = {name_of(fleet.node_of[host]) for host in leaving_hosts if host in fleet.node_of}
        leaving |= set(map(name_of, Leaving(self.context, fleet).dead.values()))
        in_use = in_use_on(node for node in fleet.nodes if name_of(node) not in leaving)
        had_operator = any(involves_operator(survey, fleet.node(survey)) for survey in fleet.members)
        installation = self.context.installation
        cleaned = {name_of(node) for node in fleet.node_of.values() if RELEASE_LABEL not in labels_of(node)}
        with_rdma = (labels_of(node).get(RDMA_LABEL) for node in fleet.nodes if name_of(node) not in leaving | cleaned)
        unused = unused_daemonsets(self.context.kube, installation.foreign_daemonsets, with_rdma)
        return release_removals(installation, in_use, had_operator) + unused

    def _make(self, changes: Sequence[Change]) -> Result:
        if changes and not self.context.is_preview:
            self.context.take_claim()
        return dict(make_changes(changes, self.context.is_preview))
