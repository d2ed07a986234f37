"""What the driver's Xid codes mean. Which of them need a reset follows NVIDIA's Xid catalogue."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._base.record import NodeRecord, Xid

OFF_THE_BUS = 79
NEEDS_RESTART = 151  # of the machine: a reset of the card does not clear it
# The card stays unsound until it is reset.
FATAL = {
    46: "the GPU timed out and stopped working",
    48: "a memory error that ECC could not correct",
    62: "a microcontroller on the card halted",
    64: "bad memory could not be taken out of use",
    74: "an NVLink failed",
    OFF_THE_BUS: "the card fell off the bus",
    95: "a memory error that reached every job on the card",
    109: "the GPU timed out while it switched between jobs",  # the device plugin ignores it
    110: "the card's security hardware faulted",
    119: "the card's firmware, GSP, stopped answering",
    120: "the card's firmware, GSP, crashed",
    136: "an NVLink did not come up",
    140: "a memory error that the driver could not recover from",
    143: "the card failed to start",
    NEEDS_RESTART: "the keys of confidential computing could not be renewed",
    155: "an NVLink went down",
    156: "a part of the chip was taken out of use",
    158: "the GPU timed out beyond recovery",
}
# The card carries on.
NOTABLE = {
    8: "the GPU stopped on a job's work",
    32: "a corrupt command stream reached the card",
    54: "the card's power cable is not connected",
    61: "a microcontroller on the card hit a breakpoint",
    63: "bad memory was marked to be taken out of use",
    69: "the graphics engine refused a command",
    92: "ECC corrects errors unusually often",
    94: "a memory error that ended only the job which met it",
    121: "the link between CPU and GPU corrected errors",
    137: "a job reached for another GPU's memory in a way that NVLink forbids",
    **dict.fromkeys(range(144, 151), "an NVLink reported an error"),
    154: "the driver changed the recovery that it asks for",
    157: "a part of the chip could not be taken out of use",
    159: "the link between CPU and GPU refused a request",
}
# Jobs cause these, and NVIDIA's device plugin ignores them too.
OF_APPLICATIONS = (13, 31, 43, 45, 68)
HARMLESS_SXID = 22013  # by Fabric Manager's guide


def xids_of(record: NodeRecord, bus_id: str | None = None) -> list[Xid]:
    """The hardware Xids of one card, or of all, with the fatal ones first."""
    log = record.get("kernel_log")
    logged = log.get("xids", []) if log else []
    xids = [xid for xid in logged if xid["code"] not in OF_APPLICATIONS and bus_id in (None, xid["bus_id"])]
    return sorted(xids, key=lambda xid: not is_fatal(xid))


def is_fatal(xid: Xid) -> bool:
    """An NVLink's error can be either, and its line says which."""
    return xid["code"] in FATAL or xid.get("is_fatal", False)


def switch_errors_of(record: NodeRecord, fatal: bool) -> list[Xid]:
    log = record.get("kernel_log")
    logged = log.get("switch_errors", []) if log else []
    return [sxid for sxid in logged if sxid.get("is_fatal", False) == fatal and sxid["code"] != HARMLESS_SXID]


def describe_xids(xids: Iterable[Xid]) -> str:
    return ", ".join(dict.fromkeys(f"Xid {xid['code']} ({_meaning(xid)}){_on_links(xid)}" for xid in xids))


def describe_switch_errors(sxids: Iterable[Xid]) -> str:
    described = []
    for sxid in sxids:
        kind = "the fatal SXid" if sxid.get("is_fatal") else "SXid"
        described.append(f"the NVLink switch {sxid['bus_id']} logged {kind} {sxid['code']}{_on_links(sxid)}")
    return "; ".join(described)


def _meaning(xid: Xid) -> str:
    if xid.get("is_fatal"):
        return "an NVLink had a fatal error"
    return {**FATAL, **NOTABLE}.get(xid["code"], "see the Xid catalogue of NVIDIA")


def _on_links(xid: Xid) -> str:
    links = xid.get("links", [])
    return f" on link{'s' if len(links) > 1 else ''} {' and '.join(map(str, links))}" if links else ""
