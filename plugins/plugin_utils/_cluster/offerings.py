"""How a node offers its cards. There is one class for each way, and each answers the same four questions."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from ...module_utils._base.record import NodeRecord
from .._k8s.daemon_placement import unmet_labels, untolerated_taints
from .._k8s.objects import (
    KubeObject,
    amounts,
    annotations_of,
    full_name,
    gpu_requests,
    gpu_resources,
    has_claims,
    labels_of,
    name_of,
    pod_requests,
)
from .._k8s.resource_slices import Pool
from .._nvidia.capacity import expected_capacity
from .._nvidia.dra import expected_offers
from .._nvidia.hami import REGISTER_ANNOTATION, HamiCard, registered_cards
from .._nvidia.plugin_config import GPU, PluginConfig, Version
from .cloud_labels import GKE_ACCELERATOR, cloud_shows_card, system_with_plugin
from .node_marks import HARDWARE_ANNOTATION, RELEASE_LABEL, stack_of
from .nvidia_workloads import ALLOCATORS, DRA, GFD, HAMI, PLUGIN, PROVIDER_PLUGIN, Workload

OfferingKind = Literal["collection", "plugin", "operator", "provider", "hami", "dra", "nothing"]
GpuPools = Callable[[], Mapping[str, Pool] | None]  # asks the API server; see read_gpu_pools

# The names under which other plugins offer NVIDIA's cards. KubeVirt's are the model's, as in nvidia.com/GA102GL_A10.
OTHER_GPU_RESOURCE = re.compile(
    r"nvidia\.com/([vp]gpu|[A-Z].*)|volcano\.sh/vgpu-number|aliyun\.com/gpu-(mem|count)"
    r"|tencent\.com/vcuda-core|tke\.cloud\.tencent\.com/qgpu-core|k8s\.amazonaws\.com/vgpu"
)
HAMI_QUOTAS = ("nvidia.com/gpumem", "nvidia.com/gpucores")  # parts of a share, and no devices
ONLY_VALIDATE = "or use only validate.yml on it."


@dataclass(frozen=True)
class Offering:
    kind: ClassVar[OfferingKind] = "nothing"
    node: KubeObject
    daemonset: Workload | None = None  # it runs the plugin or the DRA driver on the node, or is meant to

    @property
    def title(self) -> str:
        return "nothing"

    def expected(
        self, record: NodeRecord | None, config: PluginConfig | None, version: Version
    ) -> dict[str, int] | None:
        """What must be offered, or None if that cannot be predicted. Raise where nothing could be offered."""
        return None

    def offered(self, field: Literal["allocatable", "capacity"] = "allocatable") -> dict[str, int]:
        return gpu_resources(self.node, field)

    def holds_card(self, pod: KubeObject) -> bool:
        return bool(gpu_requests(pod))

    @property
    def withdrawal(self) -> str:
        """How an administrator makes it give the node's cards up."""
        return f"Remove it, keep it off this node, {ONLY_VALIDATE}"


class Unserved(Offering):
    """No plugin is on the node, and none is meant to be."""


class DevicePlugin(Offering):
    """NVIDIA's plugin, from its chart or its static manifest."""

    kind: ClassVar[OfferingKind] = "plugin"

    @property
    def title(self) -> str:
        return "NVIDIA's device plugin"

    def expected(
        self, record: NodeRecord | None, config: PluginConfig | None, version: Version
    ) -> dict[str, int] | None:
        if not record or not record["gpus"] or not config:
            return None
        return expected_capacity(record, config, version)


class OwnPlugin(DevicePlugin):
    """NVIDIA's plugin, as the collection installs it."""

    kind: ClassVar[OfferingKind] = "collection"

    @property
    def withdrawal(self) -> str:
        return "Run uninstall.yml on the node."


