"""What site.yml installed in the lab, and the plain commands that install the same with no plan and no checks."""

import json
import re
from typing import Any, NamedTuple

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import (
    CONFIG_LABEL,
    PRESENT_LABEL,
    RELEASE_LABEL,
)

from lab import layout
from lab.cluster import helm, kubectl
from lab.fleet import Node
from lab.process import in_parallel, wait_until

NAMESPACE, RELEASE = "nvidia-device-plugin", "nvdp"
CHART = ("nvidia-device-plugin", "--repo", f"http://127.0.0.1:{layout.WEB_PORT}/charts")
OBJECTS = (f"namespace/{NAMESPACE}", "runtimeclass/nvidia", f"configmap/{RELEASE}-gpufleet-configs")
FILES = "/etc/apt /etc/modprobe.d /etc/containerd/config.toml"


class Host(NamedTuple):
    node: Node
    script: str
    files: str  # an archive, in base64
    labels: list[str]


class Recipe(NamedTuple):
    hosts: list[Host]
    objects: list[dict[str, Any]]
    values: str
    chart_version: str
    result: dict[str, object]


def chosen_packages(node: Node) -> set[str]:
    return set(node.run("apt-mark showmanual").split())


def record(packages_before: list[tuple[Node, set[str]]]) -> Recipe:
    objects = json.loads(kubectl("get", *OBJECTS, "-n", NAMESPACE, "-o", "json"))["items"]
    for item in objects:
        del item["metadata"]["resourceVersion"], item["metadata"]["uid"]
    return Recipe(
        [_host(node, before) for node, before in packages_before],
        objects,
        helm("get", "values", RELEASE, "-n", NAMESPACE, "-o", "json"),
        json.loads(helm("get", "metadata", RELEASE, "-n", NAMESPACE, "-o", "json"))["version"],
        _gpus_in_cluster(),
    )


def follow(recipe: Recipe) -> None:
    """On all nodes at once, until the cluster offers what it did after site.yml."""
    in_parallel(lambda host: host.node.run(host.script, stdin=host.files), recipe.hosts)
    kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": recipe.objects}))
    release = (RELEASE, *CHART, "--version", recipe.chart_version, "-n", NAMESPACE)
    helm("install", *release, "--values", "-", stdin=recipe.values)
    for host in recipe.hosts:
        kubectl("label", "node", host.node.name, *host.labels)
    wait_until(lambda: _gpus_in_cluster() == recipe.result, "the GPUs that site.yml gave")


def _host(node: Node, packages_before: set[str]) -> Host:
    packages = " ".join(sorted(chosen_packages(node) - packages_before))
    commands = [
        "base64 -d | tar -xzC /",
        "apt-get update",
        f"DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {packages}",
        "modprobe nvidia-uvm",
        "systemctl restart nvidia-persistenced containerd",
    ]
    for index, listing in enumerate(node.run("nvidia-smi -L").split("\nGPU ")):
        # Smallest first: a 3g instance in the first half of the card would leave one slice unusable.
        if profiles := ",".join(sorted(re.findall(r"MIG (\d+g\.\d+gb)", listing))):
            commands += [f"nvidia-smi -i {index} -mig 1", f"nvidia-smi mig -i {index} -cgi {profiles} -C"]
    labels = json.loads(kubectl("get", "node", node.name, "-o", "json"))["metadata"]["labels"]
    return Host(
        node,
        " && ".join(commands),
        node.run(f"tar -cz {FILES} | base64"),
        [f"{key}={labels[key]}" for key in (CONFIG_LABEL, PRESENT_LABEL, RELEASE_LABEL)],
    )


def _gpus_in_cluster() -> dict[str, object]:
    return {
        node["metadata"]["name"]: (
            {name: count for name, count in node["status"]["allocatable"].items() if "nvidia" in name and count != "0"},
            node["metadata"]["labels"].get("nvidia.com/gpu.sharing-strategy"),  # from GFD
        )
        for node in json.loads(kubectl("get", "nodes", "-o", "json"))["items"]
    }
