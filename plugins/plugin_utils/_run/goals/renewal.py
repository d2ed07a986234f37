"""maintain.yml with gpu_maintenance=renew-certificates. The cluster may have stopped for want of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

from ....module_utils._base.errors import GpuError
from ..._cluster.fleet import Fleet
from ..._cluster.matching import match_nodes
from ..._cluster.node_state import NodeState
from ..._cluster.turn import Step, Turn
from ..._hostplan.survey import Survey, Surveyed, surveyed
from ..._intent.setting_types import ClusterSettings
from ..._k8s.client import NODES
from ..._kubeadm.upgrade import why_not_own
from ..context import Context
from ..goal import Goal, Inventory, turn_for
from ..run import Scope, Surveying


class Renewal(Goal):
    works_past = ("maintenance", "fence", "roll")
    needs_every_host: ClassVar[bool] = False
    reopens_nodes: ClassVar[bool] = False

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": [], "only_others": True}

    @classmethod
    def scope(cls, context: Context, inventory: Inventory) -> Scope:
        if len(inventory.control_plane) != 1:
            raise GpuError(
                "Certificates are renewed only for a cluster that the collection made. "
                "Name its one control plane in the group control_plane."
            )
        return {"others": inventory.control_plane, "reads_members": True}

    def needs_cluster(self, surveys: Sequence[Survey]) -> bool:
        """One that answers gives the run its Lease, and etcd's snapshot."""
        return self._is_reached

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        (host,) = self.run.scope["others"]
        survey: Survey | None = self.run.recall("survey", host)
        if survey is None:
            yield host, "it is the control plane, and --limit leaves it out."
        elif survey["kind"] == "unreachable" or survey["kind"] == "out-of-service":
            yield host, f"its certificates cannot be renewed: {survey['reason'].rstrip('.')}."
        elif survey["kind"] == "surveyed":
            if stranger := why_not_own(survey["member"]["facts"], is_head=True):
                yield host, f"{stranger}. Renew its certificates with the tool that did."
            yield from ((host, why) for why in survey["member"]["obstacles"])

    def work_for(self, survey: Surveyed, state: NodeState | None) -> Turn:
        has_etcd = state and survey["member"]["facts"]["etcd_folder"]
        saving = "etcd's snapshot and " if has_etcd else ""
        renewing = ["renew the certificates", "restart the control plane's pods", "refresh the saved kubeconfig"]
        steps = [
            Step("backup", [f"save {saving}the certificate authorities on the controller"]),
            Step("certificates", renewing),
        ]
        return turn_for(survey, state, "")._replace(steps=steps, rolls=False, evicts="no pod")

    def work_without_node(self, survey: Surveyed) -> Turn:
        return self.work_for(survey, None)

    def finishes(self, state: NodeState) -> bool:
        return False

    @cached_property
    def _is_reached(self) -> bool:
        try:
            return bool(match_nodes(surveyed(self.run.all_surveys()), self.context.kube.items(NODES)))
        except GpuError:
            return False
