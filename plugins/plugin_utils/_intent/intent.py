"""What the inventory asks of one node, as one typed value."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypedDict, cast, get_args

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import FALSE_WORDS, TRUE_WORDS, choice, is_unset, optional_choice, whole_number, word
from ...module_utils._mig.intent import MigRule, parse_mig
from ...module_utils._mig.solver import PROFILE_NAME, dotted
from .._nvidia.device_list import device_list_of
from .._nvidia.plugin_config import STRATEGIES, ConfigDocument, Version, parse_version
from .._nvidia.stacks import Stack
from .driver_intent import DriverIntent, parse_driver
from .own_config import TO_SHARE_SOME_CARDS
from .setting_types import ClusterSettings, Settings
from .window import read_window

MAX_REPLICAS = 1000
EVERY_RESOURCE = "*"
ONE_HOST_S_OWN = "Set it to the reason, in the variables of the one host that is out."


class SharingIntent(NamedTuple):
    replicas: Mapping[str, int]  # by "gpu", profile, or EVERY_RESOURCE
    method: str
    strategy: str | None
    rename: bool
    one_per_request: bool | None
    own_config: ConfigDocument | None


class ToolkitIntent(NamedTuple):
    """None leaves the choice to the plan."""

    version: str | None
    default_runtime: bool | None
    isolation: bool | None
    cdi: bool | None
    device_list: object  # a deviceListStrategy in the user's own config or values


class RdmaIntent(NamedTuple):
    subnet_manager: bool
    soft_roce: str | None  # an interface


DrainMode = Literal["evict", "wait", "idle-only"]


class Hooks(TypedDict):
    """Absolute paths of the user's task files."""

    before: str | None
    after: str | None


class Intent(NamedTuple):
    stack: Stack
    sharing: SharingIntent
    mig: list[MigRule]
    driver: DriverIntent
    toolkit: ToolkitIntent
    rdma: RdmaIntent | None
    plugin_version: Version
    cards: int | None
    node_name: str | None
    allow_disruption: bool
    gate: bool
    drain: DrainMode
    drain_timeout: int
    hooks: Hooks
    reboot_timeout: int
    remove_packages: bool
    fleet_wide: dict[str, str]  # digests of the cluster's settings


def parse_intent(
    settings: Settings,
    fleet_wide: dict[str, str],
    own_config: ConfigDocument | None,
    mig_parted: object,
    hooks: Hooks,
    certificate: str | None,
) -> Intent:
    """`own_config` and `mig_parted` are the contents of the files that the settings name."""
    count = settings["gpu_count"]
    stack = Stack(choice(settings["gpu_stack"], "gpu_stack", tuple(Stack)))
    intent = Intent(
        stack=stack,
        sharing=_sharing(settings, own_config),
        mig=parse_mig(settings["gpu_mig"], mig_parted),
        driver=parse_driver(settings, certificate),
        toolkit=ToolkitIntent(
            _toolkit_version(settings["nvidia_container_toolkit_version"]),
            settings["nvidia_container_toolkit_default_runtime"],
            settings["gpu_isolation"],
            stack.uses_claims or settings["gpu_cdi"],
            settings["nvidia_device_plugin_values"].get("deviceListStrategy") or device_list_of(own_config or {}),
        ),
        rdma=_rdma(settings),
        plugin_version=plugin_version(settings),
        cards=None if count is None else whole_number(count, "gpu_count", 1, 64),
        node_name=settings["gpu_node_name"],
        allow_disruption=settings["gpu_allow_disruption"],
        gate=settings["nvidia_device_plugin_gate"],
        drain=cast(DrainMode, choice(settings["gpu_drain"], "gpu_drain", get_args(DrainMode))),
        drain_timeout=settings["gpu_drain_timeout"],
        hooks=hooks,
        reboot_timeout=settings["gpu_reboot_timeout"],
        remove_packages=settings["gpu_uninstall_packages"],
        fleet_wide=fleet_wide,
    )
    read_window(settings["gpu_roll_until"], time.time())
    whole_number(settings["gpu_roll_max_together"], "gpu_roll_max_together", 1, 10_000)
    _refuse_contradictions(intent)
    _refuse_what_the_stack_lacks(intent)
    return intent


def why_out_of_service(value: object) -> str | None:
    """From gpu_out_of_service, which people also use as a switch."""
    if isinstance(value, list | Mapping):
        raise GpuError(f"gpu_out_of_service is a list or a mapping. {ONE_HOST_S_OWN}")
    if is_unset(value) or word(value) in (*FALSE_WORDS, "none", "null"):
        return None
    return "no reason was given" if word(value) in TRUE_WORDS else " ".join(str(value).split())[:400]


