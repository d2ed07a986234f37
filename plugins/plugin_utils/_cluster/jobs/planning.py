"""What a plan says of the jobs that span several of its nodes."""

from __future__ import annotations

from collections.abc import Mapping

from ..eviction_risks import EvictionRisks
from ..plan import Plan
from .membership import Job
from .stakes import Stake, jobs_of, tied_hosts, why_too_many


def plan_shared_jobs(plan: Plan, stakes: Mapping[str, Stake], risks: EvictionRisks, most: int) -> None:
    for hosts in tied_hosts(stakes):
        own = {host: stakes[host] for host in hosts}
        for job in jobs_of(own.values()):
            _plan_job(plan, job, own, risks)
        if too_many := why_too_many(own.values(), most):
            plan.obstacles += [(host, too_many) for host in hosts]
        elif len(hosts) > 1:
            plan.together.append(hosts)
    evicted = [pod for stake in stakes.values() for pod in stake.disruption.evictions]
    told = {name for pod in evicted for name in risks.jobs.failed_by([pod])}  # with the pod
    for name in sorted(risks.jobs.failed_by(evicted).keys() - told):
        plan.lines.append(f"warning: the Job {name} has no retry left for all the pods that it loses, and will fail")


def _plan_job(plan: Plan, job: Job, stakes: Mapping[str, Stake], risks: EvictionRisks) -> None:
    hosts = [host for host, stake in stakes.items() if any(job.keys == other.keys for other in stake.jobs)]
    uids = {pod["metadata"]["uid"] for pod in job.pods}
    evicted = [pod for host in hosts for pod in stakes[host].disruption.evictions if pod["metadata"]["uid"] in uids]
    if len(job.nodes) > 1:
        fate = "waited for" if any(stakes[host].disruption.awaited for host in hosts) else "evicted once"
        turn = f"{', '.join(hosts)} take one turn together" if len(hosts) > 1 else f"{hosts[0]} takes its turn"
        plan.lines.append(f"{job.name} runs on {', '.join(job.nodes)}: {turn}, and it is {fate}")
    if len(evicted) > 1:
        plan.obstacles += [(host, obstacle) for obstacle in risks.obstacles_at_once(evicted) for host in hosts]