class Operator(DevicePlugin):
    kind: ClassVar[OfferingKind] = "operator"

    @property
    def title(self) -> str:
        return "the GPU Operator"

    @property
    def withdrawal(self) -> str:
        return f"Set gpu_stack: operator for it, label the Node nvidia.com/gpu.deploy.operands=false, {ONLY_VALIDATE}"


class _OtherPlugin(Offering):
    def offered(self, field: Literal["allocatable", "capacity"] = "allocatable") -> dict[str, int]:
        standard = gpu_resources(self.node, field)
        for name in HAMI_QUOTAS:
            standard.pop(name, None)
        return standard or _other_gpus(amounts(self.node.get("status", {}).get(field)))

    def holds_card(self, pod: KubeObject) -> bool:
        return bool(gpu_requests(pod) or _other_gpus(pod_requests(pod["spec"])))


class ProviderPlugin(_OtherPlugin):
    """A plugin whose rules are not known. With no DaemonSet, it is a service of the node's system or a static pod."""

    kind: ClassVar[OfferingKind] = "provider"

    @property
    def title(self) -> str:
        if self.daemonset:
            return f"the plugin {full_name(self.daemonset.item)}"
        if system := system_with_plugin(self.node):
            return f"the plugin that comes with {system}"
        return "a plugin outside any known DaemonSet"

    @property
    def withdrawal(self) -> str:
        if self.daemonset:
            return super().withdrawal
        return f"Turn that plugin off and wait until the Node offers no GPU, {ONLY_VALIDATE}"


class Hami(_OtherPlugin):
    kind: ClassVar[OfferingKind] = "hami"

    @property
    def title(self) -> str:
        return "HAMi"

    @property
    def cards(self) -> list[HamiCard] | None:
        return registered_cards(annotations_of(self.node).get(REGISTER_ANNOTATION, ""))

    def expected(
        self, record: NodeRecord | None, config: PluginConfig | None, version: Version
    ) -> dict[str, int] | None:
        """HAMi's scheduler goes by the cards in the annotation, and kubelet must have as many shares."""
        cards = self.cards
        if not cards or any(card.is_partitioned for card in cards):
            return None
        resource = next(iter(self.offered("capacity")), GPU)  # its name is a setting
        return {resource: sum(card.shares for card in cards)}


@dataclass(frozen=True)
class Dra(Offering):
    """NVIDIA's driver for Dynamic Resource Allocation. Its devices are in ResourceSlices, and not allocatable."""

    kind: ClassVar[OfferingKind] = "dra"
    pool: Pool | None = None
    is_readable: bool = True  # whether the account may list ResourceSlices

    @property
    def title(self) -> str:
        return "NVIDIA's DRA driver"

    @property
    def is_countable(self) -> bool:
        return self.is_readable and not (self.pool and any(device.is_divided_on_demand for device in self.pool.devices))

    def expected(
        self, record: NodeRecord | None, config: PluginConfig | None, version: Version
    ) -> dict[str, int] | None:
        return expected_offers(record["gpus"]) if record and record["gpus"] and self.is_countable else None

    def offered(self, field: Literal["allocatable", "capacity"] = "allocatable") -> dict[str, int]:
        return self.pool.offers(with_tainted=field == "capacity") if self.pool else {}

    def holds_card(self, pod: KubeObject) -> bool:
        """Only the claim says which driver it is for, so any counts."""
        return has_claims(pod) or bool(gpu_requests(pod))

    @property
    def withdrawal(self) -> str:
        return f"Keep the DRA driver off this node and wait until its ResourceSlices are gone, {ONLY_VALIDATE}"


