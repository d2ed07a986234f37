"""The plan as JSON. It is a public format, whose fields docs/automation.md lists."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.files import replace_file
from .._cluster.plan import Plan
from .._report.report_types import TIME_FORMAT

FORMAT = 1  # fields may be added; it rises when one is removed or changes its meaning
DRIFT = "gpu_fail_on_drift is set, and the plan has work"


class HostPlan(TypedDict):
    host: str
    node: str | None
    steps: list[str]
    notes: list[str]
    rolls: bool


class PlanReport(TypedDict):
    format: int
    time: str
    playbook: str
    check_mode: bool
    has_work: bool | None  # None where the run was refused before it had a plan
    refusal: str | None
    hosts: list[HostPlan]
    cluster: list[str]
    left: dict[str, str]
    lines: list[str]


def write_plan_report(
    path: str,
    playbook: str,
    is_preview: bool,
    plan: Plan | None,
    formed: Sequence[str],
    left: Mapping[str, str],
    refusal: str | None,
) -> None:
    """`formed` is the plan that has made the hosts a cluster, or would."""
    report: PlanReport = {
        "format": FORMAT,
        "time": datetime.now(UTC).strftime(TIME_FORMAT),
        "playbook": playbook,
        "check_mode": is_preview,
        "has_work": bool(formed or plan.has_work or plan.beside or plan.held) if plan else bool(formed) or None,
        "refusal": refusal,
        "hosts": _hosts(plan) if plan else [],
        "cluster": [*formed, *(plan.cluster if plan else ())],
        "left": dict(left),
        "lines": [*formed, *(plan.lines if plan else ())],
    }
    file = Path(os.path.expanduser(path)).absolute()
    try:
        if file.exists() and not file.is_file():
            raise GpuError(f"{file} is not a regular file")
        replace_file(str(file), json.dumps(report, indent=1) + "\n")
    except (GpuError, OSError) as error:
        raise GpuError(f"gpu_plan_report_json: {error}. Name another file on the controller.") from error


def drift_of(plan: Plan, first_host: str) -> dict[str, str]:
    """By host. Work that is only the cluster's goes to the first."""
    work = {host["host"]: host["steps"] for host in _hosts(plan)}
    if plan.cluster or plan.closed:
        work[first_host] = [*work.get(first_host, ()), *(plan.cluster or ["open the nodes that a roll has closed"])]
    return {host: f"{host}: {DRIFT}: {'; '.join(steps)}." for host, steps in work.items()}


def _hosts(plan: Plan) -> list[HostPlan]:
    hosts: list[HostPlan] = []
    for host in {**plan.beside, **plan.turns}:
        turn = plan.turns.get(host)
        hosts.append(
            {
                "host": host,
                "node": (turn.node or None) if turn else None,
                "steps": [*plan.beside.get(host, ()), *(turn.lines if turn else ())],
                "notes": plan.notes.get(host, []),
                "rolls": bool(turn and turn.rolls),
            }
        )
    return hosts
