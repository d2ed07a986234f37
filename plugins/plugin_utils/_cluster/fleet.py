"""The surveyed hosts, beside the cluster's Nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import usable_cards
from .._hostplan.survey import DeclaredOut, Survey, Surveyed, surveyed
from .._intent.intent import ONE_HOST_S_OWN
from .._intent.setting_types import FLEET_WIDE
from .._k8s.objects import KubeObject, name_of
from .._nvidia.stacks import Stack
from .._text.printable import printable
from .gpu_nodes import match_by_name
from .matching import contradictions, match_nodes

MAX_HOSTS_NAMED = 10


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_HOSTS_NAMED} more" if len(names) > MAX_HOSTS_NAMED else ""
    return ", ".join(names[:MAX_HOSTS_NAMED]) + more


class Refusal(GpuError):
    """Problems that stop the whole run. Each is told once, under the first of the hosts that it is about."""

    def __init__(self, problems: Iterable[tuple[str, str]], closing: str) -> None:
        hosts_by_problem = defaultdict(list)
        for host, problem in dict.fromkeys(problems):
            hosts_by_problem[problem].append(host)
        self._lines = [(hosts, printable(f"{some(hosts)}: {problem}")) for problem, hosts in hosts_by_problem.items()]
        self._closing = closing
        super().__init__("\n".join([*(line for _hosts, line in self._lines), closing]))

    def by_host(self, in_play: Sequence[str]) -> dict[str, str]:
        """A problem with a Node that is no host of the play goes to the first host."""
        playing, lines_of = set(in_play), defaultdict(list)
        for hosts, line in self._lines:
            lines_of[next((host for host in hosts if host in playing), in_play[0])].append(line)
        return {host: "\n".join([*lines, self._closing]) for host, lines in lines_of.items()}


def refuse(problems: Iterable[tuple[str, str]], closing: str = "") -> None:
    """Raise if there is any (host, problem)."""
    if found := list(problems):
        raise Refusal(found, f"{closing}Nothing was changed.")


def refuse_bad_input(surveys: Sequence[Survey]) -> None:
    refuse((survey["host"], survey["reason"]) for survey in surveys if survey["kind"] == "bad-input")
    declared = [survey for survey in surveys if survey["kind"] == "out-of-service"]
    refuse(
        (survey["host"], f"gpu_out_of_service is set for all of gpu_nodes. {ONE_HOST_S_OWN}")
        for survey in declared
        if len(declared) >= survey["of"] > 1
    )
    readable = [survey for survey in surveys if survey["kind"] == "surveyed" or survey["kind"] == "without-ssh"]
    refuse(
        (survey["host"], f"{name} differs from that of {readable[0]['host']}. Set it once, for all of gpu_nodes.")
        for survey in readable
        if survey["fleet_wide"] != readable[0]["fleet_wide"]
        for name in FLEET_WIDE
        if survey["fleet_wide"].get(name) != readable[0]["fleet_wide"].get(name)
    )


class Fleet:
    def __init__(self, surveys: Sequence[Survey], nodes: Iterable[KubeObject]) -> None:
        self.nodes = list(nodes)
        self.node_of = match_nodes(surveyed(surveys), self.nodes)
        if without_ssh := [survey for survey in surveys if survey["kind"] == "without-ssh"]:
            self.node_of |= match_by_name(without_ssh, self.nodes)
        hosts_of = defaultdict(list)
        for host, node in self.node_of.items():
            hosts_of[name_of(node)].append(host)
        refuse(
            (host, f"these hosts are all the Node {node}. List it once.")
            for node, hosts in hosts_of.items()
            if len(hosts) > 1
            for host in hosts
        )
        self.members = [survey for survey in surveyed(surveys) if survey["host"] in self.node_of]
        refuse(
            (survey["host"], reason)
            for survey in self.members
            if survey["node_name"]
            for reason in contradictions(survey, self.node(survey))
        )
        self.has_gpus = any(usable_cards(survey["facts"]) for survey in self.members)
        self.configured = [survey for survey in self.members if survey["config"] is not None]
        self.declared_out = [survey for survey in surveys if survey["kind"] == "out-of-service"]
        self.held: Collection[str] = ()
        configured_names = {name_of(self.node_of[survey["host"]]) for survey in self.configured}
        self.other_nodes = [node for node in self.nodes if name_of(node) not in configured_names]

    def without_configs_of(self, hosts: Collection[str]) -> Fleet:
        """These hosts keep the config that they have, as the Nodes outside the run do."""
        fleet = copy(self)
        fleet.held = hosts
        fleet.configured = [survey for survey in self.configured if survey["host"] not in hosts]
        kept = [self.node(survey) for survey in self.configured if survey["host"] in hosts]
        fleet.other_nodes = self.other_nodes + kept
        return fleet

    def configured_for(self, *stacks: Stack) -> list[Surveyed]:
        return [survey for survey in self.configured if survey["stack"] in stacks]

    def nodes_of(self, declared: Sequence[DeclaredOut]) -> set[str]:
        """A name alone must not excuse the Node of a host that is in service."""
        found = match_by_name(declared, self.nodes).values() if declared else ()
        return set(map(name_of, found)) - set(map(name_of, self.node_of.values()))

    def keep_only(self, members: list[Surveyed]) -> None:
        self.members = members
        self.configured = [survey for survey in members if survey["config"] is not None]

    def node(self, survey: Survey) -> KubeObject:
        return self.node_of[survey["host"]]
