"""A goal: what a playbook wants of each node, and what counts as done. One planner serves them all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from .._cluster.fleet import Fleet
from .._cluster.node_state import Holder, NodeState
from .._cluster.plan import Plan
from .._cluster.turn import Turn
from .._hostplan.survey import Survey, Surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.objects import KubeObject
from .context import Context, Result
from .run import Scope, Surveying


class Inventory(NamedTuple):
    """What a goal may need of the inventory in order to choose its hosts."""

    control_plane: list[str]
    others: list[str]  # outside gpu_nodes
    members: list[str]  # those with kubeadm_cluster_enabled
    kubernetes: object  # kubeadm_cluster_version, as it was typed


class Goal:
    """By itself it asks nothing of any node."""

    works_past: tuple[Holder, ...] = ("roll",)
    installs = False  # it may change Helm's releases, and so the plugin of any node
    may_roll: ClassVar[bool] = True
    needs_every_host: ClassVar[bool] = True  # one that cannot be read, or is no Node, fails the run
    reopens_nodes: ClassVar[bool] = True  # those that a killed roll has left closed to new pods
    has_verdict: ClassVar[bool] = True  # else nothing follows its turns

    def __init__(self, context: Context) -> None:
        self.context, self.run, self.settings = context, context.run, context.settings

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": []}

    @classmethod
    def scope(cls, context: Context, inventory: Inventory) -> Scope:
        """Before any host is read."""
        return {}

    @classmethod
    def may_need_cluster(cls, settings: ClusterSettings) -> bool:
        return True

    def needs_cluster(self, surveys: Sequence[Survey]) -> bool:
        return self.may_need_cluster(self.settings)

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        """Before any turn is planned."""
        return iter(())

    def work_for(self, survey: Surveyed, state: NodeState) -> Turn | None:
        return None

    def work_without_node(self, survey: Surveyed) -> Turn | None:
        return None

    def route(self, turn: Turn, survey: Surveyed, state: NodeState, pods: Sequence[KubeObject]) -> Turn | None:
        """For what depends on the node's pods."""
        return turn

    def finishes(self, state: NodeState) -> bool:
        """Whether it brings back a node that a stopped run left out, though it has no work there."""
        return state.is_left_out

    def accounts_for(self, host: str) -> bool:
        """Whether a host that is no Node, or cannot be read, is still as the goal asks."""
        return False

    def around(self, turn: Turn) -> Turn:
        """For steps that go before and after the whole of a turn."""
        return turn

    def plan_cluster(self, plan: Plan, fleet: Fleet) -> None:
        """Once the turns are planned."""

    def begin(self, plan: Plan, fleet: Fleet) -> None:
        """Once the run has the Lease, and before the first turn."""

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        """The task's result, and why each host is not as the goal asks."""
        return {}, {}


def turn_for(survey: Surveyed, state: NodeState | None, reason: str) -> Turn:
    """With no work yet."""
    return Turn(
        node=state.name if state else "",
        uid=state.node["metadata"].get("uid") if state else None,
        reason=reason,
        has_consent=survey["allow_disruption"],
        drain=survey["drain"],
        drain_seconds=survey["drain_timeout"],
        stack=survey["stack"],
        rolls=state is not None,
        had_driver=survey["facts"]["driver"]["state"] == "working",
    )
