"""The collection's variables. The roles' argument specs are the one list of them, with types and defaults."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document, is_unset
from .config_files import config_in
from .documents import fingerprint, read_file
from .hooks import checked_hook
from .intent import Hooks, Intent, parse_intent
from .misspelt_variables import misread_values, misspelt_groups, misspelt_variables
from .own_config import checked
from .setting_types import FLEET_WIDE, ClusterSettings, Settings
from .signing_key import read_signing_key
from .variable_types import typed

ROLES = Path(__file__).parents[3] / "roles"
CONFIG_KEY = "nvidia_device_plugin_config_key"
# Read on import, so that each of Ansible's forked workers has them already.
OPTIONS: dict[str, Document] = {
    name: option
    for spec in sorted(ROLES.glob("*/meta/argument_specs.yml"))
    for name, option in yaml.load(spec.read_text(), yaml.CSafeLoader)["argument_specs"]["main"]["options"].items()
}


def read_settings(lookup: Callable[[str], Any]) -> Settings:
    """`lookup` gives a variable's value, or None. An empty one counts as unset."""
    values = {}
    for name, option in OPTIONS.items():
        value = lookup(name)
        values[name] = option.get("default") if is_unset(value) else typed(name, value, option["type"])
    settings = cast(Settings, values)
    if "@" in (settings["gpu_proxy"] or ""):
        raise GpuError(
            "gpu_proxy holds a password, which Ansible would show in verbose logs. "
            "Set such a proxy in the nodes' /etc/environment instead."
        )
    if settings["gpu_node_name"]:
        settings["gpu_node_name"] = settings["gpu_node_name"].lower()  # as kubelet registers it
    if settings["kubeadm_cluster_enabled"] and not settings["gpu_kubeconfig"]:
        settings["gpu_kubeconfig"] = settings["kubeadm_cluster_kubeconfig"]
    return settings


def fleet_wide_digests(settings: ClusterSettings) -> dict[str, str]:
    """By variable, of those that are not at their default. The values may hold credentials."""
    values: Mapping[str, object] = settings
    return {name: fingerprint(values[name]) for name in FLEET_WIDE if values[name] != OPTIONS[name].get("default")}


def near_misses(variables: Mapping[str, Any]) -> list[str]:
    """The warnings for one host's variables, Ansible's own among them."""
    return [
        *misspelt_variables(variables, OPTIONS),
        *misspelt_groups(variables.get("groups", {})),
        *misread_values(variables, OPTIONS),
    ]


def read_intent(settings: Settings, find_file: Callable[[str], str] = str) -> Intent:
    inline, path = settings["nvidia_device_plugin_config"], settings["nvidia_device_plugin_config_file"]
    key, own_config = settings["nvidia_device_plugin_config_key"], None
    if inline is not None and path is not None:
        raise GpuError("nvidia_device_plugin_config and nvidia_device_plugin_config_file are both set. Keep one.")
    if inline is not None:
        with _naming("nvidia_device_plugin_config") as name:
            own_config = checked(config_in(inline, name, CONFIG_KEY, key))
    if path is not None:
        with _naming("nvidia_device_plugin_config_file") as name:
            own_config = checked(config_in(read_file(find_file(path)), name, CONFIG_KEY, key))
    mig_parted = read_mig_parted(settings, find_file)
    hooks = Hooks(before=None, after=None)
    if before := settings["gpu_roll_before"]:
        with _naming("gpu_roll_before"):
            hooks["before"] = checked_hook(find_file(before))
    if after := settings["gpu_roll_after"]:
        with _naming("gpu_roll_after"):
            hooks["after"] = checked_hook(find_file(after))
    pair = read_signing_key(settings, find_file)
    certificate = pair.digest if pair else None
    return parse_intent(settings, fleet_wide_digests(settings), own_config, mig_parted, hooks, certificate)


def read_mig_parted(settings: Settings, find_file: Callable[[str], str]) -> object:
    if not (path := settings["nvidia_mig_config_file"]):
        return None
    with _naming("nvidia_mig_config_file") as name:
        return config_in(read_file(find_file(path)), name)


@contextmanager
def _naming(variable: str) -> Iterator[str]:
    try:
        yield variable
    except GpuError as error:
        raise GpuError(f"{variable}: {error}") from error
