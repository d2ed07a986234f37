"""What clouds and autoscalers say of a Node's cards, before any of NVIDIA's programs has run there."""

from __future__ import annotations

import re

from .._k8s.objects import KubeObject, labels_of
from .._nvidia.gfd_labels import MAX_DEVICES
from .._nvidia.plugin_config import GPU

GKE_ACCELERATOR = "cloud.google.com/gke-accelerator"
# Each is there only on a node with an accelerator, and its value names the maker or the model.
ACCELERATOR_LABELS = (
    GKE_ACCELERATOR,
    "kubernetes.azure.com/accelerator",
    "karpenter.azure.com/sku-gpu-manufacturer",
    "karpenter.k8s.aws/instance-gpu-manufacturer",
    "eks.amazonaws.com/instance-gpu-manufacturer",
    "k8s.amazonaws.com/accelerator",
    "cluster-api/accelerator",
    "doks.digitalocean.com/gpu-brand",
    "aliyun.accelerator/nvidia_name",
    "gpu.nvidia.com/class",
)
MODEL_LABELS = (
    "karpenter.azure.com/sku-gpu-name",
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
)
COUNT_LABELS = (
    "karpenter.azure.com/sku-gpu-count",
    "karpenter.k8s.aws/instance-gpu-count",
    "eks.amazonaws.com/instance-gpu-count",
    "aliyun.accelerator/nvidia_count",
)
NOT_NVIDIA = re.compile(
    r"(?i)amd|radeon|\bmi\d|intel|habana|gaudi|neuron|inferentia|trainium|tpu|xilinx|qualcomm|^(false|none|aws)$"
)
OTHER_MAKERS = re.compile(r"(amd\.com|gpu\.intel\.com|habana\.ai|aws\.amazon\.com/neuron|microsoft\.com/directx).*")
# A managed node group of EKS has no label for its cards. g4ad, and Azure's MI300X, are AMD's.
NVIDIA_INSTANCE_TYPES = re.compile(
    r"(g3s?|g4dn|g5g?|gr?6[ef]?|g7e?|p[2-6][a-z]*(-[a-z0-9]+)?)\.(\d*xlarge|metal)"
    r"|(?i:standard_n[cd]\d(?!.*mi\d).*)"
    r"|(a[234]x?-(high|ultra|mega|edge)gpu|g2-standard)-.*"
)
CLOUD_PROVIDER_IDS = ("aws:", "azure:", "gce:")


def cloud_shows_card(node: KubeObject) -> bool:
    labels, taints = labels_of(node), node.get("spec", {}).get("taints") or ()
    named = [labels[key] for key in (*ACCELERATOR_LABELS, *MODEL_LABELS) if key in labels]
    resources = node.get("status", {}).get("capacity") or ()
    if any(map(NOT_NVIDIA.search, named)) or any(map(OTHER_MAKERS.fullmatch, resources)):
        return False
    return (
        bool(named)
        or counted_cards(node) is not None
        or labels.get("accelerator", "").lower().startswith("nvidia")
        or labels.get(GPU) in ("true", "present")
        or any(taint["key"] == GPU or (taint["key"], taint.get("value")) == ("sku", "gpu") for taint in taints)
        or _is_nvidia_instance(node)
    )


def counted_cards(node: KubeObject) -> int | None:
    """How many cards the machine's type has."""
    for key in COUNT_LABELS:
        text = labels_of(node).get(key, "")
        if re.fullmatch(r"[0-9]{1,4}", text) and 0 < int(text) <= MAX_DEVICES:
            return int(text)
    return None


def system_with_plugin(node: KubeObject) -> str | None:
    """The name of the node's system, if that runs a device plugin as a service of its own."""
    image = node.get("status", {}).get("nodeInfo", {}).get("osImage", "")
    if labels_of(node).get("eks.amazonaws.com/compute-type") == "auto":
        return "EKS Auto Mode"
    if image.startswith("Bottlerocket") and "nvidia" in image.lower():
        return "Bottlerocket"
    return None


def _is_nvidia_instance(node: KubeObject) -> bool:
    """Other clouds use the same names for machines with no card."""
    provider = node.get("spec", {}).get("providerID")
    if provider and not provider.startswith(CLOUD_PROVIDER_IDS):
        return False
    return bool(NVIDIA_INSTANCE_TYPES.fullmatch(labels_of(node).get("node.kubernetes.io/instance-type", "")))
