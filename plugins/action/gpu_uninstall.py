"""The cluster's side of uninstall.yml, and its list of what remains."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import ArgumentSpec, GpuAction, TaskArgs, TaskResult, show
from ..plugin_utils._ansible.helm_tasks import make_changes
from ..plugin_utils._cluster.disruption import evictable
from ..plugin_utils._cluster.fleet import Fleet, refuse, refuse_bad_input
from ..plugin_utils._cluster.fleet_plan import Plan, drainable_pods
from ..plugin_utils._cluster.installation import Change, Installation, chosen_configs
from ..plugin_utils._cluster.node_control import NodeControl
from ..plugin_utils._cluster.node_marks import RELEASE_LABEL
from ..plugin_utils._cluster.removal import release_node, remains, removals
from ..plugin_utils._hostplan.removal_plan import plan_removal
from ..plugin_utils._k8s import claim
from ..plugin_utils._k8s.client import poll
from ..plugin_utils._k8s.objects import full_name, labels_of, name_of

NAMESPACE_SECONDS = 120


class ActionModule(GpuAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "required": True, "choices": ["withdrawn", "removed"]}
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        refuse_bad_input(self.surveys)
        fleet, installation = Fleet(self.kube, self.surveys), Installation(self.kube, self.settings)
        return (
            self._withdraw(fleet, installation)
            if arguments["state"] == "withdrawn"
            else self._remove(fleet, installation)
        )

    def _withdraw(self, fleet: Fleet, installation: Installation) -> TaskResult:
        if not fleet.members:
            refuse((survey["host"], f"not a Node of the cluster in {self.kube.source}.") for survey in self.surveys)
        plan, host_work = self._plan(fleet)
        marked = [node for node in fleet.node_of.values() if RELEASE_LABEL in labels_of(node)]
        leaving = set(map(name_of, marked))
        in_use = chosen_configs(node for node in fleet.nodes if name_of(node) not in leaving)
        everything = [
            Change(f"remove the release {each.name}", release=each.name) for each in installation.own_releases
        ]
        changes = installation.leftovers(in_use) if in_use else everything
        changes += installation.exporter_changes((), None if in_use else False)
        show(["PLAN", *plan.lines, *(f"cluster: {change.title}" for change in changes)])
        if not self.check_mode:
            plan.require_consent()
            claim.take(self.kube, self.settings["gpu_claim_timeout"])
            self._release(fleet)
        result = make_changes(changes, self.settings, self.kubeconfig, self.check_mode)
        return {**result, "changed": bool(marked or changes), "hosts": host_work}

    def _plan(self, fleet: Fleet) -> tuple[Plan, dict[str, Any]]:
        plan, host_work = Plan(), {}
        served = [name_of(node) for node in map(fleet.node, fleet.members) if RELEASE_LABEL in labels_of(node)]
        jobs_on = drainable_pods(self.kube, served)
        for survey in fleet.members:
            node = fleet.node(survey)
            host_work[survey["host"]] = work = plan_removal(survey["facts"], survey["remove_packages"])
            steps, reasons = list(work["steps"].values()), work["disrupts"]
            if RELEASE_LABEL in labels_of(node):
                jobs = [f"evict {full_name(pod)}" for pod in evictable(jobs_on[name_of(node)], everything=False)]
                steps, reasons = [*jobs, "stop the plugin and GFD, and remove the labels", *steps], jobs + reasons
            if steps:
                plan.add_host(survey, steps, reasons)
        return plan, host_work

    def _release(self, fleet: Fleet) -> None:
        leaving = [survey for survey in fleet.members if RELEASE_LABEL in labels_of(fleet.node(survey))]
        nodes = [fleet.node(survey) for survey in leaving]
        control = NodeControl(self.kube, self.settings)
        for survey, node in zip(leaving, nodes, strict=True):
            control.cordon(name_of(node), "uninstall.yml is removing the plugin")
            control.evict(name_of(node), everything=False, seconds=survey["drain_timeout"])
        control.pause_plugin(nodes)
        for node in nodes:
            control.wait_until_withdrawn(name_of(node))
            release_node(control, node)

    def _remove(self, fleet: Fleet, installation: Installation) -> TaskResult:
        changes = [] if installation.own_releases else list(removals(installation, fleet.nodes))
        result = make_changes(changes, self.settings, self.kubeconfig, self.check_mode)
        if self.check_mode:
            return result
        # Nothing can be created in a namespace that is being deleted, so a site.yml that follows would fail.
        poll(
            lambda: self.kube.get(installation.namespace_path) or {},
            lambda live: "deletionTimestamp" not in live.get("metadata", {}),
            NAMESPACE_SECONDS,
        )
        claim.give_up(self.kube)
        left = [f"cluster: {each}" for each in remains(installation)]
        skipped = [survey["host"] for survey in self.surveys if survey["host"] not in fleet.node_of]
        left += [f"{host}: everything, as it failed or is not a Node of this cluster" for host in skipped]
        for survey in fleet.members:
            left += [f"{survey['host']}: {each}" for each in plan_removal(survey["facts"], False)["remains"]]
        show(["WHAT REMAINS", *(left or ["nothing"])])
        return {**result, "remains": left, "skipped_hosts": skipped}
