"""A rolling patch of a busy fleet, on a simulated clock. The order of the turns is that of the collection's own code.

Around it is a model: a queue of jobs that take whole nodes, a scheduler, and what the roll does with a chosen turn.
"""

import random
from dataclasses import dataclass, field
from statistics import mean
from typing import NamedTuple

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.jobs.groups import groups_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.rounds.order import Crew, choose

from benchmarks.measure import print_row

NODES, GPUS, SEEDS = [f"gpu{number:02}" for number in range(60)], 8, range(20)
SIZES = (1, 1, 1, 1, 2, 2, 3, 4, 4, 6, 8)
SHORTEST, LONGEST, PATCH, WARM_UP = 5, 3 * 24 * 60, 20, 7 * 24 * 60  # minutes
LOAD = 0.9
BOUND = len(NODES) * GPUS * PATCH / 60  # GPU-hours: each node is out for its own patch


@dataclass(eq=False)
class Job:
    size: int
    minutes: int  # that are left
    nodes: list[str] = field(default_factory=list)
    interruptions: int = 0


class Outcome(NamedTuple):
    hours: float
    idle_gpu_hours: float
    interruptions: list[int]  # of each job that had any


class Fleet:
    def __init__(self, seed: int) -> None:
        self.arrivals, self.placing = random.Random(seed), random.Random(f"places {seed}")
        self.queue: list[Job] = []
        self.job_on: dict[str, Job] = {}
        self.interrupted: list[Job] = []
        self.cordoned: set[str] = set()
        self.closed: set[str] = set()
        self.minutes = self.idle_minutes = 0
        self._rate = LOAD * len(NODES) / mean(job.size * job.minutes for job in (self._new_job() for _ in range(5000)))
        self.pass_time(WARM_UP)
        self.minutes = 0

    def _new_job(self) -> Job:
        return Job(self.arrivals.choice(SIZES), round(SHORTEST * (LONGEST / SHORTEST) ** self.arrivals.random()))

    def pass_time(self, minutes: int) -> None:
        for _minute in range(minutes):
            if self.arrivals.random() < self._rate:
                self.queue.append(self._new_job())
            self._schedule()
            unused = [node for node in NODES if node not in self.job_on]
            self.idle_minutes += sum(node in self.cordoned for node in unused)
            # A closed node costs something only while the queue has a job that would run there.
            others = [node for node in unused if node not in self.cordoned]
            wanted = sum(job.size for job in self.queue if job.size <= len(others) and not job.interruptions)
            self.idle_minutes += min(wanted, sum(node in self.closed for node in others))
            for job in dict.fromkeys(self.job_on.values()):
                job.minutes -= 1
                if not job.minutes:
                    self._take_off(job)
            self.minutes += 1

    def evict(self, nodes: list[str]) -> None:
        """A job goes on from a checkpoint, at the head of the queue."""
        for job in dict.fromkeys(self.job_on[node] for node in nodes if node in self.job_on):
            self._take_off(job)
            self.interrupted += [] if job.interruptions else [job]
            job.interruptions += 1
            self.queue.insert(0, job)

    def _take_off(self, job: Job) -> None:
        while job.nodes:
            del self.job_on[job.nodes.pop()]

    def _schedule(self) -> None:
        """In the order of the queue, and a smaller job may pass one that does not fit."""
        barred = self.job_on.keys() | self.cordoned | self.closed
        free = [node for node in NODES if node not in barred]
        for job in list(self.queue) if free else ():
            if job.size <= len(free):
                job.nodes = self.placing.sample(free, job.size)
                free = [node for node in free if node not in job.nodes]
                self.job_on |= dict.fromkeys(job.nodes, job)
                self.queue.remove(job)

    def outcome(self) -> Outcome:
        return Outcome(
            self.minutes / 60, self.idle_minutes * GPUS / 60, [job.interruptions for job in self.interrupted]
        )


