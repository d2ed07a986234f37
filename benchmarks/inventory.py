"""An inventory for a growing fleet. Its connection answers gpu_facts from a file, and runs nothing."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from support.burn_in import readings_for

from benchmarks.cluster import GrowingFleet
from benchmarks.hosts import KINDS, VARIABLES, survey_of
from benchmarks.measure import Cost, measure
from lab import layout

CONNECTION = {"ansible_connection": "light_host", "ansible_become": False, "ansible_python_interpreter": "python3"}
ENVIRONMENT = {
    "ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections"),
    "ANSIBLE_CONNECTION_PLUGINS": str(layout.PROJECT / "tests/support/connection_plugins"),
    "PATH": f"{layout.VENV_BIN}:/usr/bin:/bin",
}
READ_BYTES = re.compile(r'(?m)^apiserver_response_sizes_sum\{.*resource="\w+".*verb="(?:GET|LIST)".*\} (\S+)$')


class Rolled(NamedTuple):
    cost: Cost
    output: str
    bytes_read: float  # from the API server, in the node's turn


def burn_in_of_idle_machines(size: int, folder: Path) -> Cost:
    """They run no kubelet, so each is tested at once."""
    facts = survey_of(0)["facts"]
    facts["kubelet"]["is_running"] = False
    for gpu in facts["gpus"]:
        gpu["processes"] = []
    (folder / "facts.json").write_text(json.dumps(facts))
    (folder / "answers.json").write_text(json.dumps({"gpu_card_test": {"readings": readings_for(facts)}}))
    group = {"hosts": {f"new-{n}": {} for n in range(size)}, "vars": {**CONNECTION, "light_host_folder": str(folder)}}
    (folder / "idle.json").write_text(json.dumps({"gpu_nodes": group}))
    command = [str(layout.VENV_BIN / "ansible-playbook"), "gpufleet.cluster.burn_in", "-i", "idle.json"]
    return measure(command, ENVIRONMENT, folder)[0]


class Inventory:
    """Playbooks run from its folder, and so with Ansible's default config."""

    def __init__(self, fleet: GrowingFleet, folder: Path) -> None:
        self.fleet, self.folder = fleet, folder
        self._changed: dict[str, dict[str, object]] = {}

    def run(self, playbook: str, *options: str, status: int = 0) -> tuple[Cost, str]:
        self._write()
        command = [str(layout.VENV_BIN / "ansible-playbook"), playbook, "-i", "hosts.json", *options]
        return measure(command, ENVIRONMENT, self.folder, status)

    def run_one_module(self, module: str) -> Cost:
        play = {"hosts": "gpu_nodes", "gather_facts": False, "tasks": [{module: None}]}
        (self.folder / "baseline.yml").write_text(json.dumps([play]))
        return self.run("baseline.yml")[0]

    def run_with_one_odd_host(self, status: int, **variables: object) -> Cost:
        """site.yml, where the first host has these variables for this run only."""
        host = self.fleet.surveys[0]["host"]
        self._changed[host] = variables
        cost, _output = self.run("gpufleet.cluster.site", status=status)
        del self._changed[host]
        return cost

    def roll_one_node(self, number: int) -> Rolled:
        """By turning gpu_isolation on."""
        survey = self.fleet.surveys[number]
        self._write()
        facts = json.loads(json.dumps(survey["facts"]))
        facts["toolkit"]["settings"] |= {ACCEPTS_VARIABLE: "false", ACCEPTS_MOUNTS: "true"}
        (self.folder / survey["host"] / "next-facts.json").write_text(json.dumps(facts))
        hooks = {f"gpu_roll_{when}": self._metrics_hook(when) for when in ("before", "after")}
        self._changed[survey["host"]] = {"gpu_isolation": True, "gpu_allow_disruption": True, **hooks}
        self.fleet.attend(number)
        cost, output = self.run("gpufleet.cluster.site", "-e", "gpu_validate_timeout=30")
        before, after = (
            sum(map(float, READ_BYTES.findall((self.folder / f"{when}.txt").read_text())))
            for when in ("before", "after")
        )
        return Rolled(cost, output, after - before)

    def _metrics_hook(self, when: str) -> str:
        cluster, path = self.fleet.cluster, self.folder / f"{when}.yml"
        ask = f"kubectl --kubeconfig={cluster.kubeconfig} get --raw=/metrics > {self.folder}/{when}.txt"
        path.write_text(json.dumps([{"ansible.builtin.set_fact": {"noted": f"{{{{ lookup('pipe', '{ask}') }}}}"}}]))
        return str(path)

    def _write(self) -> None:
        groups: dict[str, dict[str, dict[str, object]]] = {
            f"kind_{number}": {"hosts": {}, "vars": kind.variables} for number, kind in enumerate(KINDS)
        }
        for number, survey in enumerate(self.fleet.surveys):
            host, folder = survey["host"], self.folder / survey["host"]
            if not folder.exists():
                folder.mkdir()
                (folder / "facts.json").write_text(json.dumps(survey["facts"]))
                (folder / "answers.json").write_text("{}")
            variables = {"light_host_folder": str(folder), **self._changed.get(host, {})}
            groups[f"kind_{number % len(KINDS)}"]["hosts"][host] = variables
        shared = {**CONNECTION, **VARIABLES, "gpu_kubeconfig": str(self.fleet.cluster.kubeconfig)}
        (self.folder / "hosts.json").write_text(json.dumps({"gpu_nodes": {"children": groups, "vars": shared}}))
