"""A manifest's workloads, passed through every queue that stands between them and the nodes."""

from __future__ import annotations

from collections.abc import Iterable

from .kueue import Kueue
from .ruling import Applicant, Ruling, Setting
from .schedulers import SchedulerQueues


def rulings_on(applicants: Iterable[Applicant], setting: Setting) -> list[Ruling]:
    kueue, schedulers = Kueue(setting), SchedulerQueues(setting)
    rulings = []
    for applicant in applicants:
        first, second = kueue.rule(applicant), schedulers.rule(applicant)
        rulings.append(
            first._replace(
                refusals=first.refusals + second.refusals,
                doubts=first.doubts + second.doubts,
                not_checked=first.not_checked + second.not_checked,
            )
        )
    return rulings