def _refuse_contradictions(intent: Intent) -> None:
    is_shared = any(count > 1 for count in intent.sharing.replicas.values())
    modes = set(intent.driver.compute_modes.values())
    if is_shared and intent.sharing.method == "mps" and modes:
        raise GpuError("MPS sets the compute mode itself. Unset nvidia_driver_compute_mode.")
    if is_shared and modes - {"default"}:
        raise GpuError(
            "With that nvidia_driver_compute_mode, at most one of a GPU's gpu_replicas could run. Set it to default."
        )
    if intent.stack.runs_own_plugin and intent.toolkit.cdi and intent.plugin_version < (0, 15, 0):
        raise GpuError("gpu_cdi needs nvidia_device_plugin_version 0.15.0 or later.")


def _refuse_what_the_stack_lacks(intent: Intent) -> None:
    sharing = intent.sharing
    is_shared = any(count > 1 for count in sharing.replicas.values())
    if intent.stack.uses_claims and (is_shared or sharing.own_config is not None):
        raise GpuError(
            "gpu_stack is dra, which has no replicas and no plugin config: pods share a device by naming one "
            "ResourceClaim. Set gpu_replicas to 1 and unset nvidia_device_plugin_config for this host, or use "
            "gpu_stack: plugin."
        )
    uses_mps = (is_shared and sharing.method == "mps") or ((sharing.own_config or {}).get("sharing") or {}).get("mps")
    if intent.stack.is_operated and uses_mps:
        raise GpuError(
            "gpu_stack is operator, under which the collection does not set up MPS. Set gpu_sharing to time-slicing, "
            "or use gpu_stack: plugin."
        )


def plugin_version(settings: ClusterSettings) -> Version:
    try:
        return parse_version(settings["nvidia_device_plugin_version"])
    except GpuError as error:
        raise GpuError(f"nvidia_device_plugin_version: {error}") from error


def _sharing(settings: Settings, own_config: ConfigDocument | None) -> SharingIntent:
    sharing = SharingIntent(
        replicas=_replicas(settings["gpu_replicas"]),
        method=choice(settings["gpu_sharing"], "gpu_sharing", ("time-slicing", "mps")),
        strategy=optional_choice(settings["gpu_mig_strategy"], "gpu_mig_strategy", STRATEGIES),
        rename=settings["nvidia_device_plugin_rename_by_default"],
        one_per_request=settings["nvidia_device_plugin_fail_requests_greater_than_one"],
        own_config=own_config,
    )
    is_shared = any(count > 1 for count in sharing.replicas.values())
    if own_config is not None and (is_shared or sharing.strategy or sharing.method == "mps"):
        raise GpuError(
            "nvidia_device_plugin_config decides the sharing and the strategy, "
            "so unset gpu_replicas, gpu_sharing and gpu_mig_strategy for this host."
        )
    return sharing


def _replicas(value: object) -> dict[str, int]:
    if isinstance(value, list) or (
        isinstance(value, Mapping) and any(re.match(r"\d+$|gpu-?\w", word(key)) for key in value)
    ):
        raise GpuError(
            "gpu_replicas cannot be set per device: the plugin shares all devices of a resource alike. "
            f"Give one number, or a map from gpu or a MIG profile to a number. {TO_SHARE_SOME_CARDS}"
        )
    if not isinstance(value, Mapping):
        return {EVERY_RESOURCE: whole_number(value, "gpu_replicas", 1, MAX_REPLICAS)}
    replicas = {}
    for key, count in value.items():
        name = dotted(word(key).removeprefix("nvidia.com/").removeprefix("mig-"))
        if name != "gpu" and not PROFILE_NAME.fullmatch(name):
            raise GpuError(f"gpu_replicas has the key {key!r:.60}. Its keys are gpu, or MIG profiles like 1g.10gb.")
        if name in replicas:
            raise GpuError(f"gpu_replicas names {name} twice. Give it once.")
        replicas[name] = whole_number(count, f"gpu_replicas[{name}]", 1, MAX_REPLICAS)
    return replicas


def _rdma(settings: Settings) -> RdmaIntent | None:
    rdma = RdmaIntent(settings["gpu_rdma_subnet_manager"], settings["gpu_rdma_soft_roce"])
    if rdma.soft_roce and not re.fullmatch(r"\w[\w.-]{0,14}", rdma.soft_roce, re.ASCII):
        raise GpuError(f"gpu_rdma_soft_roce is {rdma.soft_roce!r:.60}. Name an Ethernet interface, such as eth0.")
    if any(rdma) and not settings["gpu_rdma"]:
        name = "gpu_rdma_subnet_manager" if rdma.subnet_manager else "gpu_rdma_soft_roce"
        raise GpuError(f"{name} is set, and gpu_rdma is not. Set gpu_rdma: true for this host, or unset {name}.")
    return rdma if settings["gpu_rdma"] else None


def _toolkit_version(value: str | None) -> str | None:
    if value is None:
        return None
    match = re.fullmatch(r"v?(\d+\.\d+\.\d+)(-\d+)?", word(value), re.ASCII)
    if not match:
        raise GpuError(f"nvidia_container_toolkit_version is {value!r:.60}. Write it like 1.20.0 or 1.20.0-1.")
    return match[1]
