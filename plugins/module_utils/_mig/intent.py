"""Every form of gpu_mig, as one list of rules."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._base.values import switch, whole_number, word
from .solver import DISABLED, PROFILE_NAME, Layout

ENTRY_KEYS = ("devices", "device-filter", "layout", "mig-enabled", "mig-devices")
MAX_GPU_INDEX = 63


class MigRule(NamedTuple):
    layout: Layout
    indexes: frozenset[int] | None = None  # None: all
    pci_devices: frozenset[str] = frozenset()  # empty: any

    def covers(self, index: int, pci_device: str | None) -> bool:
        return (self.indexes is None or index in self.indexes) and (
            not self.pci_devices or pci_device in self.pci_devices
        )


def parse_mig(value: object, mig_parted_file: object = None) -> list[MigRule]:
    if mig_parted_file is not None:
        value = _selected(value, mig_parted_file)
    if value is None:
        return []
    if not isinstance(value, list):
        return [MigRule(parse_layout(value))]
    return [
        _entry(entry) if _is_entry(entry) else MigRule(parse_layout(entry), frozenset([position]))
        for position, entry in enumerate(value)
    ]


def parse_layout(value: object) -> Layout:
    if isinstance(value, Mapping):
        layout: dict[str, int] = {}
        for name, count in value.items():
            if parse_profile(name) in layout:
                raise GpuError(f"gpu_mig names {parse_profile(name)} twice. Give each profile once.")
            layout[parse_profile(name)] = whole_number(count, f"gpu_mig's count of {name}", 0, 64)
        if not any(layout.values()):
            raise GpuError(
                "gpu_mig asks for no instances. Use all-disabled for MIG off, or all-enabled for MIG on and empty."
            )
        return layout
    name = word(value)
    if name in (DISABLED, "all-enabled", "all-balanced"):
        return name
    if name.startswith("all-") and PROFILE_NAME.fullmatch(name[4:]):
        return f"all-{parse_profile(name[4:])}"
    raise GpuError(
        f"gpu_mig is {value!r:.60}. Set it to all-disabled, all-enabled, all-balanced, all-PROFILE (like all-1g.10gb), "
        "a map of profile to count, or a list of per-GPU entries."
    )


def parse_profile(name: object) -> str:
    profile = word(name).removeprefix("nvidia.com/").removeprefix("mig-")
    match = PROFILE_NAME.fullmatch(profile)
    if not match or match[1]:
        raise GpuError(f"gpu_mig names {name!r:.60}, which is not a GPU instance profile like 1g.10gb or 1g.10gb+me.")
    return profile


def _selected(name: object, document: object) -> object:
    configs = document.get("mig-configs") if isinstance(document, Mapping) else None
    if not isinstance(document, Mapping) or not isinstance(configs, Mapping) or word(document.get("version")) != "v1":
        raise GpuError("nvidia_mig_config_file is not a mig-parted config: it needs `version: v1` and `mig-configs`.")
    if name is None or isinstance(name, (Mapping, list)):
        return name
    by_name = {word(key): entries for key, entries in configs.items()}
    if word(name) in by_name:
        return by_name[word(name)]
    if not word(name).startswith("all-"):
        raise GpuError(
            f"gpu_mig is {name!r:.60}, which nvidia_mig_config_file lacks. It has {', '.join(map(str, configs))}."
        )
    return name


def _is_entry(entry: object) -> bool:
    return isinstance(entry, Mapping) and any(word(key).replace("_", "-") in ENTRY_KEYS for key in entry)


def _entry(given: Mapping[Any, Any]) -> MigRule:
    entry = {word(key).replace("_", "-"): value for key, value in given.items()}
    if unknown := entry.keys() - set(ENTRY_KEYS):
        raise GpuError(f"An entry of gpu_mig has the key {min(unknown)}. Its keys may be {', '.join(ENTRY_KEYS)}.")
    devices, indexes = entry.get("devices", "all"), None
    if word(devices) != "all":
        indexes = frozenset(
            whole_number(index, "A GPU index in gpu_mig", 0, MAX_GPU_INDEX) for index in _listed(devices)
        )
    return MigRule(_entry_layout(entry), indexes, frozenset(map(_pci_device, _listed(entry.get("device-filter")))))


def _entry_layout(entry: Mapping[str, Any]) -> Layout:
    instances = entry.get("mig-devices")
    if ("layout" in entry) == ("mig-enabled" in entry or "mig-devices" in entry):
        raise GpuError("An entry of gpu_mig needs either layout, or mig-enabled and mig-devices.")
    if "layout" in entry:
        return parse_layout(entry["layout"])
    if switch(entry.get("mig-enabled", True), "mig-enabled in gpu_mig"):
        return parse_layout(instances or "all-enabled")
    if instances:
        raise GpuError("An entry of gpu_mig has mig-devices beside mig-enabled: false. Remove one of them.")
    return DISABLED


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _pci_device(device_filter: object) -> str:
    # YAML reads an unquoted 0x20B010DE as a number.
    text = f"{device_filter:#010x}" if isinstance(device_filter, int) else word(device_filter)
    match = re.fullmatch(r"0x([0-9a-f]{4})10de", text)
    if not match:
        raise GpuError(f"A device-filter in gpu_mig is {device_filter!r:.60}. Write it like 0x20B010DE.")
    return match[1]
