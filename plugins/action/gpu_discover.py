"""Show what the hosts have and could offer, and write an inventory for them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ansible.errors import AnsibleError

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import TaskArgs, TaskResult, plain
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.output import say, show
from ..plugin_utils._cluster.fleet import refuse_bad_input
from ..plugin_utils._discover.discovery import ClusterState, LeftOut, describe_hosts, discover_host, read_cluster
from ..plugin_utils._discover.hardware import has_cards
from ..plugin_utils._discover.inventory import CONNECTION, Source, inventory_text, source_of
from ..plugin_utils._hostplan.survey import surveyed

CONTROL_PLANE_GROUPS = ("control_plane", "kube_control_plane")


class ActionModule(ClusterAction):
    def perform(self, arguments: TaskArgs) -> TaskResult:
        refuse_bad_input(self.surveys)
        cluster, warnings = self._read_cluster()
        with_cards = list(filter(has_cards, surveyed(self.surveys)))
        sources = {survey["host"]: self._source_of(survey["host"]) for survey in with_cards}
        hosts = [discover_host(survey, cluster, sources[survey["host"]].variables) for survey in with_cards]
        left_out = list(self._left_out())
        show([*describe_hosts(hosts, left_out), *warnings])
        result = {"hosts": hosts, "left_out": left_out}
        if not (output := self.settings["gpu_discover_output"]):
            return result
        if not hosts:
            raise GpuError("No host has an NVIDIA card that could be read, so no inventory was written.")
        if withheld := sorted({name for source in sources.values() for name in source.withheld}):
            warnings.append(
                f"These may hold credentials, and were not copied. Add them yourself: {', '.join(withheld)}."
            )
            say(warnings[-1])
        path = Path(os.path.expanduser(output)).absolute()
        self._write(path, inventory_text(hosts, self._control_planes(), left_out, warnings))
        return {**result, "changed": True, "path": str(path)}

    def _read_cluster(self) -> tuple[ClusterState | None, list[str]]:
        if not any(survey["facts"]["kubelet"]["is_running"] for survey in surveyed(self.surveys)):
            return None, []
        try:
            return read_cluster(self.kube, self.settings, self.surveys), []
        except GpuError as error:
            if self.settings["gpu_kubeconfig"]:
                raise
            return None, [f"The sharing that is in use is not known. For that, set gpu_kubeconfig. {error}"]

    def _source_of(self, host: str) -> Source:
        variables = self.variables["hostvars"][host]

        def value_of(name: str) -> object:
            try:
                return plain(variables.get(name))
            except AnsibleError as error:
                raise GpuError(f"{host}: {name} cannot be worked out: {error}") from error

        return source_of(value_of)

    def _control_planes(self) -> dict[str, dict[str, object]]:
        hosts = [host for group in CONTROL_PLANE_GROUPS for host in self.variables["groups"].get(group, ())]
        found = {str(host): self._source_of(host).variables for host in hosts}
        return {host: {name: given[name] for name in CONNECTION if name in given} for host, given in found.items()}

    def _left_out(self) -> Iterator[LeftOut]:
        for survey in self.surveys:
            if survey["kind"] == "unreachable":
                yield {"host": survey["host"], "reason": survey["reason"]}
            elif survey["kind"] == "surveyed" and not has_cards(survey):
                reason = "every GPU is bound to vfio-pci" if survey["facts"]["pci"] else "it has no NVIDIA GPU"
                yield {"host": survey["host"], "reason": reason}

    def _write(self, path: Path, text: str) -> None:
        if os.path.lexists(path):
            raise GpuError(f"gpu_discover_output is {path}, which exists and is never overwritten. Name another file.")
        if path.suffix not in (".yml", ".yaml"):
            raise GpuError(f"gpu_discover_output is {path}. The inventory is YAML, so end its name in .yml.")
        if self.check_mode:
            say(f"Without --check, the inventory would be written to {path}.")
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise GpuError(f"gpu_discover_output is {path}, which cannot be written: {error.strerror}.") from error
        say(f"The inventory is in {path}.")
