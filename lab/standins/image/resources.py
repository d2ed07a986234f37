"""Which devices the plugin registers under which names."""

from collections import defaultdict
from typing import NamedTuple

from . import Refused
from .config import Config
from .machine import Record

LIST_STRATEGIES = {"envvar", "volume-mounts", "cdi-annotations", "cdi-cri"}
ATTRIBUTES = ("memory_mib", "multiprocessors", "slices_gi", "slices_ci", "engines")


class Device(NamedTuple):
    id: str
    card: Record


def usable(machine: Record) -> list[Record]:
    return [gpu for gpu in machine["gpus"] if gpu["name"] != "NVIDIA DGX Display"]


def unshared(machine: Record, config: Config) -> dict[str, list[Device]]:
    found = defaultdict(list)
    for gpu in usable(machine):
        if not gpu["mig_enabled"] or config.strategy == "none":
            found["gpu"].append(Device(gpu.get("uuid", ""), gpu))
            continue
        for instance in gpu["mig_devices"]:
            if config.strategy == "mixed" and instance["slices_ci"] != instance["slices_gi"]:
                raise Refused(f"MIG profile '{instance['profile']}' does not match any resource patterns")
            name = "gpu" if config.strategy == "single" else "mig-" + instance["profile"].replace("+", ".")
            found[name].append(Device(instance.get("uuid", ""), gpu))
    return found


def advertised(machine: Record, config: Config) -> dict[str, list[Device]]:
    if not set(config.list_strategies) <= LIST_STRATEGIES:
        raise Refused("invalid --device-list-strategy option")
    if config.method == "mps" and config.strategy == "mixed":
        raise Refused("using --mig-strategy=mixed is not supported with MPS")
    if config.strategy == "single":
        _require_uniform(usable(machine))
    found = {}
    for name, devices in unshared(machine, config).items():
        if shares := config.shares_of(name):
            copies = [Device(f"{device.id}::{n}", device.card) for device in devices for n in range(max(shares))]
            suffix = ".shared" if config.rename else ""
            found[f"nvidia.com/{name}{suffix}"] = copies
        else:
            found[f"nvidia.com/{name}"] = devices
    return found


def served_by_mps(machine: Record, config: Config) -> bool:
    """Whether a control daemon with this config would serve the node's GPUs."""
    shares = config.shares_of("gpu") if config.method == "mps" else []
    for gpu in usable(machine) if shares else ():
        limit = 48 if float(gpu["compute_capability"]) >= 7.5 else 16
        if gpu["mig_enabled"]:
            raise Refused("MPS is not supported for MIG devices")
        if max(shares) > limit:
            raise Refused(f"maximum allowed replicas exceeded: {max(shares)} > {limit}")
    return bool(shares)


def _require_uniform(gpus: list[Record]) -> None:
    partitioned = [gpu for gpu in gpus if gpu["mig_enabled"]]
    if not all(gpu["mig_devices"] for gpu in partitioned):
        raise Refused("a device has no MIG devices configured")
    kinds = [[instance[key] for key in ATTRIBUTES] for gpu in partitioned for instance in gpu["mig_devices"]]
    if any(kind != kinds[0] for kind in kinds):
        raise Refused("more than one MIG device type present on node")
    if 0 < len(partitioned) < len(gpus):
        raise Refused("all devices on the node must be configured with the same migEnabled value")
