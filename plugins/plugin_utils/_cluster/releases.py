"""The Helm releases that a set of plugin configs needs, and their values."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document, choice, merged
from ...module_utils._runtime.runtimes import HANDLER
from .._hostplan.sharing import DEFAULT_CONFIG_NAME, is_mps
from .._intent.intent import plugin_version
from .._intent.setting_types import ClusterSettings
from .._k8s.scheduling import REQUIRED
from .._nvidia.plugin_config import FIRST_WITH_MPS
from .node_marks import FENCE_TAINT, GATE_TAINT, RELEASE_LABEL, release_for

ImageVariable = Literal[
    "nvidia_device_plugin_image",
    "nvidia_device_plugin_nfd_image",
    "nvidia_device_plugin_gfd_image",
    "dcgm_exporter_image",
    "nvidia_dra_driver_image",
]

MARKER = "gpufleet"  # a value that the chart ignores
FORMAT = 1
DRIVER_ROOT = "nvidiaDriverRoot"
KUBERNETES_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
# With a longer one, the names of an MPS release's DaemonSets would be cut to the same 63 characters.
MAX_RELEASE_NAME = 24
# The pods are kept to provisioned nodes, so they may tolerate whatever those carry.
TOLERATIONS = [{"operator": "Exists", "effect": "NoSchedule"}, {"key": "CriticalAddonsOnly", "operator": "Exists"}]
# NFD's master may run anywhere, so it names its taints: tolerating all would let it be placed on a node that is down.
USUAL_TAINTS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "nvidia.com/gpu")
# A node is validated while it has these. Only the master writes labels, and it may have no other node to run on.
TAINTS_OF_A_ROLL = ("node.kubernetes.io/unschedulable", GATE_TAINT, FENCE_TAINT)
OWNED_VALUES = {
    "config": "nvidia_device_plugin_config",
    "migStrategy": "gpu_mig_strategy",
    "namespaceOverride": "nvidia_device_plugin_namespace",
    "fullnameOverride": "nvidia_device_plugin_release",
    "nfd.enabled": "nvidia_device_plugin_nfd",
    "gfd.enabled": None,
    "devicePlugin.enabled": None,
    "runtimeClassName": None,
}


def check_settings(settings: ClusterSettings) -> None:
    names = (
        ("nvidia_device_plugin_namespace", settings["nvidia_device_plugin_namespace"], 63),
        ("nvidia_device_plugin_release", settings["nvidia_device_plugin_release"], MAX_RELEASE_NAME),
    )
    for setting, name, longest in names:
        if not KUBERNETES_NAME.fullmatch(name) or len(name) > longest:
            raise GpuError(f"{setting} is {name!r:.80}. Use up to {longest} lower-case letters, digits and hyphens.")
    if settings["nvidia_device_plugin_namespace"] == "default":
        raise GpuError("nvidia_device_plugin_namespace is default, which the chart refuses. Choose another.")
    nfd_choice(settings)
    _images(settings)
    for path, variable in OWNED_VALUES.items():
        section, __, key = path.rpartition(".")
        values = settings["nvidia_device_plugin_values"]
        table = (values.get(section) or {}) if section else values
        if not isinstance(table, Mapping):
            raise GpuError(f"In nvidia_device_plugin_values, {section} must be a mapping.")
        if key in table:
            instead = f"Use {variable}." if variable else "Remove it."
            raise GpuError(f"nvidia_device_plugin_values sets {path}, which the collection must decide. {instead}")


def nfd_choice(settings: ClusterSettings) -> str:
    return choice(settings["nvidia_device_plugin_nfd"], "nvidia_device_plugin_nfd", ("auto", "bundled", "existing"))


def configmap_name(settings: ClusterSettings) -> str:
    return f"{settings['nvidia_device_plugin_release']}-gpufleet-configs"


def wanted_releases(
    settings: ClusterSettings, configs: Iterable[str], chart_id: str, bundle_nfd: bool, with_cdi: Collection[str] = ()
) -> dict[str, Document]:
    """Values by release name, the main one first. `with_cdi` are the configs that use CDI."""
    main = settings["nvidia_device_plugin_release"]
    releases = {main: _values(settings, DEFAULT_CONFIG_NAME, chart_id, bundle_nfd, may_use_cdi=True)}
    for config in sorted(filter(is_mps, set(configs))):
        releases[release_for(main, config)] = _values(settings, config, chart_id, False, config in with_cdi)
    return releases


def _values(
    settings: ClusterSettings, default_config: str, chart_id: str, bundle_nfd: bool, may_use_cdi: bool
) -> Document:
    suggested: dict[str, object] = {
        "tolerations": TOLERATIONS,
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%"}},
        "nfd": {"worker": {"tolerations": TOLERATIONS}},
        # The plugin writes its CDI specification from the driver's files, which the chart mounts only if told where.
        **({DRIVER_ROOT: "/"} if may_use_cdi else {}),
    }
    own_values = settings["nvidia_device_plugin_values"]
    # With MIG on, the plugin needs MIG's monitor device, which toolkits 1.18 to 1.20.0 give to no container.
    # A privileged container has it anyway. An MPS release serves no MIG, and changing its values needs consent.
    if not is_mps(default_config) and "securityContext" not in own_values:
        suggested["securityContext"] = {"privileged": True}
    if bundle_nfd:
        suggested = merged(suggested, {"nfd": _nfd_placement()})
    required = {
        MARKER: {"format": FORMAT, "chart": chart_id},
        "config": {"name": configmap_name(settings), "default": default_config},
        "nodeSelector": {RELEASE_LABEL: release_for(settings["nvidia_device_plugin_release"], default_config)},
        "runtimeClassName": HANDLER,
        "gfd": {"enabled": True},
        "nfd": {"enabled": bundle_nfd},
    }
    values = merged(merged(merged(suggested, _images(settings)), own_values), required)
    return _with_master_through_rolls(values) if bundle_nfd else values


def _tolerating(taints: Iterable[str]) -> list[dict[str, str]]:
    return [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in taints]


def _nfd_placement() -> Document:
    """The job that prunes NFD's labels when the release is removed is placed like the master."""
    is_provisioned = {"matchExpressions": [{"key": RELEASE_LABEL, "operator": "Exists"}]}
    return {
        "master": {"tolerations": _tolerating(USUAL_TAINTS)},
        "gc": {"tolerations": _tolerating(USUAL_TAINTS)},
        "worker": {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [is_provisioned]}}}},
    }


