"""Taking the GPU Operator's pods off one node, and putting them back.

Each of its DaemonSets selects a label. The Operator and its MIG manager both leave one alone that says false, so that
is what a pause writes. An annotation keeps the values from before.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping

from ..._k8s.objects import KubeObject, labels_of, owner
from ..node_marks import FORMAT, PAUSE_ANNOTATION, Marks, labels_as_found
from ..nvidia_workloads import OPERAND_LABELS

# These read the node's labels and their ConfigMaps as they start.
READERS = ("device-plugin", "gpu-feature-discovery", "mig-manager")
# The others wait for the validator's files, so it starts afresh after any change of the host.
ALL_OPERANDS = (*READERS, "operator-validator", "dcgm", "dcgm-exporter", "node-status-exporter", "nvsm", "client")
TOOLKIT = "container-toolkit"  # as it stops and starts, it restarts the container runtime


def paused_operands(node: KubeObject) -> dict[str, str | None]:
    """Each label that a pause has changed, with its earlier value."""
    return labels_as_found(node, PAUSE_ANNOTATION)


def label_without_pause(operand: str, node: KubeObject) -> str | None:
    return {**labels_of(node), **paused_operands(node)}.get(OPERAND_LABELS + operand)


def is_turned_off(operand: str, node: KubeObject) -> bool:
    """By an administrator."""
    return "false" in (label_without_pause(operand, node), label_without_pause("operands", node))


def pausing(node: KubeObject, operands: Collection[str]) -> Marks:
    labels, earlier = labels_of(node), paused_operands(node)
    running = [key for key in (OPERAND_LABELS + operand for operand in operands) if labels.get(key) != "false"]
    # Whoever paused it before, such as a MIG manager that is about to be stopped, will not finish.
    earlier |= {key: "true" if labels.get(key) else None for key in running if key not in earlier}
    return {"labels": dict.fromkeys(running, "false"), "annotations": _note(earlier)}


def resuming(node: KubeObject) -> Marks:
    return {"labels": paused_operands(node), "annotations": _note({})}


def starting(node: KubeObject, operands: Collection[str]) -> Marks:
    """Only these, and whether or not the Operator had come round to them. The others stay paused."""
    keys = [OPERAND_LABELS + operand for operand in operands]
    still_paused = {key: value for key, value in paused_operands(node).items() if key not in keys}
    return {"labels": dict.fromkeys(keys, "true"), "annotations": _note(still_paused)}


def is_operand(pod: KubeObject, operands: Collection[str]) -> bool:
    return any(OPERAND_LABELS + operand in pod["spec"].get("nodeSelector", ()) for operand in operands)


def is_operator_test(pod: KubeObject) -> bool:
    """The validator's pod for CUDA or for the plugin. It restarts for as long as its test fails."""
    return owner(pod).get("kind") == "ClusterPolicy"


def _note(earlier: Mapping[str, str | None]) -> dict[str, str | None]:
    return {PAUSE_ANNOTATION: json.dumps({"format": FORMAT, "labels": earlier}) if earlier else None}
