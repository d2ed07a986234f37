"""Work out what each host needs to become a node; then, once, refuse or print."""

from __future__ import annotations

import json
from typing import ClassVar

from ..module_utils._base.errors import GpuError
from ..module_utils._base.values import is_unset
from ..module_utils._facts.kubeadm import Membership
from ..plugin_utils._ansible.action import CLUSTER_PLAN, ArgumentSpec, TaskArgs, TaskResult, plain
from ..plugin_utils._ansible.kubeadm_action import HEAD, MEMBER, KubeadmAction, is_url
from ..plugin_utils._ansible.output import show
from ..plugin_utils._cluster.fleet import refuse
from ..plugin_utils._intent.settings import read_intent
from ..plugin_utils._k8s.kubeconfig import is_saved
from ..plugin_utils._kubeadm.cluster_plan import (
    Member,
    describe_member,
    disagreements,
    name_clashes,
    new_nodes,
    plan_lines,
)
from ..plugin_utils._kubeadm.config import check_settings, network_manifest
from ..plugin_utils._kubeadm.plan import Role, plan_member
from ..plugin_utils._run.plan_report import DRIFT, write_plan_report


class ActionModule(KubeadmAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {"scope": {"type": "str", "required": True, "choices": ["host", "cluster"]}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        head: Membership = plain(self.variables[HEAD]["record"])
        if arguments["scope"] == "cluster":
            return self._plan_cluster(head)
        try:
            return dict(self._plan_host(head))
        except GpuError as error:
            return {"refusal": str(error)}

    def _plan_host(self, head: Membership) -> Member:
        check_settings(self.settings)
        if is_unset(self.value_of("kubeadm_cluster_network")):
            raise GpuError(
                "kubeadm_cluster_network is empty, or null as an INI inventory reads None. "
                "Write none for no pod network, or remove the variable for the default."
            )
        if "gpu_nodes" in self.variables["group_names"]:
            read_intent(self.settings, self.find_file)  # a mistake in the GPU variables also stops this part
        facts = self.read_membership()
        work = plan_member(facts, head, self._role(), self.settings)
        if "runtime" in work["steps"] and facts["programs"]["containerd"]:
            self.containerd_config("pause")  # a config that cannot be edited is refused before anything changes
        if job := work["details"].get("packages"):
            self.install_kubernetes(job, probe=True)
        if "network" in work["steps"]:
            self._find_manifest()
        name = self.settings["gpu_node_name"] or facts["system"]["hostname"].lower()
        return describe_member(name, work, self.settings)

    def _role(self) -> Role:
        host, control_plane = self.variables["inventory_hostname"], self.variables["groups"]["control_plane"]
        if host == control_plane[0]:
            return "head"
        return "control-plane" if host in control_plane else "worker"

    def _find_manifest(self) -> None:
        if not (manifest := network_manifest(self.settings)):
            return
        if is_url(manifest):
            self.download_manifest(manifest)
        elif not self.ask_node("ansible.builtin.stat", path=manifest, get_checksum=False)["stat"]["exists"]:
            raise GpuError("kubeadm_cluster_network is no URL, and this host has no such file. Copy it there.")

    def _plan_cluster(self, head: Membership) -> TaskResult:
        hostvars, first = self.variables["hostvars"], self.variables["groups"]["control_plane"][0]
        hosts = [host for host in self.variables["ansible_play_hosts"] if MEMBER in hostvars[host]]
        results = {host: plain(hostvars[host][MEMBER]) for host in hosts}
        refuse((host, result["refusal"]) for host, result in results.items() if "refusal" in result)
        members: dict[str, Member] = results
        refuse(name_clashes(members))
        if not head["is_member"] and first not in members:
            raise GpuError(f"{first} has no cluster yet, and is left out of this run. Nothing was changed.")
        leader, new = first if first in members else hosts[0], new_nodes(members)
        kubeconfig = self.settings["kubeadm_cluster_kubeconfig"]
        needs_kubeconfig = not is_saved(kubeconfig, head["authority"])
        if new or needs_kubeconfig:  # otherwise no step reads these variables
            refuse(disagreements(members, leader))
        lines = plan_lines(members)
        if needs_kubeconfig:
            lines.append(f"controller: write {kubeconfig}")
        if self.check_mode and new:
            lines.append("The GPUs of these hosts can be planned once they are nodes.")
        if lines:
            show(["CLUSTER PLAN", *lines])
            self._report(lines)
        return {
            "changed": self.check_mode and bool(lines),
            "has_work": bool(lines),
            "needs_kubeconfig": needs_kubeconfig,
            "api_address": members[leader]["api_address"],
            "has_network": members[leader]["has_network"],
            "joining": [host for host in new if "join" in members[host]["work"]["steps"]],
            "pending": hosts if needs_kubeconfig else new,
        }

    def _report(self, lines: list[str]) -> None:
        """The run that follows has these lines in its own report, but a preview for bare machines may end here."""
        CLUSTER_PLAN.write_text(json.dumps(lines))
        if path := self.settings["gpu_plan_report_json"]:
            write_plan_report(path, "site", self.check_mode, None, lines, {}, None)
        if self.check_mode and self.settings["gpu_fail_on_drift"]:
            raise GpuError(f"{DRIFT}: {' '.join(lines[:3])}")
