"""The plugin's deviceListStrategy: how it tells the container runtime which cards a container gets."""

from __future__ import annotations

from typing import Any, Literal

from .plugin_config import ConfigDocument

Method = Literal["cdi", "volume-mounts", "envvar"]


def device_list_of(config: ConfigDocument) -> Any:
    """The config need not have been checked yet."""
    match config:
        case {"flags": {"plugin": {"deviceListStrategy": strategy}}}:
            return strategy
    return None


def method_of(device_list: object) -> Method:
    """Given several strategies, the plugin uses them all, so the one that needs least of the node counts."""
    names = str(device_list)
    return "cdi" if "cdi-" in names else "volume-mounts" if "volume-mounts" in names else "envvar"
