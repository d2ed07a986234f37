"""The hosts of a made-up fleet, with facts as full as gpu_facts returns them."""

from typing import Any, NamedTuple

from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.installed import TOOLKIT
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.runtimes import CONTAINERD
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import PARTS, Survey, survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.sharing import fingerprint
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.intent import Settings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import (
    FLEET_WIDE,
    read_intent,
    read_settings,
)

from lab import layout

DRIVER, KERNEL = "535.261.03", "6.1.0-40-amd64"
VARIABLES = {"nvidia_device_plugin_chart": str(layout.STANDINS / "chart"), "gpu_validate_timeout": 0}
# Every node must be drained for the first, and every release upgraded for the second.
CHANGE = {"gpu_isolation": True, "nvidia_device_plugin_values": {"podAnnotations": {"example.com/team": "ml"}}}
BALANCED_MIG = (("2g.10gb", 0, 2, 9856), ("1g.5gb", 2, 1, 4864), ("1g.5gb", 3, 1, 4864), ("3g.20gb", 4, 4, 19968))


class Kind(NamedTuple):
    cards: int
    name: str
    pci_device: str
    memory_mib: int
    compute_capability: str
    variables: dict[str, Any]
    mig: tuple[tuple[str, int, int, int], ...] = ()


KINDS = (
    Kind(8, "NVIDIA H100 PCIe", "2331", 81559, "9.0", {}),
    Kind(4, "NVIDIA A100-PCIE-40GB", "20f1", 40960, "8.0", {}, BALANCED_MIG),
    Kind(4, "NVIDIA L4", "27b8", 23034, "8.9", {"gpu_replicas": 4}),
    Kind(2, "NVIDIA L40S", "26b9", 46068, "8.9", {"gpu_replicas": 4, "gpu_sharing": "mps"}),
    Kind(1, "Tesla T4", "1eb8", 15360, "7.5", {"gpu_replicas": 8}),
)


def serial(number: int) -> str:
    """It is in the host's name and in each of its ids, and is always as long."""
    return f"feed{number:05}"


def settings_of(is_changed: bool, **variables: Any) -> Settings:
    return read_settings({**VARIABLES, **(CHANGE if is_changed else {}), **variables}.get)


def survey_of(number: int, is_changed: bool = False) -> Survey:
    kind = KINDS[number % len(KINDS)]
    settings = settings_of(is_changed, **kind.variables)
    facts = _facts(kind, serial(number))
    survey = survey_node(facts["system"]["hostname"], facts, read_intent(settings), PARTS, {})
    return {**survey, "parts": PARTS, "fleet_wide": {name: fingerprint(settings[name]) for name in FLEET_WIDE}}


