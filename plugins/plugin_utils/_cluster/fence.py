"""The fence: a taint that keeps new pods off a node with a sick card, and the annotation that says why."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from typing import TypedDict, get_args

from ...module_utils._base.values import Document
from .._k8s.objects import KubeObject, annotations_of
from .node_control import NodeControl
from .node_marks import FENCE_TAINT, FORMAT, MAX_REASON, one_line, read_note
from .turn import Remedy

FENCE_ANNOTATION = "gpufleet.cluster/fence"
CURES_ANNOTATION = "gpufleet.cluster/cures"
MAX_CURES = 10


class Fence(TypedDict):
    fault: str  # tells this fault from another, so that one which comes back is known
    reason: str
    evidence: list[str]  # for a vendor, one line for each card
    tried: list[Remedy]
    given_up: str | None  # why only a person may bring the node back


def is_fenced(node: KubeObject) -> bool:
    return FENCE_ANNOTATION in annotations_of(node)


def fence_of(node: KubeObject) -> Fence | None:
    def parse(note: Document) -> Fence | None:
        fence = Fence(
            fault=str(note["fault"]),
            reason=one_line(note["reason"]),
            evidence=[one_line(line) for line in note["evidence"]],
            tried=list(note["tried"]),
            given_up=one_line(note["given_up"]) if note["given_up"] else None,
        )
        return fence if set(fence["tried"]) <= set(get_args(Remedy)) else None

    return read_note(node, FENCE_ANNOTATION, parse)


def has_fence_taint(node: KubeObject) -> bool:
    return any(taint["key"] == FENCE_TAINT for taint in node["spec"].get("taints") or ())


def cures_of(node: KubeObject) -> dict[str, datetime]:
    """When each fault was last cured by a remedy."""

    def parse(note: Document) -> dict[str, datetime]:
        return {fault: datetime.fromisoformat(time).astimezone(UTC) for fault, time in note["faults"].items()}

    return read_note(node, CURES_ANNOTATION, parse) or {}


def put_up(control: NodeControl, name: str, fence: Fence) -> None:
    """The taint and its reason go on in one write, so that no kill leaves one without the other."""
    note = json.dumps({"format": FORMAT, **fence, "reason": fence["reason"][:MAX_REASON]})

    def fenced(node: KubeObject) -> KubeObject:
        taints = [*_other_taints(node), {"key": FENCE_TAINT, "effect": "NoSchedule"}]
        return {"spec": {"taints": taints}, "metadata": {"annotations": {FENCE_ANNOTATION: note}}}

    control.update(name, fenced)


def lift(control: NodeControl, name: str, forgets_cures: bool = False) -> None:
    """A fault that a remedy has cured is remembered, unless a person has worked on the node since."""

    def lifted(node: KubeObject) -> KubeObject | None:
        if not is_fenced(node) and not (forgets_cures and CURES_ANNOTATION in annotations_of(node)):
            return None
        annotations: dict[str, str | None] = {FENCE_ANNOTATION: None}
        if forgets_cures:
            annotations[CURES_ANNOTATION] = None
        elif (fence := fence_of(node)) and set(fence["tried"]) - {"burn-in"}:
            cures = {**cures_of(node), fence["fault"]: control.kube.now}
            latest = sorted(cures, key=cures.__getitem__)[-MAX_CURES:]
            faults = {fault: cures[fault].isoformat(timespec="seconds") for fault in latest}
            annotations[CURES_ANNOTATION] = json.dumps({"format": FORMAT, "faults": faults})
        return {"spec": {"taints": _other_taints(node)}, "metadata": {"annotations": annotations}}

    control.update(name, lifted)


def _other_taints(node: KubeObject) -> list[KubeObject]:
    return [taint for taint in node["spec"].get("taints") or () if taint["key"] != FENCE_TAINT]
