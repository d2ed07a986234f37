"""The resources that NVIDIA's device plugin registers on a node."""

from __future__ import annotations

import re
from collections import Counter

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, MigDevice, NodeRecord, empty_gpus
from ...module_utils._mig.solver import dotted, slices
from .devices import FIRST_TO_ALLOW_NO_MEMORY, compute_gpus, has_card_without_memory_size, mig_devices
from .plugin_config import FIRST_WITH_MPS, GPU, PREFIX, PluginConfig, Version

FIRST_TO_READ_MEMORY = (0, 15, 0)
FIRST_TO_ALLOW_EMPTY_GPUS = (0, 16, 0)
FIRST_WITH_EXACT_PROFILES = (0, 20, 0)
MIG_ATTRIBUTES = ("memory_mib", "multiprocessors", "slices_gi", "slices_ci", "engines")


def expected_capacity(record: NodeRecord, config: PluginConfig, version: Version) -> dict[str, int]:
    """Raise where the plugin would not register."""
    _check_flags(config, version)
    gpus = compute_gpus(record)
    if FIRST_TO_READ_MEMORY <= version < FIRST_TO_ALLOW_NO_MEMORY and has_card_without_memory_size(gpus):
        raise GpuError(
            "From 0.15.0 to 0.17.3 the plugin exits on a GPU that reports no memory size, as a GB10 does. "
            "Use 0.17.4 or later."
        )
    if config.sharing.method == "mps":
        _check_mps(gpus, config)
    capacity = {}
    for resource, count in unshared_capacity(gpus, config.strategy, version).items():
        replicas = config.sharing.replicas(resource)
        name = f"{resource}.shared" if replicas and config.sharing.rename else resource
        capacity[name] = count * max(replicas, default=1)
    return capacity


def unshared_capacity(gpus: list[Gpu], strategy: str, version: Version) -> Counter[str]:
    if strategy == "none":
        return Counter(GPU for _gpu in gpus)
    devices = [device for _gpu, device in mig_devices(gpus, version)]
    whole = [gpu for gpu in gpus if not gpu.get("mig_enabled")]
    if empty_gpus(gpus) and (strategy == "single" or version < FIRST_TO_ALLOW_EMPTY_GPUS):
        raise GpuError(f"A GPU has MIG on and no instances, which stops the plugin under the {strategy} strategy.")
    if strategy == "mixed":
        return Counter([GPU] * len(whole) + [_mig_resource(device, version) for device in devices])
    if any(_attributes(device) != _attributes(devices[0]) for device in devices):
        kinds = ", ".join(sorted({device.get("profile") or "unnamed" for device in devices}))
        raise GpuError(f"The single strategy needs all MIG instances alike, and these differ: {kinds}. Use mixed.")
    if devices and whole:
        raise GpuError("The single strategy needs MIG on for every GPU of the node or for none. Use mixed.")
    return Counter(GPU for _device in devices or whole)


def _attributes(device: MigDevice) -> object:
    # A planned instance has only a name. One that exists is judged by its attributes, as the plugin does.
    return [device.get(key) for key in MIG_ATTRIBUTES] if device.get("memory_mib") else device.get("profile")


def _mig_resource(device: MigDevice, version: Version) -> str:
    profile = device.get("profile")
    if not profile:
        raise GpuError("The record does not name its MIG profiles, which the mixed strategy needs. Use gpu_facts.")
    gpu_slices, compute_slices = slices(profile)
    if version < FIRST_WITH_EXACT_PROFILES:
        profile = re.sub(r"^\d+c\.|(?<=gb).*", "", profile)
    elif compute_slices != gpu_slices:
        raise GpuError(f"Under the mixed strategy the plugin exits on the compute instance {profile}.")
    return f"{PREFIX}mig-{dotted(profile)}"


def _check_flags(config: PluginConfig, version: Version) -> None:
    list_strategies = ("envvar", "volume-mounts", "cdi-annotations", "cdi-cri")
    choices = {
        "deviceListStrategy": list_strategies if version >= FIRST_WITH_MPS else list_strategies[:-1],
        "deviceIDStrategy": ("uuid", "index"),
    }
    if version >= FIRST_WITH_EXACT_PROFILES:
        choices["sharedDevicesAllocationPolicy"] = ("distributed", "packed")
    for flag, allowed in choices.items():
        value = config.plugin_flags.get(flag.lower())
        given = value if isinstance(value, list) else [value]
        if value is not None and any(choice not in allowed for choice in given):
            raise GpuError(f"{flag} is {value!r}. It must be one of {', '.join(allowed)}.")


def _check_mps(gpus: list[Gpu], config: PluginConfig) -> None:
    if any(gpu.get("mig_enabled") for gpu in gpus):
        raise GpuError("MPS does not work on a node with MIG on. Use time-slicing, or turn MIG off.")
    if config.strategy == "mixed":
        raise GpuError("The plugin refuses MPS under the mixed strategy. Use the strategy none.")
    replicas = config.sharing.replicas(GPU)
    if not replicas:
        raise GpuError(f"The mps block does not name {GPU}, so no daemon starts and the plugin waits for ever.")
    for gpu in gpus:
        limit = 48 if _is_turing_or_later(gpu) else 16
        if max(replicas) > limit:
            raise GpuError(f"MPS allows {limit} replicas on {gpu.get('name') or 'this card'}, not {max(replicas)}.")


def _is_turing_or_later(gpu: Gpu) -> bool:
    if capability := gpu.get("compute_capability"):
        return float(capability) >= 7.5
    return int(gpu.get("pci_device") or "ffff", 16) >= 0x1E00