def _facts(kind: Kind, serial: str) -> dict[str, Any]:
    cards = [
        {"bus_id": f"0000:{0x17 + 16 * index:02x}:00.0", "pci_device": kind.pci_device, "pci_class": "0x030200"}
        for index in range(kind.cards)
    ]
    handlers = {"handlers": ["nvidia", "runc"], "default": "runc", "cdi": True}
    held = {"held": True, "configured": True}
    driver_packages = ("nvidia-kernel-dkms", "nvidia-smi", "nvidia-persistenced", "libcuda1", "libnvidia-ml1")
    return {
        "gpus": [{**card, **_gpu(kind, index, serial)} for index, card in enumerate(cards)],
        "driver_version": DRIVER,
        "cuda_version": "12.2",
        "cuda": {"state": "working", "code": 0, "message": ""},
        "driver": {
            "state": "working",
            "message": "",
            "loaded_version": DRIVER,
            "library_version": DRIVER,
            "root": "/",
            "device_files": ["nvidia-uvm", "nvidiactl", *(f"nvidia{index}" for index in range(kind.cards))],
            "modules": "proprietary",
            "has_persistence_daemon": True,
            "loaded_modules": ["nvidia_uvm", "nvidia"],
        },
        "machine": "PowerEdge R760xa",
        "pci": [{**card, "driver": "nvidia", "answers": True, "slot_width": 16} for card in cards],
        "kernel_log": {"xids": [], "start_failures": [], "open_modules_refused": False},
        "environment": {"visible_devices": None, "cuda_installations": []},
        "fabric": {"kind": None, "is_running": False, "version": None},
        "toolkit": {
            "version": "1.20.0-1",
            "runtime": "/usr/bin/nvidia-container-runtime",
            "settings": {ACCEPTS_VARIABLE: "true", ACCEPTS_MOUNTS: "false"},
        },
        "runtime": {**CONTAINERD._asdict(), "live": handlers, "configured": handlers, "message": ""},
        "mig_at_boot": {},
        "packages": {
            **{
                name: {"version": f"{DRIVER}-1", "source": "nvidia-graphics-drivers", **held}
                for name in driver_packages
            },
            **{name: {"version": "1.20.0-1", "source": "nvidia-container-toolkit", **held} for name in TOOLKIT},
        },
        "system": {
            "hostname": f"gpu-{serial}",
            "distribution": "debian",
            "release": "12",
            "architecture": "x86_64",
            "kernel": KERNEL,
            "next_kernel": KERNEL,
            "kernel_series": ["amd64"],
            "package_manager": "apt",
            "python": "/usr/bin/python3",
            "boot_id": f"5c1d7a52-90b3-4e6f-8a41-b00{serial}",
            "machine_id": f"8e2f6b1c4d7a49e0a3b5c6d{serial}",
            "system_uuid": f"4c4c4544-0042-3510-8056-c00{serial}",
        },
        "platform": {
            "secure_boot": "off",
            "apt_faults": [],
            "has_cuda_repository": False,
            "initramfs_command": ["update-initramfs", "-u", "-k", "all"],
            "driver_owner": None,
            "module_options": {f"NVreg_Option{index}": "0" for index in range(40)},
            "next_kernel_has_module": True,
        },
        "holders": None,
        "files": {},
    }


def _gpu(kind: Kind, index: int, serial: str) -> dict[str, Any]:
    engines = {"copy": 1, "decoder": 0, "encoder": 0, "jpeg": 0, "ofa": 0}
    return {
        "index": index,
        "minor": index,
        "name": kind.name,
        "uuid": f"GPU-0b9f3c6e-71d2-4a85-9c3{index}-a00{serial}",
        "memory_mib": kind.memory_mib,
        "compute_capability": kind.compute_capability,
        "persistence_mode": True,
        "compute_mode": "Default",
        "power": {"limit": 300, "default": 300, "min": 100, "max": 300},
        "fabric": {"state": None, "status": None},
        "virtualization": "None",
        "mig_capable": bool(kind.mig),
        "mig_enabled": bool(kind.mig),
        "mig_pending": bool(kind.mig),
        "mig_profiles": [
            {"name": profile, "id": start, "size": size, "starts": list(range(0, 7, size)), "most": 7 // size}
            for profile, start, size, _memory in kind.mig
        ],
        "mig_instances": [
            {"id": start, "profile": profile, "start": start, "size": size, "computes": {"0": int(profile[0])}}
            for profile, start, size, _memory in kind.mig
        ],
        "mig_devices": [
            {"gi": start, "ci": 0, "profile": profile, "memory_mib": memory, "engines": engines}
            | {"multiprocessors": 14 * int(profile[0]), "slices_gi": int(profile[0]), "slices_ci": int(profile[0])}
            for profile, start, _size, memory in kind.mig
        ],
        "health": {
            "uncorrectable_ecc": {"volatile": 0, "aggregate": 0},
            **{key: [] for key in ("memory_failures", "pending_repairs", "pending_modes", "slowdowns")},
            "recovery_action": None,
            "performance_state": "P0",
            "link_width": {"current": 16, "max": 16},
        },
        "utilization": 90,
        "processes": [{"pid": 4000 + index, "name": "python3", "memory_mib": 4096, "pod_uid": f"job-{serial}"}],
        "idle_samples": 0,
    }
