"""The simulated hardware, as the runtime shows it to a container."""

import fcntl
import os
from pathlib import Path
from typing import Any

from . import Refused

SIM = Path("/var/lib/gpu-sim")
MIG_MONITOR = Path("/dev/nvidia-caps/nvidia-cap2")
UVM = Path("/dev/nvidia-uvm")
Record = dict[str, Any]


def read(root: Path = Path("/")) -> Record:
    """Describe the machine in the form that the recorded cases use. `root` is where the driver's files are."""
    sim = root / SIM.relative_to("/")
    if not (sim / "driver_version").exists():
        raise Refused("failed to initialize NVML: ERROR_LIBRARY_NOT_FOUND")
    cuda = int(_text(sim / "cuda_version"))
    product = Path("/sys/class/dmi/id/product_name")
    return {
        "gpus": [_card(folder) for folder in sorted(sim.glob("gpu[0-9]*")) if _device(folder, root).exists()],
        "driver_version": _text(sim / "driver_version"),
        "cuda_version": f"{cuda // 1000}.{cuda % 1000 // 10}",
        "machine": _text(product) if product.exists() else "unknown",
    }


def hold(gpus: list[Record], root: Path = Path("/")) -> None:
    """Keep the cards open for the life of the process, as a CUDA or NVML client does."""
    for gpu in gpus:
        os.open(_device(gpu["folder"], root), os.O_RDONLY)
        fcntl.flock(os.open(gpu["folder"], os.O_RDONLY), fcntl.LOCK_SH)


def device_files(gpus: list[Record]) -> dict[str, list[str]]:
    """What a container needs for each card and each MIG device, by UUID."""
    files = {}
    for gpu in gpus:
        number = int(gpu["folder"].name[3:])
        files[gpu["uuid"]] = card = [f"/dev/nvidia{number}"]
        for device in gpu["mig_devices"]:
            minor = 3 + 2 * (9 * number + int(device["uuid"][-1]) + 1)
            files[device["uuid"]] = [*card, *(f"/dev/nvidia-caps/nvidia-cap{cap}" for cap in (minor, minor + 1))]
    return files


def may_monitor(gpus: list[Record]) -> bool:
    """With MIG on, NVML tells a card's memory only to a container that has the monitor device."""
    return MIG_MONITOR.exists() or not any(gpu["mig_enabled"] for gpu in gpus)


def start_cuda() -> None:
    if not UVM.exists():
        raise Refused("cuInit: CUDA_ERROR_UNKNOWN (999)")


def has_fault(name: str) -> bool:
    return (SIM / name).exists()


def _text(path: Path) -> str:
    return path.read_text().strip()


def _device(folder: Path, root: Path) -> Path:
    return root / f"dev/nvidia{folder.name[3:]}"


def _card(folder: Path) -> Record:
    profiles = {line.split()[0]: line.split() for line in _text(folder / "mig_profiles").splitlines()}
    uuid = _text(folder / "uuid")
    devices = []
    for line in _text(folder / "instances").splitlines():
        name, start, has_compute = line.split()
        slices, (memory, multiprocessors, *engines) = int(profiles[name][3]), map(int, profiles[name][7:])
        if has_compute == "1":
            devices.append(
                {
                    "uuid": f"MIG-{uuid[:35]}{start}",
                    "profile": name,
                    "memory_mib": memory,
                    "multiprocessors": multiprocessors,
                    "slices_gi": slices,
                    "slices_ci": slices,
                    "engines": dict(zip(("copy", "decoder", "encoder", "jpeg", "ofa"), engines, strict=True)),
                }
            )
    return {
        **{key: _text(folder / key) for key in ("name", "compute_capability", "pci_class")},
        "folder": folder,
        "uuid": f"GPU-{uuid}",
        "memory_mib": int(_text(folder / "memory_mib")),
        "mig_capable": bool(profiles),
        "mig_enabled": _text(folder / "mig_current") == "1",
        "mig_devices": devices,
    }
