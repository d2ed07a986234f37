"""The DaemonSets of k8s-rdma-shared-dev-plugin, which has no chart. Nodes with like cards share one."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from ..._intent.documents import fingerprint
from ..._k8s.objects import KubeObject
from ..installation import FORMAT_ANNOTATION, MADE_HERE
from ..node_marks import RDMA_LABEL

Selectors = Mapping[str, Sequence[str]]

# Both are those of the Network Operator's example, so that manifests carry over.
RESOURCE, COUNT = "rdma/rdma_shared_device_a", 63
NAMESPACE = "kube-system"  # as upstream has it, and there under every gpu_stack
DAEMONSETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"
CONFIG_ANNOTATION = "gpufleet.cluster/rdma-config"
SOCKETS = "/var/lib/kubelet/device-plugins"


def config_name(selectors: Selectors) -> str:
    return fingerprint(selectors)


def daemonset_name(config: str) -> str:
    return f"gpufleet-rdma-{config}"


def daemonset(selectors: Selectors, image: str) -> KubeObject:
    """Without kubelet's plugins_registry, whose place varies, the plugin registers through a socket that does not."""
    name, own = daemonset_name(config_name(selectors)), {RDMA_LABEL: config_name(selectors)}
    prefix, __, resource = RESOURCE.partition("/")
    entry = {"resourcePrefix": prefix, "resourceName": resource, "rdmaHcaMax": COUNT, "selectors": selectors}
    config = {"periodicUpdateInterval": 10, "configList": [entry]}  # a roll waits for a card that shows late
    from_annotation = {"apiVersion": "v1", "fieldPath": f"metadata.annotations['{CONFIG_ANNOTATION}']"}
    container = {
        "name": "rdma-shared-dp",
        "image": image,
        "command": ["/bin/k8s-rdma-shared-dp"],
        "securityContext": {"privileged": True},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": "sockets", "mountPath": SOCKETS},
            {"name": "config", "mountPath": "/k8s-rdma-shared-dev-plugin"},
            {"name": "devices", "mountPath": "/dev"},
        ],
    }
    pod = {
        "nodeSelector": own,
        "hostNetwork": True,
        "priorityClassName": "system-node-critical",
        "automountServiceAccountToken": False,
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            {"name": "sockets", "hostPath": {"path": SOCKETS}},
            {"name": "config", "downwardAPI": {"items": [{"path": "config.json", "fieldRef": from_annotation}]}},
            {"name": "devices", "hostPath": {"path": "/dev"}},
        ],
    }
    return {
        "metadata": {"name": name, "labels": {**MADE_HERE, **own}, "annotations": FORMAT_ANNOTATION},
        "spec": {
            "selector": {"matchLabels": own},
            # A new image goes to one node at a time, and stops at the first on which it does not stay up.
            "minReadySeconds": 10,
            "template": {
                "metadata": {"labels": own, "annotations": {CONFIG_ANNOTATION: json.dumps(config, sort_keys=True)}},
                "spec": pod,
            },
        },
    }
