"""Which nodes a reboot under gpu_roll_until has still to reach, so that the next window goes on from there.

Nothing on a host tells a plain reboot that is done from one that is not, so each Node gets a note.
"""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Iterable
from typing import TypedDict

from ....module_utils._base.values import Document
from ..._cluster.fleet import Fleet
from ..._cluster.node_marks import FORMAT, MAX_REASON, read_note
from ..._cluster.node_state import NodeState
from ..._k8s.client import NODES, Kube
from ..._k8s.objects import KubeObject, name_of

ANNOTATION = "gpufleet.cluster/reboot"


class RebootNote(TypedDict):
    begun: float
    reason: str  # another one is another reboot
    boot_id: str | None  # the boot that is to end; None once it has


def note_on(node: KubeObject) -> RebootNote | None:
    def parse(note: Document) -> RebootNote:
        return RebootNote(begun=float(note["begun"]), reason=str(note["reason"]), boot_id=note["boot_id"])

    return read_note(node, ANNOTATION, parse)


def rebooted_hosts(fleet: Fleet, reason: str) -> dict[str, float]:
    """With the time at which their reboot began. There are none unless it is unfinished on some host of the run."""
    done, excused = {}, fleet.nodes_of(fleet.declared_out)
    is_unfinished = any(_is_pending(node, reason) for node in fleet.nodes if name_of(node) in excused)
    for survey in fleet.members:
        note = note_on(node := fleet.node(survey))
        if note and note["reason"] == reason[:MAX_REASON]:
            is_owed = note["boot_id"] == survey["facts"]["system"]["boot_id"]
            is_unfinished |= is_owed or (_is_pending(node, reason) and NodeState(node).is_left_out)
            if not is_owed:
                done[survey["host"]] = note["begun"]
    return done if is_unfinished else {}


def _is_pending(node: KubeObject, reason: str) -> bool:
    note = note_on(node)
    return note is not None and note["boot_id"] is not None and note["reason"] == reason[:MAX_REASON]


def note_owed(kube: Kube, fleet: Fleet, hosts: Collection[str], reason: str, begun: float | None) -> None:
    for survey in (survey for survey in fleet.members if survey["host"] in hosts):
        boot_id = survey["facts"]["system"]["boot_id"]
        _write(
            kube,
            fleet.node(survey),
            RebootNote(begun=begun or time.time(), reason=reason[:MAX_REASON], boot_id=boot_id),
        )


def note_done(kube: Kube, node: KubeObject) -> None:
    if note := note_on(node):
        _write(kube, node, {**note, "boot_id": None})


def forget_if_finished(kube: Kube, nodes: Iterable[KubeObject], excused: Collection[str]) -> None:
    noted = [(node, note) for node in nodes if (note := note_on(node))]
    if not any(_is_owed(node, note) for node, note in noted if name_of(node) not in excused):
        for node, _note in noted:
            _write(kube, node, None)


def _is_owed(node: KubeObject, note: RebootNote) -> bool:
    booted = node.get("status", {}).get("nodeInfo", {}).get("bootID")
    return note["boot_id"] is not None and (note["boot_id"] == booted or NodeState(node).is_left_out)


def _write(kube: Kube, node: KubeObject, note: RebootNote | None) -> None:
    text = json.dumps({"format": FORMAT, **note}) if note else None
    kube.patch(f"{NODES}/{name_of(node)}", {"metadata": {"annotations": {ANNOTATION: text}}})
