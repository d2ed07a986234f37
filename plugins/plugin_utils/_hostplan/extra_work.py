"""Work that a playbook other than site.yml adds to the plan and the roll, such as a reboot. It is plain JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict


class Tasks(TypedDict):
    """A task file of one of the collection's roles."""

    role: str
    file: str


class ExtraWork(TypedDict):
    steps: list[str]  # as the plan prints them
    disrupts: list[str]  # the reasons that it needs consent, pods or no pods
    refusal: str | None  # stops the whole run, before any change
    preparations: list[str]  # the steps of first_tasks
    first_tasks: Tasks | None  # run in the node's turn, while it still serves; never in a preview
    tasks: Tasks | None  # run while the node is drained and its plugin is stopped; never in a preview
    evicts: Literal["no pod", "GPU pods", "all pods"]  # with "no pod", the plugin is not stopped either
    tries_each_kind_first: bool  # one node of each kind of hardware goes before the others
    maintenance: Literal["begins", "ends"] | None  # a node in maintenance stays out, and other work leaves it alone
    is_repair: bool  # the node's fence keeps jobs off it, so the roll gives it back without validating it
    reason: str  # for the Node's annotation


def extra_work(
    steps: Sequence[str],
    *,
    disrupts: Sequence[str] = (),
    refusal: str | None = None,
    preparations: Sequence[str] = (),
    first_tasks: Tasks | None = None,
    tasks: Tasks | None = None,
    evicts: Literal["no pod", "GPU pods", "all pods"] = "GPU pods",
    tries_each_kind_first: bool = False,
    maintenance: Literal["begins", "ends"] | None = None,
    is_repair: bool = False,
    reason: str = "",
) -> ExtraWork:
    return ExtraWork(
        steps=list(steps),
        disrupts=list(disrupts),
        refusal=refusal,
        preparations=list(preparations),
        first_tasks=first_tasks,
        tasks=tasks,
        evicts=evicts,
        tries_each_kind_first=tries_each_kind_first,
        maintenance=maintenance,
        is_repair=is_repair,
        reason=reason or "; ".join(steps),
    )
