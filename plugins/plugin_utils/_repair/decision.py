"""What repair.yml does next about one node. All that it remembers is on the Node, so any run can go on from there."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from .._cluster.fence import Fence, cures_of, fence_of
from .._cluster.node_marks import is_withdrawable
from .._cluster.node_state import NodeState
from .._cluster.turn import Remedy
from .._hostplan.reboot_plan import gpu_with_unkept_instances, why_not_reboot
from .._hostplan.survey import Surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.objects import KubeObject
from .._validate.checks.service import FENCED
from .._validate.finding import Finding, has_error
from .other_remediators import other_remediator
from .sickness import Sickness, sickness_of

LADDER: tuple[Remedy, ...] = ("restart", "reset", "reboot")
NO_CONSENT = "a remedy needs gpu_allow_disruption"


class Decision(NamedTuple):
    fence: Fence | None  # as it is to be
    is_sick: bool = False
    remedy: Remedy | None = None
    cards: Sequence[str] = ()  # to reset, by bus id
    note: str = ""  # why nothing more is done in this run


def decide(
    survey: Surveyed, node: KubeObject, findings: Sequence[Finding], settings: ClusterSettings, now: datetime
) -> Decision:
    fence = fence_of(node)
    findings = [finding for finding in findings if finding.id != FENCED]
    earlier = {fault: f"repaired on {time:%Y-%m-%d}" for fault, time in cures_of(node).items()}
    sickness = sickness_of(findings, survey["facts"], earlier)
    if sickness and fence and fence["fault"] != sickness.fault:
        sickness = sickness_of(findings, survey["facts"], {**earlier, fence["fault"]: "when it was fenced"})
    if holder := _holder(node):
        return Decision(fence, note=f"it is left to {holder}" if sickness or fence else "")
    if sickness:
        fence = _fence_for(sickness, fence, cures_of(node), timedelta(days=settings["gpu_repair_repeat_days"]), now)
    if fence is None:
        return Decision(None)
    return _next_step(survey, node, fence, sickness, has_error(findings), settings["gpu_repair_burn_in"])


def _holder(node: KubeObject) -> str | None:
    holder = NodeState(node).holder
    if holder == "maintenance":
        return "maintain.yml, which has taken it out"
    return "the roll that has taken it out" if holder == "roll" else other_remediator(node)


def _fence_for(
    sickness: Sickness, earlier: Fence | None, cures: dict[str, datetime], memory: timedelta, now: datetime
) -> Fence:
    """The first evidence is kept too: a reset clears the counts, and a card may be unreadable after a reboot."""
    fence = earlier or Fence(fault=sickness.fault, reason="", evidence=[], tried=[], given_up=None)
    fence = {**fence, "reason": sickness.reason, "evidence": fence["evidence"] or sickness.evidence}
    if fence["given_up"]:
        return fence
    if sickness.least_remedy is None:
        return {**fence, "evidence": sickness.evidence, "given_up": "no reset or reboot cures this fault"}
    if earlier is None and (cured := cures.get(sickness.fault)) and now - cured < memory:
        return {**fence, "given_up": f"the fault came back after its repair on {cured:%Y-%m-%d}"}
    if "reboot" in fence["tried"]:
        return {**fence, "given_up": "a reboot did not cure it"}
    return fence


def _next_step(
    survey: Surveyed, node: KubeObject, fence: Fence, sickness: Sickness | None, has_fault: bool, needs_burn_in: bool
) -> Decision:
    if fence["given_up"]:
        return Decision(fence, is_sick=True, note=fence["given_up"])
    if sickness:
        remedy = _next_remedy(survey, sickness, fence["tried"])
    elif has_fault:
        return Decision(fence, note="it does not pass validation yet")
    elif needs_burn_in and fence["tried"][-1:] != ["burn-in"]:
        remedy = "burn-in"
    else:
        return Decision(None)
    if hindrance := _hindrance(survey, node, remedy):
        return Decision(fence, is_sick=sickness is not None, note=hindrance)
    in_driver = [gpu["bus_id"] for gpu in survey["facts"]["gpus"]]
    cards = [bus_id for bus_id in (sickness.cards if sickness else ()) if bus_id in in_driver] or in_driver
    return Decision(fence, sickness is not None, remedy, cards)


def _next_remedy(survey: Surveyed, sickness: Sickness, tried: Sequence[Remedy]) -> Remedy:
    lowest = LADDER.index(sickness.least_remedy or "reboot")
    lowest = max([lowest, *(LADDER.index(remedy) + 1 for remedy in tried if remedy in LADDER)])
    # A desktop or a daemon that holds the cards lets go only in a reboot.
    if LADDER[lowest] == "reset" and survey["facts"]["platform"]["resident_holders"]:
        return "reboot"
    return LADDER[lowest]


def _hindrance(survey: Surveyed, node: KubeObject, remedy: Remedy) -> str | None:
    if not survey["allow_disruption"]:
        return NO_CONSENT
    if not is_withdrawable(survey, node):
        return "the collection does not run its plugin, and so cannot free its cards"
    if NodeState(node).has_anothers_cordon:
        return "someone else has cordoned it, and may be working on it"
    if remedy == "reboot":
        return (why_not_reboot(survey) or "").rstrip(".") or None
    if remedy == "reset" and (index := gpu_with_unkept_instances(survey["facts"])) is not None:
        return f"a reset would lose the MIG instances of GPU {index}, which gpu_mig did not make"
    return None
