"""Which findings mean a sick card, the least that may cure each, and what a vendor will ask for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._base.record import Gpu, NodeRecord, usable_cards
from .._cluster.turn import Remedy
from .._nvidia.xids import NEEDS_RESTART, xids_of
from .._validate.checks.health import UNREAD, health_findings
from .._validate.finding import Finding, has_error

# None where only a new card helps. A fault of the setup, such as a driver that is not loaded, is site.yml's to fix.
LEAST_REMEDY: dict[str, Remedy | None] = {
    "health.unhealthy": "restart",
    "health.ecc": "reset",
    "health.reset-pending": "reset",
    "health.xid": "reset",
    "health.cuda-hung": "reboot",
    "health.cuda-failed": "reboot",
    "health.cuda-not-ready": "reboot",
    "bus.card-lost": "reboot",
    "bus.count": "reboot",
    "bus.no-gpu": "reboot",
    "driver.hung": "reboot",
    "driver.broken": "reboot",
    "driver.missing-gpus": "reboot",
    "fabric.switch-failed": "reboot",
    "fabric.unhealthy": "reboot",
    "nvlink.down": "reboot",
    "nvlink.slow": "reboot",
    "health.memory-failed": None,
}


class Sickness(NamedTuple):
    fault: str  # the same when the same cards have the same trouble again
    reason: str
    least_remedy: Remedy | None
    cards: list[str]  # their bus ids; empty where the finding does not tell which
    evidence: list[str]


def sickness_of(
    findings: Sequence[Finding], facts: NodeRecord, earlier: Mapping[str, str] | None = None
) -> Sickness | None:
    """Validation stops at a node's first error, so the other cards are looked at here.

    `earlier` has the faults that the Node remembers, each with its time. A reboot takes them out of the log.
    """
    first = next((finding for finding in findings if finding.severity == "error"), None)
    if first is None or first.id not in LEAST_REMEDY:
        return None
    if first.id == "bus.count" and first.found > first.expected:  # a card too many is the inventory's fault
        return None
    errors = [first, *(finding for finding in health_findings(facts) if finding.severity == "error")]
    gravest = next((error for error in errors if LEAST_REMEDY[error.id] is None), first)
    cards, remedy = _suspects(facts), LEAST_REMEDY[gravest.id]
    codes = sorted({xid["code"] for xid in xids_of(facts) if xid["bus_id"] in cards})
    if remedy and (NEEDS_RESTART in codes or any(map(_asks_for_reboot, facts["gpus"]))):
        remedy = "reboot"
    fault = " ".join([gravest.id, *cards, *(f"xid-{code}" for code in codes)])
    return Sickness(fault, gravest.message, remedy, cards, list(_evidence(facts, cards, earlier or {})))


def _suspects(facts: NodeRecord) -> list[str]:
    """The cards that are gone or have an error. Failing those, the ones that logged an Xid."""
    in_driver = {gpu["bus_id"] for gpu in facts["gpus"]}
    gone = {card["bus_id"] for card in usable_cards(facts)} - in_driver if in_driver else set()
    gone |= {card["bus_id"] for card in usable_cards(facts) if not card["answers"]}
    faulty = {gpu["bus_id"] for gpu in facts["gpus"] if has_error(health_findings({**facts, "gpus": [gpu]}))}
    return sorted(gone | faulty or {xid["bus_id"] for xid in xids_of(facts)})


def _asks_for_reboot(gpu: Gpu) -> bool:
    return "Reboot" in ((gpu.get("health") or UNREAD)["recovery_action"] or "")


def _evidence(facts: NodeRecord, cards: Sequence[str], earlier: Mapping[str, str]) -> Iterator[str]:
    if not cards:
        yield "no one card stands out, so these are all that the bus has"
    gpu_at = {gpu["bus_id"]: gpu for gpu in facts["gpus"]}
    for bus_id in cards or [card["bus_id"] for card in usable_cards(facts)]:
        parts = [f"bus id {bus_id}"]
        if gpu := gpu_at.get(bus_id):
            ecc = (gpu.get("health") or UNREAD)["uncorrectable_ecc"]
            parts = [
                f"GPU {gpu['index']} ({gpu['name']})",
                f"serial {gpu.get('serial') or 'none'}",
                gpu["uuid"],
                *parts,
            ]
            parts.append(f"uncorrectable ECC errors {ecc['volatile']} since its reset and {ecc['aggregate']} in all")
        else:
            parts.append("no serial or UUID, as the driver cannot read the card")
        yield ", ".join([*parts, *_history(facts, bus_id, earlier)])


def _history(facts: NodeRecord, bus_id: str, earlier: Mapping[str, str]) -> list[str]:
    if (log := facts["kernel_log"]) is None:
        parts = ["the kernel's log cannot be read"]
    else:
        older = xids_of({"kernel_log": {**log, "xids": log.get("earlier_xids", [])}}, bus_id)
        parts = [f"Xid {xid['code']} x{xid['count']}" for xid in xids_of(facts, bus_id)]
        parts += [f"Xid {xid['code']} x{xid['count']} before its last reset or boot" for xid in older]
    for fault, when in earlier.items():
        finding, *words = fault.split()
        if bus_id in words:
            codes = "".join(f" with Xid {word.removeprefix('xid-')}" for word in words if word.startswith("xid-"))
            parts.append(f"{finding}{codes} {when}")
    return parts if any("Xid" in part or "log" in part for part in parts) else ["no Xid", *parts]
