"""The marks that other programs leave on a Node while they work on it."""

from __future__ import annotations

from .._k8s.objects import KubeObject, annotations_of, labels_of

BY_ANNOTATION = {"quarantineHealthEvent": "NVSentinel", "weave.works/kured-reboot-in-progress": "kured"}
BY_TAINT = {
    "ToBeDeletedByClusterAutoscaler": "the cluster autoscaler",
    "karpenter.sh/disrupted": "Karpenter",
    "node.kubernetes.io/out-of-service": "whoever marked it as out of service",
}
MEDIK8S = "medik8s.io"  # its operators each have a taint under this domain
OPERATOR_UPGRADE = "nvidia.com/gpu-driver-upgrade-state"


def other_remediator(node: KubeObject) -> str | None:
    for key, name in BY_ANNOTATION.items():
        if annotations_of(node).get(key):
            return name
    for taint in node["spec"].get("taints") or ():
        if taint["key"] in BY_TAINT:
            return BY_TAINT[taint["key"]]
        if taint["key"].partition("/")[0].endswith(MEDIK8S):
            return "Medik8s"
    if labels_of(node).get(OPERATOR_UPGRADE, "") not in ("", "upgrade-required", "upgrade-done"):
        return "the GPU Operator's driver upgrade"
    return None
