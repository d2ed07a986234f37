"""The Helm release of NVIDIA's dcgm-exporter."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document, merged
from ...module_utils._runtime.runtimes import HANDLER, KUBELET_ROOT
from .._intent.setting_types import ClusterSettings
from .._k8s.scheduling import REQUIRED
from .._nvidia.stacks import Stack
from .node_marks import PAUSED, RELEASE_LABEL
from .releases import FORMAT, MARKER, TOLERATIONS, image_values

RELEASE = "dcgm-exporter"


def exporter_values(
    settings: ClusterSettings, chart_id: str, kubelet_roots: Collection[str], has_monitors: bool
) -> Document:
    if len(kubelet_roots) > 1:
        raise GpuError(
            f"dcgm-exporter reads one kubelet folder, and the nodes have {' and '.join(sorted(kubelet_roots))}."
        )
    if "affinity" in settings["dcgm_exporter_values"]:
        raise GpuError("dcgm_exporter_values sets affinity, which the collection must decide. Use nodeSelector.")
    suggested: dict[str, object] = {
        "kubeletPath": f"{min(kubelet_roots, default=KUBELET_ROOT)}/pod-resources",
        "serviceMonitor": {"enabled": has_monitors},  # the chart fails on a cluster without that CRD
        "tolerations": TOLERATIONS,
        "rollingUpdate": {"maxUnavailable": "25%"},
        "readinessProbe": {"initialDelaySeconds": 5},  # a roll waits for it on every node
        # It needs nearly all of the chart's 512Mi at rest. The requests stay, since higher ones could preempt jobs.
        "resources": {"limits": {"cpu": "1", "memory": "2Gi"}},
    }
    if image := image_values(settings, "dcgm_exporter_image"):
        suggested["image"] = image
    # With MIG on, DCGM starts only if it has MIG's monitor device. The chart forbids escalation, which this implies.
    if "securityContext" not in settings["dcgm_exporter_values"]:
        suggested["securityContext"] = {"privileged": True, "allowPrivilegeEscalation": True}
    # It keeps the cards open, so it leaves a node whenever the plugin does. The GPU Operator has its own.
    with_plugin = [
        {"key": RELEASE_LABEL, "operator": "Exists"},
        {"key": RELEASE_LABEL, "operator": "NotIn", "values": [PAUSED, Stack.OPERATOR.release]},
    ]
    selection = {"nodeSelectorTerms": [{"matchExpressions": with_plugin}]}
    required = {
        MARKER: {"format": FORMAT, "chart": chart_id},
        "runtimeClassName": HANDLER,
        "affinity": {"nodeAffinity": {REQUIRED: selection}},
    }
    return merged(merged(suggested, settings["dcgm_exporter_values"]), required)
