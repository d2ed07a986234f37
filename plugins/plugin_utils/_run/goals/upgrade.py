"""site.yml's work where the inventory names another version of Kubernetes than the cluster runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....module_utils._base.errors import GpuError
from ..._cluster.fleet import Fleet, some
from ..._cluster.node_marks import RELEASE_LABEL
from ..._cluster.node_state import NodeState
from ..._cluster.plan import Plan
from ..._cluster.turn import Step, Turn
from ..._hostplan.survey import MemberSurvey, Surveyed
from ..._k8s.client import NODES, Kube
from ..._k8s.objects import KubeObject, name_of
from ..._k8s.versions import Version, dotted, kubelet_version, numbers, server_version
from ..._kubeadm.upgrade import (
    containerd_warnings,
    is_at,
    is_control_plane,
    why_not_host,
    why_not_kubelet,
    why_not_server,
)
from ..context import Context

FIRST = "the control plane is upgraded first"


def outdated_nodes(kube: Kube, wanted: Version) -> list[KubeObject]:
    is_server_due = not is_at(server_version(kube), wanted)
    return [node for node in kube.items(NODES) if is_server_due or not is_at(kubelet_version(node), wanted)]


def stranded_nodes(kube: Kube) -> list[KubeObject]:
    """Those without GPUs that a stopped upgrade has left out of service."""
    nodes = kube.items(NODES, labelSelector=f"!{RELEASE_LABEL}")
    return [node for node in nodes if NodeState(node).is_in_roll]


class Upgrade:
    def __init__(self, context: Context, fleet: Fleet, wanted: Version) -> None:
        self._context, self._fleet, self._wanted = context, fleet, wanted
        self._server = server_version(context.kube)
        self._host_of = {name_of(node): host for host, node in fleet.node_of.items()}
        self._heads = [node for node in fleet.nodes if is_control_plane(node)]
        self._due = {name_of(node) for node in fleet.nodes if not is_at(kubelet_version(node), wanted)}
        if not is_at(self._server, wanted):
            self._due |= set(map(name_of, self._heads))
        self._head = next((survey for survey in self._due_hosts() if is_control_plane(fleet.node(survey))), None)

    def refusals(self) -> Iterator[tuple[str, str]]:
        lead = self._head["host"] if self._head else self._context.run.opening["hosts"][0]
        if why := why_not_server(self._server, self._wanted) or self._why_not_cluster():
            yield lead, why
            return
        for node in self._fleet.nodes:
            if why := why_not_kubelet(node, self._server, self._wanted):
                yield self._host_of.get(name_of(node), name_of(node)), why
        for survey in self._due_hosts():
            member = _member(survey)
            reasons = [*why_not_host(member["facts"], self._fleet.node(survey), self._wanted), *member["obstacles"]]
            yield from ((survey["host"], why) for why in reasons)
            if member["offered"] and numbers(member["offered"]) < numbers(self._target()):
                yield survey["host"], f"it needs {self._target()}, and its repository ends at {member['offered']}."

    def with_steps(self, turn: Turn, survey: Surveyed, state: NodeState) -> Turn:
        """Every pod leaves, as kubelet's makers demand. A new minor version may restart all containers."""
        version = self._target()
        if survey is self._head:
            saving = "etcd's snapshot and " if _member(survey)["facts"]["etcd_folder"] else ""
            steps = [
                Step("preflight", [f"install kubeadm {version}, and have it check the cluster"]),
                Step("backup", [f"save {saving}the certificate authorities on the controller"]),
                Step("kubeadm", [f"upgrade the control plane from {dotted(self._server)} to {version}"]),
            ]
        else:
            steps = [Step("kubeadm")]
        steps.append(Step("kubelet", [f"upgrade kubelet from {dotted(kubelet_version(state.node))} to {version}"]))
        return turn._replace(
            steps=[*steps, *turn.steps],
            reason=f"Kubernetes is being upgraded to {version}",
            evicts="all pods",
            disrupts=[*turn.disrupts, "upgrade Kubernetes"],
            kubernetes=version,
            goes_first=survey is self._head,
        )

    def is_due(self, state: NodeState) -> bool:
        return state.name in self._due

    def complete(self, plan: Plan) -> None:
        """Once the turns are planned."""
        taking = [survey for survey in self._due_hosts() if survey["host"] in plan.turns]
        if self._head and self._head["host"] not in plan.turns:
            why = f"{FIRST}, and {self._head['host']} is {plan.held[self._head['host']]}"
            plan.obstacles += [(survey["host"], why) for survey in taking]
        warnings = (containerd_warnings(self._fleet.node(survey), self._wanted) for survey in taking)
        plan.lines += [f"warning: {warning}" for warning in dict.fromkeys(each for found in warnings for each in found)]
        if outside := sorted(self._due - self._host_of.keys()):
            plan.lines.append(f"warning: no host of this run is the Node {some(outside)}, so that is not upgraded")

    def _target(self) -> str:
        """The control plane chooses the patch where the inventory does not."""
        if is_at(self._server, self._wanted) or self._head is None:
            return dotted(self._server)
        return dotted(numbers(_member(self._head)["offered"]))

    def _due_hosts(self) -> list[Surveyed]:
        return [survey for survey in self._fleet.members if name_of(self._fleet.node(survey)) in self._due]

    def _why_not_cluster(self) -> str | None:
        heads: Collection[str] = [name_of(node) for node in self._heads]
        if not self._due and is_at(self._server, self._wanted):
            return None
        if len(heads) != 1:
            return (
                f"kubeadm_cluster_version is {dotted(self._wanted)}, and the collection did not make this cluster: "
                f"it has {len(heads)} control-plane Nodes. Upgrade it with the tool that did, and unset that variable."
            )
        if self._head is None and not self._due.isdisjoint(heads):
            unread = [each for each in self._context.run.all_surveys() if each["kind"] == "unreachable"]
            causes = "".join(f" {each['host']}: {each['reason'].rstrip('.')}." for each in unread[-3:])
            return (
                f"{FIRST}, and this run has not read {some(list(heads))}. "
                f"Name its host in the group control_plane, and in any --limit.{causes}"
            )
        return None


def _member(survey: Surveyed) -> MemberSurvey:
    if "member" not in survey:
        raise GpuError("The cluster did not answer when the run began, or has changed since. Run again.")
    return survey["member"]
