"""Work out what each host needs to become a node; then, once, refuse or print."""

from __future__ import annotations

from collections import Counter
from typing import Any, ClassVar

from ..module_utils._base.errors import GpuError
from ..module_utils._base.values import is_unset
from ..plugin_utils._ansible.action import (
    MEMBER,
    ArgumentSpec,
    HostAction,
    TaskArgs,
    TaskResult,
    plain,
    show,
)
from ..plugin_utils._cluster.fleet import refuse
from ..plugin_utils._intent.settings import read_intent
from ..plugin_utils._k8s.kubeconfig import is_saved
from ..plugin_utils._kubeadm.config import check_settings
from ..plugin_utils._kubeadm.plan import plan_member

HEAD = "__kubeadm_cluster_head"  # registered by the role


class ActionModule(HostAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {"scope": {"type": "str", "required": True, "choices": ["host", "cluster"]}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        head = plain(self.variables[HEAD]["record"])
        if arguments["scope"] == "cluster":
            return self._plan_cluster(head)
        try:
            return self._plan_host(head)
        except GpuError as error:
            return {"refusal": str(error)}

    def _plan_host(self, head: dict[str, Any]) -> TaskResult:
        host, control_plane = self.variables["inventory_hostname"], self.variables["groups"]["control_plane"]
        check_settings(self.settings)
        if is_unset(self._value_of("kubeadm_cluster_network")):
            raise GpuError(
                "kubeadm_cluster_network is empty, or null as an INI inventory reads None. "
                "Write none for no pod network, or remove the variable for the default."
            )
        if "gpu_nodes" in self.variables["group_names"]:
            read_intent(self.settings, self.find_file)  # a slip in the GPU variables also stops this part
        archives = self.settings["kubeadm_cluster_image_archives"]
        facts = plain(self.ask_node("gpufleet.cluster.kubeadm_facts", image_archives=archives)["record"])
        role = "head" if host == control_plane[0] else "control-plane" if host in control_plane else "worker"
        name = self.settings["gpu_node_name"] or facts["system"]["hostname"].lower()
        return {"work": plan_member(facts, head, role, self.settings), "name": name}

    def _plan_cluster(self, head: dict[str, Any]) -> TaskResult:
        hostvars, first = self.variables["hostvars"], self.variables["groups"]["control_plane"][0]
        members = {
            host: plain(hostvars[host][MEMBER])
            for host in self.variables["ansible_play_hosts"]
            if MEMBER in hostvars[host]
        }
        refuse((host, member["refusal"]) for host, member in members.items() if "refusal" in member)
        names = Counter(member["name"] for member in members.values())
        refuse(
            (host, f"all would be the Node {member['name']}. Give each its own hostname, or set gpu_node_name.")
            for host, member in members.items()
            if names[member["name"]] > 1
        )
        if not head["is_member"] and first not in members:
            raise GpuError(f"{first} has no cluster yet, and is left out of this run. Nothing was changed.")
        steps = {host: member["work"]["steps"] for host, member in members.items() if member["work"]["steps"]}
        needs_kubeconfig = not is_saved(self.settings["kubeadm_cluster_kubeconfig"], head["authority"])
        lines = [
            line for host, each in steps.items() for line in (f"{host}:", *(f"  - {step}" for step in each.values()))
        ]
        lines += [f"controller: write {self.settings['kubeadm_cluster_kubeconfig']}"] * needs_kubeconfig
        new = [host for host, each in steps.items() if each.keys() & {"init", "join"}]
        if self.check_mode and new:
            lines.append("The GPUs of these hosts can be planned once they are nodes.")
        if lines:
            show(["CLUSTER PLAN", *lines])
        return {
            "changed": self.check_mode and bool(lines),
            "has_work": bool(lines),
            "needs_kubeconfig": needs_kubeconfig,
            "joining": [host for host, each in steps.items() if "join" in each],
            "pending": list(members) if needs_kubeconfig else new,
        }
