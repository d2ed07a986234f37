"""uninstall.yml's work for the hosts with gpu_uninstall_leave_cluster."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..._cluster.changes import Change
from ..._cluster.fleet import Fleet
from ..._cluster.gpu_nodes import match_by_name
from ..._cluster.plan import Plan
from ..._hostplan.survey import Departure
from ..._k8s.objects import KubeObject, is_node_ready, name_of
from ..._kubeadm.upgrade import is_control_plane, why_not_own
from ..._validate.checks.certificates import KUBEADM_CONFIG
from ..context import Context
from ..journal import Subject

LEAVE = "gpu_uninstall_leave_cluster"


class Leaving:
    def __init__(self, context: Context, fleet: Fleet) -> None:
        self._context, self._fleet = context, fleet
        self.hosts: dict[str, Departure] = context.run.of_hosts("departure")
        self._silent = [
            each["host"] for each in context.run.surveys() if each["kind"] in ("unreachable", "out-of-service")
        ]
        named = match_by_name([self.hosts[host] for host in self._silent if host in self.hosts], fleet.nodes)
        # A name alone must not delete the Node of a host that answers.
        self.dead = {host: node for host, node in named.items() if node not in fleet.node_of.values()}

    def refusals(self) -> Iterator[tuple[str, str]]:
        for host in self.hosts:
            if node := self._fleet.node_of.get(host) or self.dead.get(host):
                yield from ((host, why) for why in self._why_not(host, node))
            elif host in self._silent and not self.hosts[host]["node_name"]:
                yield (
                    host,
                    "it cannot be read, and no Node has its name. If it still has one, set gpu_node_name to that.",
                )

    def has_left(self, host: str) -> bool:
        """Or will have, with no turn."""
        if host not in self.hosts or host in self._fleet.node_of:
            return False
        survey = self._context.run.recall("survey", host)
        return survey["kind"] != "surveyed" or not survey["member"]["facts"]["is_member"]

    def plan_the_dead(self, plan: Plan) -> None:
        for host, node in self.dead.items():
            line = f"delete the Node {name_of(node)} with its pods, as its machine is down"
            plan.cluster.append(line)
            plan.lines.append(f"{host}: {line}")
            if not self.hosts[host]["has_consent"]:
                plan.unconsented.append((host, f"the run would {line}."))

    def deletions(self) -> list[Change]:
        """Asked again, as a machine may have come back since the plan."""
        context, schedule, changes = self._context, self._context.run.schedule, []
        for host, node in self.dead.items():
            name, title = name_of(node), f"delete the Node {name_of(node)}"
            if is_node_ready(node):
                context.run.note("failure", f"{host}: its Node is Ready again, so it was not deleted. Run again.", host)
            elif schedule and any(line.startswith(f"{title} ") for line in schedule["cluster"]):
                delete = partial(context.control.delete, name, node["metadata"]["uid"])
                changes.append(Change(title, partial(context.journal.note_step, Subject(host, name), title, delete)))
        return changes

    def _why_not(self, host: str, node: KubeObject) -> Iterator[str]:
        if is_control_plane(node):
            yield f"it is the control plane, which cannot leave. Unset {LEAVE} for it, or leave it out with --limit."
        elif host not in self.dead:
            if stranger := why_not_own(self._context.run.survey(host)["member"]["facts"], is_head=False):
                yield f"{stranger}, so it does not reset it. Unset {LEAVE}."
        elif is_node_ready(node):
            yield "it cannot be read over SSH, yet its Node is Ready and may run jobs. Restore SSH, or switch it off."
        elif not self._context.kube.get(KUBEADM_CONFIG):
            yield f"the collection did not make this cluster, so it deletes no Node. Unset {LEAVE}."