def _with_master_through_rolls(values: Document) -> Document:
    """These go beside the user's own tolerations, which would otherwise replace them."""
    master = values["nfd"]["master"] or {}
    tolerations = (master.get("tolerations") or []) if isinstance(master, Mapping) else None
    if not isinstance(tolerations, list):
        raise GpuError("In nvidia_device_plugin_values, nfd.master must be a mapping, and its tolerations a list.")
    return merged(values, {"nfd": {"master": {"tolerations": [*tolerations, *_tolerating(TAINTS_OF_A_ROLL)]}}})


def _images(settings: ClusterSettings) -> Document:
    values: dict[str, object] = {}
    if image := image_values(settings, "nvidia_device_plugin_image"):
        values["image"] = image
    if image := image_values(settings, "nvidia_device_plugin_nfd_image"):
        values["nfd"] = {"image": image}
    if (image := image_values(settings, "nvidia_device_plugin_gfd_image")) and plugin_version(
        settings
    ) < FIRST_WITH_MPS:
        values["gfd"] = {"image": image}
    return values


def image_values(settings: ClusterSettings, variable: ImageVariable) -> Mapping[str, str]:
    if (image := settings[variable]) is None:
        return {}
    match = re.fullmatch(r"(?P<repository>([\w.-]+(:\d+)?/)?[\w./-]+)(:(?P<tag>[\w.-]+(@sha256:\w{64})?))?", image)
    if not match:
        raise GpuError(f"{variable} is {image!r:.200}. Write it like registry.example.com/name or name:tag.")
    return {key: value for key, value in match.groupdict().items() if value}
