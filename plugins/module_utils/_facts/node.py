"""What the bus and the driver say about a node's GPUs."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

from .._base.errors import GpuError
from .._base.record import DriverState, Gpu, MigInstance, MigProfile, NodeRecord, PciCard, empty_gpus
from .._base.system_facts import read_text
from .._mig.listings import Instance, parse_instances, parse_profiles
from .._mig.solver import slices
from .._smi.command import Smi, SmiTimeout, driver_root
from .._smi.nvlink import parse_nvlinks
from .._smi.query import query_numbers
from .._smi.xml_report import parse_report
from .cuda_probe import probe_cuda
from .gpu_usage import add_usage

NVIDIA = "0x10de"
GPU_CLASSES = ("0x0300", "0x0302")
STATE_BY_EXIT_STATUS: dict[int, DriverState] = {9: "not-loaded", 18: "mismatch"}
MODULES_IN_UNLOAD_ORDER = ("nvidia_drm", "nvidia_modeset", "nvidia_peermem", "nvidia_fs", "nvidia_uvm", "nvidia")
UVM_DEVICE = Path("/dev/nvidia-uvm")
NVML_LINKS = ("lib/*-linux-gnu/libnvidia-ml.so.1", "lib64/libnvidia-ml.so.1", "lib/libnvidia-ml.so.1")


class DriverAnswer(NamedTuple):
    record: NodeRecord
    state: DriverState
    message: str


def read_cards(devices: Path = Path("/sys/bus/pci/devices")) -> list[PciCard]:
    return [
        {
            "bus_id": device.name,
            "pci_device": read_text(device / "device").removeprefix("0x"),
            "pci_class": read_text(device / "class"),
            "driver": (device / "driver").readlink().name if (device / "driver").is_symlink() else None,
            "answers": _answers(device),
            "slot_width": _slot_width(device),
            "subsystem": _subsystem(device),
            "boot_vga": {"0": False, "1": True}.get(read_text(device / "boot_vga")),
        }
        for device in sorted(devices.glob("*"))
        if read_text(device / "vendor") == NVIDIA and read_text(device / "class").startswith(GPU_CLASSES)
    ]


def read_gpus(smi: Smi, cards: list[PciCard]) -> NodeRecord:
    """The node record, and under `driver` whether nvidia-smi could give it."""
    # First of all: the driver's libraries make this file on demand for root, and cannot for a pod.
    had_uvm, root = UVM_DEVICE.exists(), driver_root()
    record, state, message = (
        ask_driver(smi, cards, lambda gpus: add_usage(gpus, smi))
        if root
        else _no_gpus("absent", "nvidia-smi is not installed")
    )
    # One card with MIG on and no instances can fail cuInit for all, and that is for the MIG layer to report.
    # A driver in a container keeps its libraries there.
    can_run_cuda = root == "/" and record["gpus"] and not empty_gpus(record["gpus"])
    # Before the modules and device files are listed, so that one which is still missing could not be made.
    record["cuda"] = probe_cuda(smi.seconds) if can_run_cuda else None
    banner = read_text("/proc/driver/nvidia/version")
    record["driver"] = {
        "state": state,
        "message": message,
        "loaded_version": read_text("/sys/module/nvidia/version") or None,
        "root": root,
        "library_version": _library_version(),
        "device_files": sorted(path.name for path in Path(root or "/", "dev").glob("nvidia*")),
        "uvm_was_missing": root == "/" and not had_uvm,
        "modules": ("open" if "Open Kernel Module" in banner else "proprietary") if banner else None,
        "has_persistence_daemon": bool(shutil.which("nvidia-persistenced")),
        "loaded_modules": [name for name in MODULES_IN_UNLOAD_ORDER if Path("/sys/module", name).exists()],
    }
    return record


def ask_driver(smi: Smi, cards: list[PciCard], add_use: Callable[[list[Gpu]], object]) -> DriverAnswer:
    """All that comes from nvidia-smi alone, so that a bundle's raw output can be read in the same way."""
    try:
        answer = smi.ask("-q", "-x")
        if answer.status:
            return _no_gpus(STATE_BY_EXIT_STATUS.get(answer.status, "broken"), answer.text[:300])
        record = _complete(parse_report(answer.text), smi, cards)
        add_use(record["gpus"])
    except GpuError as error:
        return _no_gpus("hung" if isinstance(error, SmiTimeout) else "broken", str(error))
    return DriverAnswer(record, "working", "")


def _no_gpus(state: DriverState, message: str) -> DriverAnswer:
    return DriverAnswer({"gpus": [], "driver_version": None, "cuda_version": None}, state, " ".join(message.split()))


def name_mig_devices(gpu: Gpu, instances: list[Instance]) -> None:
    """The tables say which devices there are. The XML has no names, and omits a device that lacks an ECC counter."""
    gpu["mig_instances"] = [cast(MigInstance, instance._asdict()) for instance in instances]
    devices = {(device["gi"], device["ci"]): device for device in gpu["mig_devices"]}
    for instance in instances:
        for compute_id in instance.computes:
            device = devices.setdefault((instance.id, compute_id), {"gi": instance.id, "ci": compute_id})
            device["profile"] = profile = instance.device_profile(compute_id)
            device["slices_gi"], device["slices_ci"] = slices(profile)
    gpu["mig_devices"] = list(devices.values())


def _answers(device: Path) -> bool:
    """A card that fell off the bus stays listed, and its revision and class read as all ones."""
    with suppress(OSError), (device / "config").open("rb", buffering=0) as config:
        return config.read(12)[8:] != b"\xff" * 4
    return True


def _subsystem(device: Path) -> str | None:
    """Each maker of boards numbers its own."""
    if read_text(device / "subsystem_vendor") != NVIDIA:
        return None
    return read_text(device / "subsystem_device").removeprefix("0x") or None


def _slot_width(device: Path) -> int | None:
    lanes = read_text(device.resolve().parent / "max_link_width")
    return int(lanes) if lanes.isdigit() else None


def _library_version() -> str | None:
    names = (link.resolve().name for pattern in NVML_LINKS for link in Path("/usr").glob(pattern))
    return next((match[1] for name in names if (match := re.search(r"\.so\.(\d+\.[\d.]+)$", name))), None)


def _complete(record: NodeRecord, smi: Smi, cards: list[PciCard]) -> NodeRecord:
    gpus = record["gpus"]
    classes = {card["bus_id"]: card["pci_class"] for card in cards}
    # Drivers before 510 do not know this field, and then it stays unknown.
    capabilities = query_numbers(smi, "compute_cap")
    profiles, instances = {}, {}
    if any(gpu["mig_capable"] for gpu in gpus):
        profiles = parse_profiles(smi.ask("mig", "-lgip").text, smi.ask("mig", "-lgipp").text)
    if any(gpu["mig_enabled"] for gpu in gpus):
        instances = parse_instances(smi.ask("mig", "-lgi").text, smi.ask("mig", "-lci").text)
    nvlinks = parse_nvlinks(smi.ask("nvlink", "-s").text) if len(gpus) > 1 else {}
    for gpu in gpus:
        gpu["nvlinks"] = nvlinks.get(gpu["index"])
        gpu["pci_class"] = classes.get(gpu["bus_id"])
        gpu["compute_capability"] = capabilities.get(gpu["bus_id"])
        gpu["mig_profiles"] = [cast(MigProfile, profile._asdict()) for profile in profiles.get(gpu["index"], ())]
        name_mig_devices(gpu, instances.get(gpu["index"], []))
    return record
