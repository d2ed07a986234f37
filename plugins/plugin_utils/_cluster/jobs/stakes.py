"""What a node's turn would do to the jobs on it, and which nodes those jobs tie together."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..._k8s.objects import KubeObject
from ..disruption import CardUse, Disruption, disruption_of, evictable, jobs_among
from ..fleet import some
from ..turn import Turn
from .groups import groups_of
from .membership import Job, Jobs


class Stake(NamedTuple):
    disruption: Disruption
    jobs: list[Job]  # those that the turn would evict a pod of, or wait for
    is_busy: bool


def stake_of(turn: Turn, pods: Collection[KubeObject], use: CardUse, jobs: Jobs) -> Stake:
    everything = turn.evicts == "all pods"
    if everything and turn.drain != "evict":
        use = jobs.with_companions(use, pods)
    touched = [] if turn.evicts == "no pod" else jobs.among(evictable(pods, everything, use))
    return Stake(disruption_of(turn, pods, use), touched, bool(touched or jobs_among(pods, use)))


def tied_hosts(stakes: Mapping[str, Stake]) -> list[list[str]]:
    """A host whose jobs are on no other is a group of one."""
    return groups_of({host: [key for job in stake.jobs for key in job.keys] for host, stake in stakes.items()})


def jobs_of(stakes: Collection[Stake]) -> list[Job]:
    return list({job.keys: job for stake in stakes for job in stake.jobs}.values())


def why_too_many(stakes: Collection[Stake], most: int) -> str | None:
    if len(stakes) <= most:
        return None
    names = some([job.name for job in jobs_of(stakes) if len(job.nodes) > 1])
    return (
        f"{len(stakes)} nodes would take one turn together, as they share {names}, and gpu_roll_max_together is "
        f"{most}. Let a job end first, or raise that variable."
    )
