"""The labels, annotations and taints that the collection keeps on a Node."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypedDict, TypeVar

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import usable_cards
from ...module_utils._base.values import Document
from .._hostplan.handover import Access
from .._hostplan.sharing import config_name, is_mps
from .._hostplan.survey import Surveyed, wanted_stack
from .._intent.documents import fingerprint
from .._k8s.objects import KubeObject, annotations_of, labels_of, name_of
from .._nvidia.plugin_config import ConfigDocument
from .._nvidia.stacks import Stack
from .._text.printable import printable

CONFIG_LABEL = "nvidia.com/device-plugin.config"
PRESENT_LABEL = "nvidia.com/gpu.present"  # the chart's affinity needs it, or a label of NFD's
RELEASE_LABEL = "gpufleet.cluster/release"  # the Helm release whose pods run here
PAUSED = "paused"
STACK_LABEL = "gpufleet.cluster/stack"  # operator or dra; a node of the device plugin has none
RDMA_LABEL = "gpufleet.cluster/rdma"  # the config of the RDMA plugin that runs here
OPERATOR_SUFFIX = "-gpufleet"  # of the collection's keys in the GPU Operator's ConfigMap
MIG_LAYOUT_LABEL = "nvidia.com/mig.config"  # the Operator's MIG manager follows it
HARDWARE_ANNOTATION = "gpufleet.cluster/hardware"  # what the plugin found when it started
ROLL_ANNOTATION = "gpufleet.cluster/roll"  # there while the node is out of service
CHANGE_ANNOTATION = "gpufleet.cluster/plugin-change"  # there while its plugin is restarted for a change
FIGURES_ANNOTATION = "gpufleet.cluster/job-figures"  # from before its change, while it is in a roll
ACCESS_ANNOTATION = "gpufleet.cluster/access"  # which pods get its cards
CARDS_ANNOTATION = "gpufleet.cluster/cards"  # how many it has had
PAUSE_ANNOTATION = "gpufleet.cluster/paused-operands"
FOUND_ANNOTATION = "gpufleet.cluster/found"  # labels that were there before, for uninstall.yml
GATE_TAINT = "gpufleet.cluster/unvalidated"
CLOSED_TAINT = "gpufleet.cluster/unchanged"  # keeps an evicted job off a node that is still to be changed
FENCE_TAINT = "gpufleet.cluster/sick"
Note = TypeVar("Note")
FORMAT = 1
MAX_REASON = 1000
HOLD_REASON = "burn_in.yml is testing its idle cards"  # by which a note with no `is_hold` is known for one


class Marks(TypedDict):
    """None takes a label away."""

    labels: dict[str, str | None]
    annotations: dict[str, str | None]


def stack_of(node: KubeObject) -> Stack:
    """Of a Node that the collection has provisioned, or whose GPU Operator it has paused."""
    label = labels_of(node).get(STACK_LABEL)
    paused = Stack.OPERATOR if PAUSE_ANNOTATION in annotations_of(node) else Stack.PLUGIN
    return next((stack for stack in Stack if label and stack.label == label), paused)


def involves_operator(survey: Surveyed, node: KubeObject) -> bool:
    return wanted_stack(survey).is_operated or stack_of(node).is_operated


def release_for(main_release: str, config: str | None, stack: Stack = Stack.PLUGIN) -> str:
    """The chart's MPS daemon reliably reads only the default config, so each MPS config has its own release."""
    return stack.release or (f"{main_release}-{config}" if is_mps(config) else main_release)


def release_when_running(node: KubeObject, main_release: str) -> str:
    return release_for(main_release, labels_of(node).get(CONFIG_LABEL), stack_of(node))


def config_key(config: ConfigDocument, stack: Stack) -> str:
    return config_name(config) + (OPERATOR_SUFFIX if stack.is_operated else "")


def config_label(survey: Surveyed) -> str | None:
    return None if wanted_stack(survey).uses_claims else config_key(planned_config(survey), wanted_stack(survey))


def is_withdrawable(survey: Surveyed, node: KubeObject) -> bool:
    """Whether a roll can stop what offers the node's cards."""
    return RELEASE_LABEL in labels_of(node) or wanted_stack(survey).is_operated


def changes_stack(survey: Surveyed, node: KubeObject) -> bool:
    return "plugin" in survey["parts"] and RELEASE_LABEL in labels_of(node) and stack_of(node) != survey["stack"]


def planned_config(survey: Surveyed) -> ConfigDocument:
    if survey["config"] is None:
        raise GpuError(f"{survey['host']}: its plugin config cannot be known until its cards can be read.")
    return survey["config"]


def wanted_marks(survey: Surveyed, main_release: str) -> Marks:
    stack, config, facts = wanted_stack(survey), config_label(survey), survey["facts"]
    devices = [
        (gpu["uuid"], gpu["mig_enabled"], sorted(str(device["profile"]) for device in gpu["mig_devices"]))
        for gpu in facts["gpus"]
    ]
    labels = {
        CONFIG_LABEL: config,
        RELEASE_LABEL: release_for(main_release, config, stack),
        STACK_LABEL: stack.label,
    }
    if not stack.is_operated:  # the Operator sets this one itself
        labels[PRESENT_LABEL] = "true"
    # Also while the manager is off: one that is turned on later would give a Node with no label all-disabled.
    if survey["mig_config"]:
        labels[MIG_LAYOUT_LABEL] = survey["mig_config"]["name"]
    hardware = f"{FORMAT}:{fingerprint([facts['driver_version'], sorted(devices)])}"
    return {"labels": labels, "annotations": {HARDWARE_ANNOTATION: hardware}}