def one_node_at_a_time(seed: int, waits: bool) -> Outcome:
    """Idle nodes first, and then the others as the inventory has them."""
    fleet = Fleet(seed)
    for node in sorted(NODES, key=lambda node: node in fleet.job_on):
        fleet.cordoned = {node}
        while waits and node in fleet.job_on:
            fleet.pass_time(1)
        fleet.evict([node])
        fleet.pass_time(PATCH)
    return fleet.outcome()


def as_the_roll_does(seed: int, waits: bool, batch: int = 1) -> Outcome:
    fleet, proven, place_of = Fleet(seed), set[str](), dict[str, str]()
    left = sorted(NODES, key=lambda node: node in fleet.job_on)
    while left:
        moves = choose(_crews(fleet, left, place_of, waits), batch, proven)
        for node in (node for crew in moves.give_way for node in crew.hosts):
            place_of.pop(node, None)
        for crew in moves.cordon:
            place_of |= dict.fromkeys(crew.hosts, crew.place)
        fleet.cordoned = set(place_of)
        changing = [node for _crew, going in moves.change for node in going]
        fleet.evict([node for crew, _going in moves.change for node in crew.hosts])
        fleet.closed = set(left) if any(job.interruptions for job in fleet.queue) else set()
        fleet.pass_time(PATCH if changing else 0 if moves.cordon else 1)
        for node in changing:
            left.remove(node)
            del place_of[node]
            proven.add("any")
    return fleet.outcome()


def _crews(fleet: Fleet, left: list[str], place_of: dict[str, str], waits: bool) -> list[Crew]:
    def ties(node: str) -> list[str]:
        if job := fleet.job_on.get(node):
            return [f"job {id(job)}"]
        return [place_of[node]] if node in place_of else []

    return [
        Crew(
            kinds=dict.fromkeys(nodes, "any"),
            place=next((place_of[node] for node in nodes if node in place_of), nodes[0]),
            cordoned=sum(node in place_of for node in nodes),
            is_busy=nodes[0] in fleet.job_on,
            must_wait=waits and nodes[0] in fleet.job_on,
        )
        for nodes in groups_of({node: ties(node) for node in left})
    ]


def least_hours(seed: int, waits: bool) -> float:
    """With no limit on the nodes that are out: one node's trial, or the longest job, and then one patch."""
    longest = max(job.minutes for job in Fleet(seed).job_on.values()) if waits else 0
    return (max(longest, PATCH) + PATCH) / 60


def print_rows() -> None:
    for drain, waits in (("wait", True), ("evict", False)):
        before = [one_node_at_a_time(seed, waits) for seed in SEEDS]
        hours_before, least = mean(each.hours for each in before), mean(least_hours(seed, waits) for seed in SEEDS)
        print_row(
            f"{drain}, one node at a time: idle, to the bound",
            mean(each.idle_gpu_hours for each in before),
            BOUND,
            "GPUh",
        )
        _print_interruptions(f"{drain}, one node at a time", before, None)
        for batch in (1, 4):
            rolled, work = [as_the_roll_does(seed, waits, batch) for seed in SEEDS], f"{drain}, batch {batch}"
            print_row(f"{work}: time, to one node at a time", mean(each.hours for each in rolled), hours_before, "h")
            print_row(f"{work}: time, to the bound", mean(each.hours for each in rolled), least, "h")
            print_row(f"{work}: idle, to the bound", mean(each.idle_gpu_hours for each in rolled), BOUND, "GPUh", 1.3)
            print_row(f"{work}: idle in the worst fleet", max(each.idle_gpu_hours for each in rolled), BOUND, "GPUh")
            _print_interruptions(work, rolled, 1)


def _print_interruptions(work: str, outcomes: list[Outcome], target: int | None) -> None:
    counts = [count for outcome in outcomes for count in outcome.interruptions]
    title = f"{work}: most interruptions of a job (mean {mean(counts or [0]):.1f})"
    print_row(title, max(counts, default=0), 1, "times", target)
