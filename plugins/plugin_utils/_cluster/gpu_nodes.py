"""What a Node object alone tells of its GPUs, for when the host cannot be asked."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

from ...module_utils._base.record import Gpu, MigDevice, NodeRecord
from .._hostplan.survey import DeclaredOut, Departure, WithoutSsh
from .._k8s.objects import GPU_RESOURCE, KubeObject, annotations_of, gpu_resources, labels_of, name_of
from .._k8s.scheduling import read_constraints
from .._nvidia.gfd_labels import GfdLabels
from .._nvidia.hami import REGISTER_ANNOTATION
from .._nvidia.plugin_config import GPU
from .cloud_labels import cloud_shows_card, system_with_plugin
from .node_marks import RELEASE_LABEL
from .nvidia_workloads import Workload
from .offerings import OTHER_GPU_RESOURCE

PRESENCE_LABEL = re.compile(r"nvidia\.com/gpu\.present|feature\.node\.kubernetes\.io/pci-(030[02]_)?10de\.present")
ABOUT_GPUS = re.compile(r"gpu|nvidia|accelerator|cuda")


def is_gpu_node(node: KubeObject) -> bool:
    labels, resources = labels_of(node), node.get("status", {}).get("capacity") or ()
    if _is_for_virtual_machines(node):
        return False
    return (
        RELEASE_LABEL in labels
        or f"{GPU}.count" in labels
        or REGISTER_ANNOTATION in annotations_of(node)
        or any(GPU_RESOURCE.fullmatch(name) or OTHER_GPU_RESOURCE.fullmatch(name) for name in resources)
        or any(value == "true" and PRESENCE_LABEL.fullmatch(key) for key, value in labels.items())
        or cloud_shows_card(node)
        or system_with_plugin(node) == "Bottlerocket"  # only its variants for NVIDIA's cards
    )


def is_picked_for_gpus(node: KubeObject, plugins: Iterable[Workload]) -> bool:
    """Whether a plugin selects the Node by a label of the site's own that speaks of GPUs, such as gpu=on."""
    for plugin in plugins:
        constraints = read_constraints(plugin.spec)
        if _is_for_virtual_machines(node) or constraints.unmet_labels(node):
            continue
        for requirement in itertools.chain(constraints.selector, *constraints.terms or ()):
            is_there = requirement.operator in ("In", "Exists") and requirement.holds(node)
            if is_there and ABOUT_GPUS.search(f"{requirement.key}={labels_of(node).get(requirement.key)}"):
                return True
    return False


def _is_for_virtual_machines(node: KubeObject) -> bool:
    """The GPU Operator passes such a node's cards through."""
    return labels_of(node).get(f"{GPU}.workload.config", "").startswith("vm-")


def match_by_name(
    surveys: Iterable[WithoutSsh | DeclaredOut | Departure], nodes: Iterable[KubeObject]
) -> dict[str, KubeObject]:
    """By host. With no facts there is no boot id to go by."""
    index: dict[str, list[KubeObject]] = defaultdict(list)
    for node in nodes:
        addresses = (entry["address"] for entry in node.get("status", {}).get("addresses") or ())
        for name in {name_of(node), name_of(node).split(".")[0], *addresses}:
            index[name].append(node)
    matched = {}
    for survey in surveys:
        host = survey["host"].lower()
        names = [survey["node_name"]] if survey["node_name"] else [host, survey["address"], host.split(".")[0]]
        if found := next((index[name] for name in names if name and len(index[name]) == 1), None):
            matched[survey["host"]] = found[0]
    return matched


def record_from_labels(node: KubeObject) -> NodeRecord | None:
    """Enough to predict resources from. Labels do not say which card has which instance, so one card gets all."""
    labels = GfdLabels(labels_of(node))
    gpu = labels.device()
    if not gpu.count:
        return None
    card: Gpu = {"name": gpu.model, "compute_capability": labels.compute_capability}
    devices = [gpu] if gpu.profile else [labels.device(name) for name in labels.mig_names]
    instances = [MigDevice(profile=device.profile) for device in devices for __ in range(device.count)]
    if gpu.profile or gpu.replicas == 0:
        whole = 0
    elif instances:
        # No label says how many cards are left whole, only that some are.
        resource = f"{GPU}.shared" if f"{GPU}.shared" in gpu_resources(node, "allocatable") else GPU
        shares = gpu_resources(node, "capacity").get(resource, 0)
        whole = max(1, min(gpu.count, shares // (gpu.replicas or 1)))
    else:
        whole = gpu.count
    gpus: list[Gpu] = [{**card, "mig_enabled": False} for __ in range(whole)]
    if instances:
        gpus.append({**card, "mig_enabled": True, "mig_devices": instances})
    elif not whole:
        # Under the strategy none, GFD lists no instances, though there may be some.
        unlisted: list[MigDevice] = [{}] if labels.mig_strategy == "none" else []
        gpus = [{**card, "mig_enabled": True, "mig_devices": unlisted} for __ in range(gpu.count)]
    return {"gpus": gpus}
