"""What validation needs of a host's variables, in a form that may leave the controller. It holds no credential."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypedDict

from .._nvidia.plugin_config import ConfigDocument
from .intent import Hooks, Intent, parse_intent
from .setting_types import Settings
from .settings import OPTIONS, read_intent, read_mig_parted, read_settings

# None of these names a file or an address, so a bundle from anywhere can set them.
VARIABLES = (
    *("gpu_stack", "gpu_replicas", "gpu_sharing", "gpu_mig", "gpu_mig_strategy", "gpu_count", "gpu_node_name"),
    *("gpu_isolation", "gpu_cdi", "gpu_rdma", "gpu_rdma_subnet_manager", "gpu_rdma_soft_roce", "dcgm_exporter_enabled"),
    *("nvidia_container_toolkit_version", "nvidia_container_toolkit_default_runtime"),
    *("nvidia_device_plugin_version", "nvidia_device_plugin_release", "nvidia_device_plugin_gate"),
    *("nvidia_device_plugin_rename_by_default", "nvidia_device_plugin_fail_requests_greater_than_one"),
    *("nvidia_driver_source", "nvidia_driver_branch", "nvidia_driver_version", "nvidia_driver_modules"),
    *("nvidia_driver_adopt", "nvidia_driver_module_options", "nvidia_driver_compute_mode"),
    *("nvidia_driver_power_limit", "nvidia_driver_fabric_manager", "nvidia_driver_unattended_kernels"),
)


class PortableIntent(TypedDict):
    variables: dict[str, object]  # those that are not at their default
    plugin_config: ConfigDocument | None
    mig_parted: object
    device_list: object
    certificate: str | None  # a digest


NO_INTENT = PortableIntent(variables={}, plugin_config=None, mig_parted=None, device_list=None, certificate=None)


def portable_intent(settings: Settings, find_file: Callable[[str], str]) -> PortableIntent:
    values: Mapping[str, object] = settings
    intent = read_intent(settings, find_file)
    return {
        "variables": {name: values[name] for name in VARIABLES if values[name] != OPTIONS[name].get("default")},
        "plugin_config": intent.sharing.own_config,
        "mig_parted": read_mig_parted(settings, find_file),
        "device_list": settings["nvidia_device_plugin_values"].get("deviceListStrategy"),
        "certificate": intent.driver.certificate,
    }


def settings_from(portable: PortableIntent) -> Settings:
    settings = read_settings(lambda name: portable["variables"].get(name) if name in VARIABLES else None)
    settings["nvidia_device_plugin_values"] = {"deviceListStrategy": portable["device_list"]}
    return settings


def intent_from(portable: PortableIntent) -> Intent:
    hooks = Hooks(before=None, after=None)
    settings, config = settings_from(portable), portable["plugin_config"]
    return parse_intent(settings, {}, config, portable["mig_parted"], hooks, portable["certificate"])
