"""NVIDIA's programs in a cluster, however they were installed: by the chart, a static manifest or the GPU Operator."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._k8s.objects import KubeObject, labels_of
from .._nvidia.plugin_config import Version
from .node_marks import RELEASE_LABEL

PLUGIN, GFD, MPS, EXPORTER = "device plugin", "GFD", "MPS daemon", "dcgm-exporter"
DRIVER, TOOLKIT, NFD_WORKER, NFD_MASTER = "driver", "toolkit", "NFD worker", "NFD master"
# By a container's name or command. Labels will not do: in 0.20.0 all the chart's DaemonSets have one selector.
PROGRAMS = {
    "nvidia-device-plugin": PLUGIN,
    "gpu-feature-discovery": GFD,
    "mps-control-daemon": MPS,
    "nvidia-driver": DRIVER,
    "nvidia-container-toolkit": TOOLKIT,
    "nfd-worker": NFD_WORKER,
    "nfd-master": NFD_MASTER,
}


class Workload(NamedTuple):
    """A DaemonSet or a Deployment."""

    program: str
    item: KubeObject
    container: KubeObject

    @property
    def spec(self) -> Mapping[str, Any]:
        return dict(self.item["spec"]["template"]["spec"])

    @property
    def namespace(self) -> str:
        return str(self.item["metadata"]["namespace"])

    @property
    def is_own(self) -> bool:
        return RELEASE_LABEL in self.spec.get("nodeSelector", {})

    @property
    def version(self) -> Version | None:
        """A mirror's tag or a digest may not tell it."""
        tag = self.container.get("image", "").partition("@")[0].rpartition(":")[2]
        for text in (tag, labels_of(self.item).get("app.kubernetes.io/version", "")):
            if match := re.match(r"v?(0)\.(\d{1,4})\.(\d{1,4})", text):
                return tuple(map(int, match.groups()))
        return None


def workload_of(item: KubeObject) -> Workload | None:
    for container in item["spec"]["template"]["spec"]["containers"]:
        if program := program_in(container, item):
            return Workload(program, item, container)
    return None


def program_in(container: KubeObject, holder: KubeObject) -> str | None:
    """`holder` is its pod or workload. The exporter's container has no telling name."""
    if labels_of(holder).get("app.kubernetes.io/name") == EXPORTER:
        return EXPORTER
    command = "".join(container.get("command", ())[:1]).rpartition("/")[2]
    return PROGRAMS.get(container["name"].removesuffix("-ctr")) or PROGRAMS.get(command)


def program_of(pod: KubeObject) -> str | None:
    """Which of the programs that keep the cards open it runs."""
    programs = (program_in(container, pod) for container in pod["spec"]["containers"])
    return next((each for each in programs if each in (PLUGIN, GFD, MPS, EXPORTER)), None)