def offering_of(
    node: KubeObject, daemonsets: Sequence[Workload], has_pod: Callable[[Workload], bool], gpu_pools: GpuPools
) -> Offering:
    """What is on the node counts for more than what is meant to be."""
    if is_marked(node):
        return _provisioned(node, daemonsets, gpu_pools)
    allocators = [daemonset for program in ALLOCATORS for daemonset in daemonsets if daemonset.program == program]
    if running := next(filter(has_pod, allocators), None):
        return offering_by(running, node, gpu_pools)
    if (pool := (gpu_pools() or {}).get(name_of(node))) and pool.devices:
        return Dra(node, None, pool)
    if coming := next((daemonset for daemonset in allocators if would_run(daemonset, node)), None):
        return offering_by(coming, node, gpu_pools)
    # A few seconds after a plugin stops, kubelet has nothing allocatable. So whatever offers GPUs is alive.
    provider = ProviderPlugin(node)
    if system_with_plugin(node) or (provider.offered() and not _has_lost_its_plugin(node, daemonsets, has_pod)):
        return provider
    if candidates := [daemonset for daemonset in allocators if _may_be_meant_for(daemonset, node)]:
        nearest = min(candidates, key=lambda daemonset: len(unmet_labels(daemonset.spec, node)))
        return offering_by(nearest, node, gpu_pools)
    return Unserved(node)


def offering_by(daemonset: Workload, node: KubeObject, gpu_pools: GpuPools) -> Offering:
    if daemonset.program == DRA:
        return _dra(node, daemonset, gpu_pools)
    if daemonset.is_own:
        return OwnPlugin(node, daemonset)
    if daemonset.is_operand:
        return Operator(node, daemonset)
    if daemonset.program == HAMI:
        return Hami(node, daemonset)
    if daemonset.program == PROVIDER_PLUGIN:
        return ProviderPlugin(node, daemonset)
    return DevicePlugin(node, daemonset)


def _provisioned(node: KubeObject, daemonsets: Sequence[Workload], gpu_pools: GpuPools) -> Offering:
    if stack_of(node).uses_claims:
        return _dra(node, next((ours for ours in daemonsets if ours.program == DRA and ours.is_own), None), gpu_pools)
    if stack_of(node).is_operated:
        plugins = (daemonset for daemonset in daemonsets if daemonset.program == PLUGIN and daemonset.is_operand)
        return Operator(node, next(plugins, None))
    return OwnPlugin(node)


def _dra(node: KubeObject, daemonset: Workload | None, gpu_pools: GpuPools) -> Dra:
    pools = gpu_pools()
    return Dra(node, daemonset, (pools or {}).get(name_of(node)), is_readable=pools is not None)


def is_marked(node: KubeObject) -> bool:
    """Whether the collection has provisioned it."""
    return RELEASE_LABEL in labels_of(node) or HARDWARE_ANNOTATION in annotations_of(node)


def would_run(daemonset: Workload, node: KubeObject) -> bool:
    return not unmet_labels(daemonset.spec, node) and not untolerated_taints(daemonset.spec, node)


def _has_lost_its_plugin(node: KubeObject, daemonsets: Sequence[Workload], has_pod: Callable[[Workload], bool]) -> bool:
    """NVIDIA's chart runs GFD here and its plugin only elsewhere, so what the Node offers is about to go."""
    of_chart = [daemonset for daemonset in daemonsets if not daemonset.is_operand and not daemonset.is_own]
    with_plugin = {daemonset.namespace for daemonset in of_chart if daemonset.program == PLUGIN}
    gfds = [daemonset for daemonset in of_chart if daemonset.program == GFD and daemonset.namespace in with_plugin]
    return any(map(has_pod, gfds)) and not cloud_shows_card(node)


def _may_be_meant_for(daemonset: Workload, node: KubeObject) -> bool:
    """Every cluster of GKE's has Google's plugin, which is no use on a node of another kind."""
    if daemonset.program == PROVIDER_PLUGIN:
        return GKE_ACCELERATOR in labels_of(node) or not unmet_labels(daemonset.spec, node)
    return not daemonset.is_own


def _other_gpus(resources: Mapping[str, int]) -> dict[str, int]:
    return {name: count for name, count in resources.items() if count and OTHER_GPU_RESOURCE.fullmatch(name)}
