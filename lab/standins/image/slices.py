"""The ResourceSlice that NVIDIA's DRA driver publishes for a machine, with whole GPUs and static MIG."""

from .machine import Record

DRIVER = "gpu.nvidia.com"
ARCHITECTURES = {"6": "Pascal", "7": "Volta", "7.5": "Turing", "8": "Ampere", "8.9": "Ada Lovelace", "9": "Hopper"}


def resource_slice(node: str, machine: Record) -> Record:
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices(machine)}
    return {"metadata": {"generateName": f"00000-{DRIVER}-{node}-"}, "spec": spec}


def devices(machine: Record) -> list[Record]:
    """A card in MIG mode gives only its instances."""
    found = []
    for minor, gpu in enumerate(machine["gpus"]):
        if not gpu["mig_enabled"]:
            found.append(_device(f"gpu-{minor}", machine, gpu, gpu["memory_mib"], type="gpu", uuid=gpu["uuid"]))
        for number, instance in enumerate(gpu["mig_devices"]):
            profile, uuid = instance["profile"], instance.get("uuid") or f"MIG-{gpu['uuid'][4:-1]}{number}"
            name = f"gpu-{minor}-mig-{profile.replace('.', '').replace('+', '-')}-0-{number}"
            texts = {"type": "mig", "uuid": uuid, "parentUUID": gpu["uuid"], "profile": profile}
            found.append(_device(name, machine, gpu, instance.get("memory_mib") or 1, **texts))
    return found


def _device(name: str, machine: Record, gpu: Record, memory_mib: int, **texts: str) -> Record:
    attributes = {
        key: {"string": text}
        for key, text in {**texts, "productName": gpu["name"], "architecture": _architecture(gpu)}.items()
    }
    attributes["driverVersion"] = {"version": _semantic(machine["driver_version"])}
    attributes["cudaComputeCapability"] = {"version": _semantic(gpu["compute_capability"])}
    return {"name": name, "attributes": attributes, "capacity": {"memory": {"value": f"{memory_mib}Mi"}}}


def _architecture(gpu: Record) -> str:
    capability = gpu["compute_capability"]
    return ARCHITECTURES.get(capability) or ARCHITECTURES.get(capability.partition(".")[0], "Blackwell")


def _semantic(version: str) -> str:
    """580.95.05 becomes 580.95.5, and 8.0 becomes 8.0.0."""
    return ".".join(str(int(part)) for part in [*version.split("."), "0"][:3])
