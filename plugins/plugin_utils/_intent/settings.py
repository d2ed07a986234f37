"""The collection's variables. The roles' argument specs are the one list of them, with types and defaults."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import is_unset
from .config_files import config_in
from .documents import read_file
from .intent import Intent, Settings, parse_intent
from .misspelt_variables import misread_values, misspelt_groups, misspelt_variables
from .own_config import checked
from .variable_types import typed

ROLES = Path(__file__).parents[3] / "roles"
# One cluster has one value of each of these.
FLEET_WIDE = (
    *(
        "gpu_kubeconfig",
        "gpu_kube_context",
        "gpu_roll_batch",
        "gpu_cdi",
        "gpu_validate_timeout",
        "gpu_validate_smoke_test",
    ),
    *(f"dcgm_exporter_{name}" for name in ("enabled", "version", "chart", "chart_repository", "image", "values")),
    *(
        f"nvidia_device_plugin_{name}"
        for name in (
            "version",
            "chart",
            "chart_repository",
            "namespace",
            "release",
            "image",
            "gfd_image",
            "nfd_image",
            "nfd",
            "values",
        )
    ),
)
# Read on import, so that each of Ansible's forked workers has them already.
OPTIONS: dict[str, dict[str, Any]] = {
    name: option
    for spec in sorted(ROLES.glob("*/meta/argument_specs.yml"))
    for name, option in yaml.load(spec.read_text(), yaml.CSafeLoader)["argument_specs"]["main"]["options"].items()
}


def read_settings(lookup: Callable[[str], Any]) -> Settings:
    """`lookup` gives a variable's value, or None. An empty one counts as unset."""
    settings = {}
    for name, option in OPTIONS.items():
        value = lookup(name)
        settings[name] = option.get("default") if is_unset(value) else typed(name, value, option["type"])
    if "@" in (settings["gpu_proxy"] or ""):
        raise GpuError(
            "gpu_proxy holds a password, which Ansible would show in verbose logs. "
            "Set such a proxy in the nodes' /etc/environment instead."
        )
    if settings["gpu_node_name"]:
        settings["gpu_node_name"] = settings["gpu_node_name"].lower()  # as kubelet registers it
    return settings


def near_misses(variables: Mapping[str, Any]) -> list[str]:
    """The warnings for one host's variables, Ansible's own among them."""
    return [
        *misspelt_variables(variables, OPTIONS),
        *misspelt_groups(variables.get("groups", {})),
        *misread_values(variables, OPTIONS),
    ]


def read_intent(settings: Settings, find_file: Callable[[str], str] = str) -> Intent:
    def read(variable: str, key_variable: str | None = None, check: Callable[[Any], Any] = lambda found: found) -> Any:
        if (given := settings[variable]) is None:
            return None
        try:
            source = read_file(find_file(given)) if variable.endswith("_file") else given
            return check(config_in(source, variable, key_variable, key_variable and settings[key_variable]))
        except GpuError as error:
            raise GpuError(f"{variable}: {error}") from error

    inline, from_file = (
        read(variable, "nvidia_device_plugin_config_key", checked)
        for variable in ("nvidia_device_plugin_config", "nvidia_device_plugin_config_file")
    )
    if inline is not None and from_file is not None:
        raise GpuError("nvidia_device_plugin_config and nvidia_device_plugin_config_file are both set. Keep one.")
    return parse_intent(settings, from_file if inline is None else inline, read("nvidia_mig_config_file"))
