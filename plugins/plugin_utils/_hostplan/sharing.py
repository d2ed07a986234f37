"""The plugin config that gives a node the sharing it asks for."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._base.values import Document
from ...module_utils._mig.solver import dotted
from .._intent.documents import fingerprint
from .._intent.intent import EVERY_RESOURCE, SharingIntent
from .._nvidia.capacity import expected_capacity, unshared_capacity
from .._nvidia.devices import compute_gpus, mig_devices
from .._nvidia.labels import expected_labels
from .._nvidia.plugin_config import FIRST_WITH_MPS, GPU, PREFIX, ConfigDocument, Version, parse_config

# From 0.18.2 every pod starts on the default config, so it has to start on any hardware.
DEFAULT_CONFIG_NAME = "default"
DEFAULT_CONFIG = {"version": "v1", "flags": {"migStrategy": "none"}}


def config_for(
    record: NodeRecord, intent: SharingIntent, version: Version, plugin_flags: Document | None = None
) -> ConfigDocument:
    """Raise on whatever the plugin or GFD would reject or silently ignore. A user's own flags beat `plugin_flags`."""
    is_own = intent.own_config is not None
    try:
        config = _generate(record, intent, version) if intent.own_config is None else dict(intent.own_config)
        _check(record, config, version)
    except GpuError as error:
        variables = "nvidia_device_plugin_config" if is_own else "gpu_replicas, gpu_sharing and gpu_mig_strategy"
        raise GpuError(f"{error} See {variables}.") from error
    if not plugin_flags:
        return config
    flags = config.get("flags") or {}
    own_flags = {key: value for key, value in (flags.get("plugin") or {}).items() if value is not None}
    return {**config, "flags": {**flags, "plugin": {**plugin_flags, **own_flags}}}


def config_name(config: ConfigDocument) -> str:
    """A name stands for one content for ever, so a config is never edited under a running plugin."""
    if config == DEFAULT_CONFIG:
        return DEFAULT_CONFIG_NAME
    sharing = config.get("sharing") or {}
    kind = "mps" if sharing.get("mps") else "time-slicing" if sharing.get("timeSlicing") else "unshared"
    return f"{kind}-{fingerprint(config)}"


def is_mps(name: str | None) -> bool:
    return bool(name and name.startswith("mps-"))


def describe_sharing(config: ConfigDocument, version: Version) -> str:
    parsed = parse_config(config, version)
    counts = sorted({count for __, count in parsed.sharing.entries})
    parts = [f"MIG {parsed.strategy}"] if parsed.strategy != "none" else []
    parts += [f"{parsed.sharing.method} x{'/'.join(map(str, counts))}"] if counts else []
    return ", ".join(parts) or "none"


def _generate(record: NodeRecord, intent: SharingIntent, version: Version) -> ConfigDocument:
    gpus = compute_gpus(record)
    strategy = intent.strategy or ("mixed" if any(gpu.get("mig_enabled") for gpu in gpus) else "none")
    config: dict[str, object] = {"version": "v1", "flags": {"migStrategy": strategy}}
    replicas = dict.fromkeys(unshared_capacity(gpus, strategy, version), intent.replicas.get(EVERY_RESOURCE, 1))
    profiles = {dotted(device.get("profile") or "") for _gpu, device in mig_devices(gpus, version)}
    named: dict[str, int] = {}
    for key, count in intent.replicas.items():
        resource = GPU if key == "gpu" or (strategy == "single" and key in profiles) else f"{PREFIX}mig-{key}"
        if key != EVERY_RESOURCE and named.setdefault(resource, count) != count:
            raise GpuError("Under the single strategy, gpu and the profile are one resource. Give it one number.")
    entries = [{"name": name, "replicas": count} for name, count in sorted((replicas | named).items()) if count > 1]
    if entries:
        block: dict[str, object] = {"resources": entries}
        if intent.rename:
            block["renameByDefault"] = True
        if intent.one_per_request is not None:
            block["failRequestsGreaterThanOne"] = intent.one_per_request
        config["sharing"] = {"mps" if intent.method == "mps" else "timeSlicing": block}
    return config


def _check(record: NodeRecord, config: ConfigDocument, version: Version) -> None:
    parsed = parse_config(config, version)
    mps = (config.get("sharing") or {}).get("mps")
    if mps and version < FIRST_WITH_MPS:
        raise GpuError("Chart 0.14 has no MPS and would offer the GPUs unshared. Raise nvidia_device_plugin_version.")
    if mps and mps.get("failRequestsGreaterThanOne") is False and version < (0, 20, 0):
        raise GpuError("Before 0.20.0, MPS fails requests for more than one share whatever the config says.")
    expected_capacity(record, parsed, version)
    expected_labels(record, parsed, version)
    present = unshared_capacity(compute_gpus(record), parsed.strategy, version)
    for resource, _count in parsed.sharing.entries:
        if resource not in present:
            offered = ", ".join(present) or "nothing"
            raise GpuError(f"The plugin would ignore the shares of {resource}, as this node offers {offered}.")
        if len(parsed.sharing.replicas(resource)) > 1:
            raise GpuError(f"{resource} has two sharing entries, and the plugin and GFD would each take another.")
