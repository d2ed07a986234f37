"""The first host of a crew that comes to its drain evicts the jobs of them all, so that each is interrupted once."""

from __future__ import annotations

import time
from collections.abc import Iterable
from functools import partial

from ....module_utils._base.errors import GpuError
from ..._cluster.disruption import CardUse
from ..._cluster.drain import NodeBusy
from ..._cluster.jobs.eviction import evict_jobs, interruption_of
from ..._cluster.jobs.membership import Job
from ..._intent.documents import fingerprint
from ..context import Context


def evict_crew_s_jobs(context: Context, host: str) -> list[str]:
    """Return the pods that were evicted."""
    run, schedule, roll = context.run, context.run.schedule, context.roll()
    place = run.place(host)
    # A host that is past its drain, or was given back, is no longer the crew's concern.
    hosts = [other for other in place["crew"] if other == host or _is_to_be_drained(context, other)]
    turns = [turn for other in hosts if (turn := run.turn(other))]

    def go_on() -> None:
        context.keep_claim()
        for turn in turns:
            roll.require_cordon(turn)

    with run.alone(place["name"] or host):
        if failure := run.place(host).get("failure"):
            raise NodeBusy(host, f"{host} is left as it is for a later run: {failure}")
        try:
            use = CardUse(frozenset(schedule["card_users"] if schedule else ()))
            return evict_jobs(
                context.kube, turns, use, partial(note_interruptions, context), go_on, roll.note_evictions
            )
        except GpuError as error:
            for other in (other for other in hosts if other != host):
                failure = f"it shares a job with {host}, whose drain did not succeed. {error}"
                run.note("place", {**run.place(other), "failure": failure}, other)
            raise


def note_interruptions(context: Context, jobs: Iterable[Job]) -> None:
    """Before they are evicted."""
    interruptions = [interruption_of(job, time.time()) for job in jobs]
    for interruption in interruptions:
        context.run.note("interrupted", interruption, fingerprint(interruption["keys"]))
    if any(interruption["placed"] for interruption in interruptions):
        context.keep_jobs_off(True)


def _is_to_be_drained(context: Context, host: str) -> bool:
    """Its own drain counts as taken from its start, and may be waiting for this one."""
    run, turn = context.run, context.run.turn(host)
    if turn is None or not run.recall("in-hand", turn.node):
        return False
    taken = [step.id for step in turn.steps[: run.progress(host)["taken"]]]
    return "free" not in taken[:-1]
