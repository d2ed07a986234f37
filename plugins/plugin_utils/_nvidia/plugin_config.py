"""A plugin config file, read as NVIDIA's plugin and GFD read it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document

VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})([-+].*)?")
PREFIX = "nvidia.com/"
GPU = f"{PREFIX}gpu"
STRATEGIES = ("none", "single", "mixed")
DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
DEVICE_REFERENCE = re.compile(r"\d+(:\d+)?|(GPU|MIG|MIG-GPU)-[0-9a-fA-F-]{32,36}(/\d+/\d+)?")

Version = tuple[int, ...]
ConfigDocument = Document  # the plugin's config file
OLDEST_VERSION = (0, 14, 3)
FIRST_WITH_MPS = (0, 15, 0)


class Sharing(NamedTuple):
    method: str = "none"
    entries: tuple[tuple[str, int], ...] = ()
    rename: bool = False

    def replicas(self, resource: str) -> list[int]:
        return [count for name, count in self.entries if name == resource]


class PluginConfig(NamedTuple):
    strategy: str
    sharing: Sharing
    plugin_flags: Mapping[str, Any]  # keys in lower case


def parse_version(version: object) -> Version:
    match = VERSION.fullmatch(str(version).strip().lower())
    if not match:
        raise GpuError(f"{version!r} is not a plugin version. Write all three parts, like 0.20.0.")
    parsed = tuple(map(int, match.groups()[:3]))
    if parsed < OLDEST_VERSION:
        raise GpuError(f"Plugin {version} is too old. Use 0.14.3 or later.")
    return parsed


def parse_config(config: object, version: Version) -> PluginConfig:
    """Raise where both programs would exit."""
    top = _section(config, "the config")
    if top.get("version") not in (None, "", "v1"):
        raise GpuError(f"The config's version is {top['version']!r}, and only v1 exists.")
    flags, sharing = _section(top.get("flags"), "flags"), _section(top.get("sharing"), "sharing")
    strategy = "none" if flags.get("migstrategy") is None else flags["migstrategy"]
    if strategy not in STRATEGIES:
        raise GpuError(f"migStrategy is {strategy!r}. It must be one of {', '.join(STRATEGIES)}.")
    for patterns in _section(top.get("resources"), "resources").values():
        for pattern in patterns if isinstance(patterns, list) else ():
            if not isinstance(pattern, Mapping) or "pattern" not in pattern:
                raise GpuError("Each entry under the top-level resources needs a pattern and a name.")
            _resource_name(pattern.get("name"))
    shared = _sharing("time-slicing", sharing["timeslicing"]) if "timeslicing" in sharing else Sharing()
    if sharing.get("mps") is not None and version >= FIRST_WITH_MPS:
        shared = _sharing("mps", sharing["mps"])
    return PluginConfig(strategy, shared, _section(flags.get("plugin"), "flags.plugin"))


def is_count(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _section(value: object, where: str) -> Document:
    """Go matches these keys in any letter case, though not those inside a sharing block."""
    if value is not None and not isinstance(value, Mapping):
        raise GpuError(f"In the plugin config, {where} must be a mapping.")
    return {str(key).lower(): item for key, item in (value or {}).items()}


def _sharing(method: str, block: object) -> Sharing:
    if not isinstance(block, Mapping) or not isinstance(block.get("resources"), list) or not block["resources"]:
        raise GpuError(f"The {method} block lists no resources. For no sharing, leave the block out.")
    for switch in ("renameByDefault", "failRequestsGreaterThanOne"):
        if not isinstance(block.get(switch), (bool, type(None))):
            raise GpuError(f"{switch} must be true or false, without quotes.")
    return Sharing(method, tuple(_entry(entry) for entry in block["resources"]), bool(block.get("renameByDefault")))


def _entry(entry: object) -> tuple[str, int]:
    if not isinstance(entry, Mapping) or "name" not in entry:
        raise GpuError("A sharing entry has no name.")
    name, replicas = _resource_name(entry["name"]), entry.get("replicas")
    if not isinstance(replicas, int) or replicas < 2:
        raise GpuError(f"The replicas of {name} must be a number of 2 or more, without quotes; found {replicas!r}.")
    if "rename" in entry:
        _resource_name(entry["rename"])
    devices = entry.get("devices", "all")
    listed = isinstance(devices, list) and all(DEVICE_REFERENCE.fullmatch(str(device)) for device in devices)
    if not (listed or devices == "all" or (is_count(devices) and devices > 0)):
        raise GpuError(f"The devices of {name} must be all, a count or a list; found {devices!r}.")
    return name, replicas


def _resource_name(name: object) -> str:
    short = name.removeprefix(PREFIX) if isinstance(name, str) else ""
    if len(PREFIX + short) > 63 or not DNS_NAME.fullmatch(short):
        raise GpuError(f"{name!r} is not a valid resource name: use lower case, a dot for a plus, and no other vendor.")
    return PREFIX + short
