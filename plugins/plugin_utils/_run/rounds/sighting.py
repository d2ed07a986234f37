"""One look at the nodes that are still to be changed: which share a job, and what each must wait for."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..._cluster.disruption import CardUse, pods_by_node
from ..._cluster.fleet import some
from ..._cluster.jobs.eviction import was_interrupted
from ..._cluster.jobs.groups import groups_of
from ..._cluster.jobs.membership import Jobs
from ..._cluster.jobs.stakes import Stake, jobs_of, stake_of, tied_hosts, why_too_many
from ..._cluster.turn import Turn
from ..._k8s.objects import KubeObject
from ..context import Context
from ..run import Schedule
from .order import Crew

FEW = 8  # for more nodes than this, one list of all pods costs less than a list for each


class Sighting:
    def __init__(self, context: Context, schedule: Schedule, turns: Mapping[str, Turn]) -> None:
        """`turns` are those that are left, in the plan's order."""
        self._context, self._schedule, self._turns = context, schedule, turns
        self._host_of = {turn.node: host for host, turn in turns.items()}
        self._in_hand = set(context.run.names_with("in-hand"))
        # Processes outside any pod are left to the host's own step, which can ask the host.
        self._use = CardUse(frozenset(schedule["card_users"]))
        self._stakes: dict[str, Stake] = {}
        self.jobs = Jobs(context.kube, self._use)

    def crews(self, hosts: Collection[str]) -> list[Crew]:
        """Those of these hosts, and of the hosts that have a place already."""
        self._read({*hosts, *filter(self._place_of, self._turns)})
        tied = tied_hosts({host: self._stakes[host] for host in self._turns if host in self._stakes})
        # Once their job has ended, idle nodes that were to go together still do.
        bonds = {number: [] if self.awaited(group) else self._bonds(group) for number, group in enumerate(tied)}
        most = self._context.settings["gpu_roll_max_together"]
        crews = []
        for numbers in groups_of(bonds):
            merged = [host for number in numbers for host in tied[number]]
            crews += [self._crew(merged)] if len(merged) <= most else [self._crew(tied[number]) for number in numbers]
        return crews

    def awaited(self, hosts: Sequence[str]) -> list[str]:
        return [name for host in hosts if self._turns[host].drain == "wait" for name in self._awaited_on(host)]

    def obstacle(self, crew: Crew) -> str | None:
        """What the plan could not know, or would have refused."""
        stakes, run = [self._stakes[host] for host in crew.hosts], self._context.run
        if too_many := why_too_many(stakes, self._context.settings["gpu_roll_max_together"]):
            return too_many
        for host in crew.hosts:
            if self._turns[host].drain == "idle-only" and not crew.is_out and (jobs := self._awaited_on(host)):
                return f"{'it' if len(crew.hosts) == 1 else host} runs {some(jobs)}."
        evicting = [self._stakes[host] for host in crew.hosts if self._turns[host].drain == "evict"]
        interruptions = run.of_hosts("interrupted") if jobs_of(evicting) else {}
        if again := [job.name for job in jobs_of(evicting) if was_interrupted(job, interruptions)]:
            return f"this run has interrupted {some(again)} once, and does not do so again."
        return None

    def _awaited_on(self, host: str) -> list[str]:
        return self._stakes[host].disruption.awaited

    def _read(self, hosts: set[str]) -> None:
        while hosts := hosts - self._stakes.keys():
            pods_on = self._pods_on([self._turns[host].node for host in hosts])
            for host in hosts:
                turn = self._turns[host]
                self._stakes[host] = stake_of(turn, pods_on[turn.node], self._use, self.jobs)
            shared = {node for job in jobs_of([self._stakes[host] for host in hosts]) for node in job.nodes}
            planned = {mate for host in hosts for mate in self._schedule["together"].get(host, ())}
            hosts = {self._host_of[node] for node in shared & self._host_of.keys()} | (planned & self._turns.keys())

    def _pods_on(self, nodes: Sequence[str]) -> Mapping[str, list[KubeObject]]:
        kube = self._context.kube
        if len(nodes) > FEW:
            return pods_by_node(kube, nodes, self._use)
        return {node: pods_by_node(kube, [node], self._use)[node] for node in nodes}

    def _bonds(self, hosts: Sequence[str]) -> list[str]:
        idle = [host for host in hosts if not self._stakes[host].is_busy]
        planned = [f"planned with {mates[0]}" for host in idle if (mates := self._schedule["together"].get(host))]
        return [*planned, *filter(None, map(self._place_of, hosts))]

    def _place_of(self, host: str) -> str | None:
        if self._turns[host].node in self._in_hand:
            return self._context.run.place(host)["name"]
        return self._schedule["out"].get(host)

    def _crew(self, hosts: Sequence[str]) -> Crew:
        held = [self._schedule["out"].get(host) for host in hosts] + [self._place_of(host) for host in hosts]
        return Crew(
            kinds={host: self._schedule["kinds"][host] for host in hosts},
            place=next(filter(None, held), self._turns[hosts[0]].node),
            cordoned=sum(self._turns[host].node in self._in_hand for host in hosts),
            is_out=any(host in self._schedule["out"] for host in hosts),
            is_busy=any(self._stakes[host].is_busy for host in hosts),
            must_wait=bool(self.awaited(hosts)),
        )
