"""The labels that GFD publishes."""

import re
from collections import Counter

from . import Refused
from .config import Config
from .machine import Record
from .resources import usable

FAMILY_FROM = (
    (10, "blackwell"),
    (9, "hopper"),
    (8.9, "ada-lovelace"),
    (8, "ampere"),
    (7.5, "turing"),
    (7, "volta"),
    (6, "pascal"),
    (5, "maxwell"),
    (3, "kepler"),
)


def publish(machine: Record, config: Config) -> dict[str, str]:
    gpus = usable(machine)
    if not gpus:
        return {"nvidia.com/vgpu.present": "false"}
    if config.method == "mps" and any(gpu["mig_enabled"] for gpu in gpus):
        raise Refused("MPS sharing is not supported for mig devices")
    classes = {gpu["pci_class"] for gpu in gpus}
    labels: Record = {
        "gpu.machine": _clean(machine["machine"]),
        "gpu.mode": "compute" if classes == {"0x030200"} else "graphics" if classes == {"0x030000"} else "unknown",
        "mig.capable": any(gpu["mig_capable"] for gpu in gpus),
        "mps.capable": config.method == "mps",
        "vgpu.present": False,
        **_versions(machine),
    }
    # Each model overwrites the last, and those with MIG off come last.
    for gpu in sorted(gpus, key=lambda gpu: not gpu["mig_enabled"]):
        labels |= _card(gpu, sum(other["name"] == gpu["name"] for other in gpus), config)
    if config.strategy != "none":
        labels |= {"mig.strategy": config.strategy, **_instances(gpus, config)}
    return {
        f"nvidia.com/{key}": str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in labels.items()
    }


def _clean(text: str) -> str:
    return "-".join(re.sub(r"[^\w. -]", "", text, flags=re.ASCII).split())


def _versions(machine: Record) -> Record:
    driver, cuda = [*machine["driver_version"].split("."), ""], machine["cuda_version"].split(".")
    labels = {"cuda.driver.rev": driver[2], "cuda.driver-version.revision": driver[2]}
    for part, numbers, full in (
        ("driver", driver, machine["driver_version"]),
        ("runtime", cuda, machine["cuda_version"]),
    ):
        labels[f"cuda.{part}-version.full"] = full
        for prefix in (part, f"{part}-version"):
            labels |= {f"cuda.{prefix}.major": numbers[0], f"cuda.{prefix}.minor": numbers[1]}
    return labels


def _resource(name: str, product: str, count: int, config: Config) -> Record:
    replicas = [*config.shares_of(name), 1][0]
    if replicas > 1 and not config.rename:
        product += "-SHARED"
    return {
        f"{name}.product": product,
        f"{name}.count": count,
        f"{name}.replicas": replicas,
        f"{name}.sharing-strategy": config.method if replicas > 1 else "none",
    }


def _card(gpu: Record, count: int, config: Config) -> Record:
    labels = _resource("gpu", _clean(gpu["name"]), count, Config() if gpu["mig_enabled"] else config)
    if gpu["mig_enabled"]:
        labels["gpu.replicas"] = 0
    if gpu["memory_mib"]:
        labels["gpu.memory"] = gpu["memory_mib"]
    labels["gpu.compute.major"], labels["gpu.compute.minor"] = gpu["compute_capability"].split(".")
    labels["gpu.family"] = next(name for first, name in FAMILY_FROM if float(gpu["compute_capability"]) >= first)
    return labels


def _instances(gpus: list[Record], config: Config) -> Record:
    partitioned = [gpu for gpu in gpus if gpu["mig_enabled"]]
    pairs = [(gpu, instance) for gpu in partitioned for instance in gpu["mig_devices"]]
    counts = Counter(instance["profile"] for _, instance in pairs)
    if (
        config.strategy == "single"
        and partitioned
        and (len(counts) != 1 or not all(gpu["mig_devices"] for gpu in gpus))
    ):
        zeros = dict.fromkeys(("gpu.count", "gpu.replicas", "gpu.memory"), 0)
        return {"gpu.product": f"{_clean(partitioned[0]['name'])}-MIG-INVALID", "gpu.sharing-strategy": "", **zeros}
    labels: Record = {}
    for gpu, instance in reversed(pairs):
        profile = instance["profile"].replace("+", ".")
        name = "gpu" if config.strategy == "single" else f"mig-{profile}"
        labels |= _resource(name, f"{_clean(gpu['name'])}-MIG-{profile}", counts[instance["profile"]], config)
        labels |= {f"{name}.engines.{engine}": count for engine, count in instance["engines"].items()}
        labels[f"{name}.memory"], labels[f"{name}.multiprocessors"] = (
            instance["memory_mib"],
            instance["multiprocessors"],
        )
        labels[f"{name}.slices.gi"], labels[f"{name}.slices.ci"] = instance["slices_gi"], instance["slices_ci"]
    return labels
