"""The programs that serve GPUs in a cluster, however they were installed: by a chart, a manifest or an operator."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._k8s.objects import KubeObject, labels_of, name_of
from .._nvidia.plugin_config import Version
from .node_marks import RELEASE_LABEL

PLUGIN, GFD, MPS, EXPORTER = "device plugin", "GFD", "MPS daemon", "dcgm-exporter"
DRIVER, TOOLKIT, NFD_WORKER, NFD_MASTER = "driver", "toolkit", "NFD worker", "NFD master"
VALIDATOR, MIG_MANAGER = "nvidia-operator-validator", "MIG manager"
HAMI, HAMI_SCHEDULER = "HAMi device plugin", "HAMi scheduler"
PROVIDER_PLUGIN, DRA = "GPU device plugin", "DRA driver"
RDMA = "RDMA plugin"
ALLOCATORS = (PLUGIN, HAMI, DRA, PROVIDER_PLUGIN)  # each hands out cards, so a node may have only one
OPERAND_LABELS = "nvidia.com/gpu.deploy."
# By a container's name or command. Labels will not do: in 0.20.0 all the chart's DaemonSets have one selector.
PROGRAMS = {
    "nvidia-device-plugin": PLUGIN,
    "gpu-feature-discovery": GFD,
    "mps-control-daemon": MPS,
    "nvidia-driver": DRIVER,
    "nvidia-container-toolkit": TOOLKIT,
    "nvidia-operator-validator": VALIDATOR,
    "nvidia-mig-manager": MIG_MANAGER,
    "nfd-worker": NFD_WORKER,
    "nfd-master": NFD_MASTER,
    "vgpu-scheduler-extender": HAMI_SCHEDULER,
    "gpu-kubelet-plugin": DRA,
    "nvidia-dra-plugin": DRA,
}
GOOGLE_DRIVER_INSTALLER = "nvidia-driver-installer"  # an init container, before one that only sleeps
NVIDIA_PLUGIN_IMAGE = re.compile(r".*nvidia[/-]k8s-device-plugin([:@].*)?")
HAMI_NAMES = re.compile(r"\bhami\b|projecthami|k8s-vgpu")
OTHER_PLUGINS = re.compile(r"(nvidia-gpu|volcano(-vgpu)?|gpushare)-device-plugin")
RDMA_PLUGINS = re.compile(r"rdma-shared-d|sriov-(network-)?device-plugin")


class Workload(NamedTuple):
    """A DaemonSet or a Deployment."""

    program: str
    item: KubeObject
    container: KubeObject

    @property
    def spec(self) -> KubeObject:
        return dict(self.item["spec"]["template"]["spec"])

    @property
    def namespace(self) -> str:
        return str(self.item["metadata"]["namespace"])

    @property
    def is_own(self) -> bool:
        return RELEASE_LABEL in self.spec.get("nodeSelector", {})

    @property
    def is_operand(self) -> bool:
        """Whether the GPU Operator runs it."""
        return any(label.startswith(OPERAND_LABELS) for label in self.spec.get("nodeSelector", ()))

    @property
    def version(self) -> Version | None:
        """A mirror's tag or a digest may not tell it."""
        tag = self.container.get("image", "").partition("@")[0].rpartition(":")[2]
        for text in (tag, labels_of(self.item).get("app.kubernetes.io/version", "")):
            if match := re.match(r"v?(0)\.(\d{1,4})\.(\d{1,4})", text):
                return tuple(map(int, match.groups()))
        return None


def workload_of(item: KubeObject) -> Workload | None:
    spec = item["spec"]["template"]["spec"]
    # A sidecar has the plugin's image too, so every container's name is tried before any image.
    for recognise in (program_in, _plugin_by_image):
        for container in spec["containers"]:
            if program := recognise(container, item):
                return Workload(program, item, container)
    for container in spec.get("initContainers", ()):
        if container["name"] == GOOGLE_DRIVER_INSTALLER:
            return Workload(DRIVER, item, container)
    return None


def program_in(container: KubeObject, holder: KubeObject) -> str | None:
    """`holder` is its pod or workload. The exporter's container has no telling name."""
    if labels_of(holder).get("app.kubernetes.io/name") == EXPORTER:
        return EXPORTER
    name, image = container["name"].removesuffix("-ctr"), container.get("image", "")
    program = PROGRAMS.get(name) or PROGRAMS.get(_command(container))
    # HAMi's plugin is a fork that kept the command of NVIDIA's.
    names = f"{image} {name_of(holder)} {labels_of(holder).get('app.kubernetes.io/component', '')}"
    if (program == PLUGIN or name == "device-plugin") and HAMI_NAMES.search(names):
        return HAMI
    # The DRA driver's chart starts it from a shell. Its other container, compute-domains, hands out no card.
    if name == "gpus" and "nvidia" in names:
        return DRA
    return program


def _plugin_by_image(container: KubeObject, _holder: KubeObject) -> str | None:
    name, image, command = container["name"], container.get("image", ""), _command(container)
    if NVIDIA_PLUGIN_IMAGE.fullmatch(image) and not command:
        return PLUGIN
    if RDMA_PLUGINS.search(f"{name} {image}"):
        return RDMA
    return PROVIDER_PLUGIN if OTHER_PLUGINS.search(f"{name} {command} {image}") else None


def _command(container: KubeObject) -> str:
    return "".join(container.get("command", ())[:1]).rpartition("/")[2]


def program_of(pod: KubeObject) -> str | None:
    """Which of the programs that keep the cards open it runs."""
    programs = (program_in(container, pod) for container in pod["spec"]["containers"])
    return next((program for program in programs if program in (PLUGIN, GFD, MPS, EXPORTER, DRA)), None)
