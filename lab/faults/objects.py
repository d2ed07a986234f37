"""Changes to the cluster's objects that faults are made of."""

import json
from typing import Any

from lab import layout, poses
from lab.cluster import kubectl
from lab.fleet import Node

NAMESPACE = "nvidia-device-plugin"
PLUGIN, GFD = "nvidia-device-plugin-ctr", "gpu-feature-discovery-ctr"
INSTALL_LABELS = {
    "static": ["lab/static-plugin"],
    "operator": [
        f"nvidia.com/gpu.deploy.{part}"
        for part in ("driver", "container-toolkit", "device-plugin", "gpu-feature-discovery")
    ],
}
KEPT = "lab/kept"


def set_aside(node: Node, field: str, changes: dict[str, str | None]) -> None:
    """Change labels or annotations, and note on the Node what they were."""
    metadata = _metadata(node)
    kept = json.loads(metadata["annotations"].get(KEPT, "{}"))
    kept[field] = {key: metadata[field].get(key) for key in changes} | kept.get(field, {})
    _patch(node, {field: changes}, json.dumps(kept))


def put_back(node: Node) -> None:
    _patch(node, json.loads(_metadata(node)["annotations"].get(KEPT, "{}")), None)


def pods_with(node: Node, container: str) -> list[str]:
    pods = kubectl("-n", NAMESPACE, "get", "pods", "--field-selector", f"spec.nodeName={node.name}", "-o", "json")
    return [
        f"pod/{pod['metadata']['name']}"
        for pod in json.loads(pods)["items"]
        if any(listed["name"] == container for listed in pod["spec"]["containers"])
    ]


def replace_pods(node: Node, *containers: str) -> None:
    """A new pod spares the wait for kubelet's back-off."""
    if pods := [pod for container in containers for pod in pods_with(node, container)]:
        kubectl("-n", NAMESPACE, "delete", "--ignore-not-found", *pods)


def install(node: Node, name: str) -> None:
    """Run a stand-in for another way of installing the plugin on this node. Its image's tag tells a version."""
    image = f"{layout.REGISTRY}/standin"
    node.run(f"ctr -a {poses.RUNTIMES[node.runtime].socket} -n k8s.io images tag --force {image}:1 {image}:v0.20.0")
    kubectl("apply", "-f", _manifest(name))
    kubectl("label", "--overwrite", "node", node.name, *(f"{label}=true" for label in INSTALL_LABELS[name]))


def uninstall(node: Node, name: str) -> None:
    kubectl("label", "node", node.name, *(f"{label}-" for label in INSTALL_LABELS[name]))
    kubectl("delete", "--ignore-not-found", "--cascade=foreground", "-f", _manifest(name))


def _manifest(name: str) -> str:
    return str(layout.SOURCE / f"standins/installs/{name}.yml")


def _metadata(node: Node) -> Any:
    return json.loads(kubectl("get", "node", node.name, "-o", "json"))["metadata"]


def _patch(node: Node, metadata: dict[str, Any], kept: str | None) -> None:
    metadata = {**metadata, "annotations": {**metadata.get("annotations", {}), KEPT: kept}}
    kubectl("patch", "node", node.name, "--type=merge", "-p", json.dumps({"metadata": metadata}))