def needs_marks(survey: Surveyed, node: KubeObject, main_release: str) -> bool:
    marks, labels = wanted_marks(survey, main_release), labels_of(node)
    has_labels = all(labels.get(key) == value for key, value in marks["labels"].items())
    return not (has_labels and marks["annotations"].items() <= annotations_of(node).items())


def runs_plugin(node: KubeObject) -> bool:
    return labels_of(node).get(RELEASE_LABEL, PAUSED) != PAUSED


def is_gated(node: KubeObject) -> bool:
    return has_taint(node, GATE_TAINT)


def has_taint(node: KubeObject, key: str) -> bool:
    return any(taint["key"] == key for taint in node.get("spec", {}).get("taints") or ())


def noted_access(node: KubeObject) -> Access | None:
    """A note that cannot be read says nothing, and site.yml writes it again."""
    with suppress(ValueError, KeyError, TypeError):
        note = json.loads(annotations_of(node)[ACCESS_ANNOTATION])
        if note["format"] == FORMAT:
            return {"needs_class": bool(note["needs_class"]), "is_open": bool(note["is_open"])}
    return None


def access_annotation(access: Access) -> dict[str, str]:
    return {ACCESS_ANNOTATION: json.dumps({"format": FORMAT, **access})}


class Cards(TypedDict):
    count: int
    models: int


def noted_cards(node: KubeObject) -> Cards | None:
    return read_note(node, CARDS_ANNOTATION, lambda note: Cards(count=int(note["count"]), models=int(note["models"])))


def cards_annotation(survey: Surveyed, node: KubeObject) -> dict[str, str]:
    """Empty if the Node's note is right. It comes down only to a gpu_count, by which the owner accepts a loss."""
    on_bus, noted = usable_cards(survey["facts"]), noted_cards(node)
    cards = Cards(count=len(on_bus), models=len({card["pci_device"] for card in on_bus}))
    is_accepted = noted is None or len(on_bus) >= noted["count"] or survey["count"] == len(on_bus)
    if not on_bus or cards == noted or not is_accepted:
        return {}
    return {CARDS_ANNOTATION: json.dumps({"format": FORMAT, **cards})}


class RollNote(TypedDict):
    cordoned: bool  # the roll cordoned the node, and so may uncordon it
    changed: bool  # its change may have begun, so it must pass validation before it comes back
    reason: str
    is_hold: bool  # burn_in.yml only holds the idle node, so nothing on it needs validating
    maintenance: str | None  # why it was taken out, to stay so until maintain.yml brings it in
    place: str | None  # the nodes of one job have the same, and count as one in gpu_roll_batch


def roll_of(node: KubeObject) -> RollNote | None:
    def parse(note: Document) -> RollNote:
        return RollNote(
            cordoned=bool(note["cordoned"]),
            changed=bool(note.get("changed", True)),
            reason=one_line(note["reason"]),
            is_hold=bool(note.get("is_hold", note["reason"] == HOLD_REASON)),
            maintenance=one_line(note["maintenance"]) if note.get("maintenance") else None,
            place=str(note["place"]) if note.get("place") else None,
        )

    return read_note(node, ROLL_ANNOTATION, parse)


def one_line(text: object) -> str:
    return " ".join(printable(str(text)).split())


def roll_annotation(note: RollNote) -> dict[str, str]:
    return {ROLL_ANNOTATION: json.dumps({"format": FORMAT, **note, "reason": note["reason"][:MAX_REASON]})}


def note_of_found(item: KubeObject, labels: Iterable[str]) -> dict[str, str]:
    """The annotation from which uninstall.yml puts these labels back. Null stands for one that is not there."""
    found = {key: labels_of(item).get(key) for key in labels}
    return {FOUND_ANNOTATION: json.dumps({"format": FORMAT, "labels": found})}


def labels_as_found(item: KubeObject, annotation: str = FOUND_ANNOTATION) -> dict[str, str | None]:
    def parse(note: Document) -> dict[str, str | None] | None:
        return dict(note["labels"]) if all(isinstance(value, str | None) for value in note["labels"].values()) else None

    return read_note(item, annotation, parse) or {}


def read_note(item: KubeObject, annotation: str, parse: Callable[[Document], Note | None]) -> Note | None:
    """None without that annotation. `parse` gives None for one that it cannot read."""
    if (text := annotations_of(item).get(annotation)) is None:
        return None
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        if (note := json.loads(text))["format"] == FORMAT and (parsed := parse(note)) is not None:
            return parsed
    raise GpuError(
        f"{name_of(item)}: this release cannot read the annotation {annotation}. "
        "Upgrade the collection, or remove the annotation."
    )
