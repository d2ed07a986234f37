"""What a pod's containers would do on a light node, by the rules of the lab's stand-in image. Nothing is run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from lab import layout
from lab.standins.image import Refused, config, labels, rdma_rules, resources, slices
from lab.standins.image.machine import Record

KubeObject = dict[str, Any]
ConfigMaps = Mapping[tuple[str, str], KubeObject]  # by namespace and name

PLUGIN, GFD, MPS = "nvidia-device-plugin", "gpu-feature-discovery", "mps-control-daemon"
NFD_MASTER, NFD_WORKER, DRA = "nfd-master", "nfd-worker", "gpu-kubelet-plugin"
RDMA = "k8s-rdma-shared-dp"
CONFIG_LABEL = "nvidia.com/device-plugin.config"

IMAGE, NEWER_IMAGE = f"{layout.REGISTRY}/standin:1", f"{layout.REGISTRY}/standin:2"
NFD_IMAGE = f"{layout.REGISTRY}/standin-nfd:1"
CRASHING_IMAGE = f"{layout.REGISTRY}/standin:crashes"
IDLE_IMAGE = f"{layout.REGISTRY}/standin:idles"  # it is Ready and does nothing, like a plugin that finds no driver
IMAGES = {IMAGE, NEWER_IMAGE, NFD_IMAGE, CRASHING_IMAGE, IDLE_IMAGE}


@dataclass
class Outcome:
    """Of a pod's main container."""

    waits_for: str = ""  # a reason as kubelet gives it, such as ImagePullBackOff
    crash: str = ""  # its last words
    has_finished: bool = False
    program: str = ""  # set while one of NVIDIA's or NFD's programs is at work
    config_name: str = ""
    devices: dict[str, int] = field(default_factory=dict)  # what a plugin registers
    uses_mps: bool = False  # a plugin that needs the daemon, or a daemon that serves
    resource_slice: KubeObject | None = None  # what a DRA driver publishes
    labels: dict[str, str] = field(default_factory=dict)  # what GFD or NFD's worker publishes


def main_container(pod: KubeObject) -> KubeObject:
    """NVIDIA's chart lists the sidecar first."""
    containers: list[KubeObject] = pod["spec"]["containers"]
    return next((container for container in containers if _command(container) != "config-manager"), containers[0])


def chosen_config(pod: KubeObject, node: KubeObject, configmaps: ConfigMaps) -> str:
    """As v0.20.0, an unknown name leads to the default, and the MPS daemon never hears of another."""
    settings = [_environment(container) for container in pod["spec"]["containers"]]
    default = next((setting["DEFAULT_CONFIG"] for setting in settings if "DEFAULT_CONFIG" in setting), "")
    label: str = node["metadata"].get("labels", {}).get(CONFIG_LABEL, "")
    if _command(main_container(pod)) != MPS and label in (_mounted_configs(pod, configmaps) or {}):
        return label
    return default


def start(pod: KubeObject, node: KubeObject, machine: Record | None, configmaps: ConfigMaps) -> Outcome:
    """An image of any other registry than the lab's is taken to exist."""
    container, configs = main_container(pod), _mounted_configs(pod, configmaps)
    if configs is None:
        return Outcome(waits_for="ContainerCreating")
    images = {entry["image"] for entry in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])}
    if any(image.startswith(f"{layout.REGISTRY}/") for image in images - IMAGES):
        return Outcome(waits_for="ImagePullBackOff")
    if container["image"] == CRASHING_IMAGE:
        return Outcome(crash="error: this image cannot start")
    program = _command(container)
    if program == NFD_MASTER and "-prune" in container.get("args", ()):
        return Outcome(has_finished=True)
    if container["image"] == IDLE_IMAGE or program not in (PLUGIN, GFD, MPS, NFD_MASTER, NFD_WORKER, DRA, RDMA):
        return Outcome()
    if program == RDMA:
        return Outcome(program=program, devices=_rdma_devices(pod, machine))
    if program == DRA:
        published = slices.resource_slice(node["metadata"]["name"], machine) if machine else None
        return Outcome(program=program, resource_slice=published)
    if program in (NFD_MASTER, NFD_WORKER):
        has_cards = program == NFD_WORKER and machine and machine["gpus"]
        return Outcome(
            program=program, labels={"feature.node.kubernetes.io/pci-10de.present": "true"} if has_cards else {}
        )
    name = chosen_config(pod, node, configmaps)
    try:
        return _run_nvidia_program(container, name, configs, machine)
    except Refused as error:
        return Outcome(crash=f"error: {error}", config_name=name)


def _run_nvidia_program(
    container: KubeObject, name: str, configs: Mapping[str, str], machine: Record | None
) -> Outcome:
    if name and name not in configs:
        raise Refused(f"specified config {name} does not exist")
    if not machine or not machine["driver_version"]:
        raise Refused("failed to initialize NVML: ERROR_LIBRARY_NOT_FOUND")
    environment = _environment(container)
    settings = config.parse(yaml.safe_load(configs.get(name, "")), environment)
    outcome = Outcome(program=_command(container), config_name=name)
    if outcome.program == PLUGIN:
        outcome.devices = {key: len(devices) for key, devices in resources.advertised(machine, settings).items()}
        outcome.uses_mps = settings.method == "mps"
    elif outcome.program == GFD:
        outcome.labels = labels.publish(machine, settings)
    else:
        outcome.uses_mps = resources.served_by_mps(machine, settings)
    return outcome


def _rdma_devices(pod: KubeObject, machine: Record | None) -> dict[str, int]:
    setup = machine["rdma_setup"] if machine else {"modules": []}
    cards = setup["cards"] if {"ib_uverbs", "ib_umad", "rdma_ucm"} <= set(setup["modules"]) else []
    settings = json.loads(pod["metadata"]["annotations"]["gpufleet.cluster/rdma-config"])
    return {name: count for name, (count, _cards) in rdma_rules.resources_of(settings, cards).items()}


def _command(container: KubeObject) -> str:
    if container["name"] == "gpus":  # NVIDIA's chart starts it from a shell
        return DRA
    return str((container.get("command") or [""])[0].rpartition("/")[2])


def _environment(container: KubeObject) -> dict[str, str]:
    return {entry["name"]: entry.get("value", "") for entry in container.get("env", ())}


def _mounted_configs(pod: KubeObject, configmaps: ConfigMaps) -> dict[str, str] | None:
    """None if a ConfigMap that the pod needs is missing."""
    files: dict[str, str] = {}
    for volume in pod["spec"].get("volumes", ()):
        if source := volume.get("configMap"):
            found = configmaps.get((pod["metadata"]["namespace"], source["name"]))
            if found is None and not source.get("optional"):
                return None
            files |= (found or {}).get("data", {})
    return files
