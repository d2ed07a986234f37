"""The one place that makes node records, for tests and benchmarks. test_records.py holds them against gpu_facts."""

from collections.abc import Sequence

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.record import Gpu, NodeRecord, PciCard
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.runtimes import CONTAINERD
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan import device_files

KERNEL = "6.1.0-40-amd64"


def bare_record(pci_devices: Sequence[str], host: str = "node1") -> NodeRecord:
    """A Debian 12 node with containerd and no driver."""
    return {
        "gpus": [],
        "driver_version": None,
        "cuda_version": None,
        "cuda": None,
        "machine": "unknown",
        "pci": [pci_card(index, device) for index, device in enumerate(pci_devices)],
        "driver": {
            "state": "absent",
            "message": "nvidia-smi is not installed",
            "loaded_version": None,
            "library_version": None,
            "root": None,
            "device_files": [],
            "uvm_was_missing": False,
            "modules": None,
            "has_persistence_daemon": False,
            "loaded_modules": [],
        },
        "kernel_log": {"xids": [], "start_failures": [], "open_modules_refused": False},
        "environment": {"visible_devices": None, "cuda_installations": []},
        "system": {
            "hostname": host,
            "distribution": "debian",
            "release": "12",
            "kernel": KERNEL,
            "next_kernel": KERNEL,
            "is_kernel_pinned": False,
            "kernel_series": ["amd64"],
            "architecture": "x86_64",
            "package_manager": "apt",
            "python": "/usr/bin/python3",
            "boot_id": f"boot-of-{host}",
            "machine_id": f"machine-of-{host}",
            "system_uuid": f"uuid-of-{host}",
        },
        "platform": {
            "secure_boot": "off",
            "enrolled_keys": [],
            "signing_key": None,
            "rejects_next_module": False,
            "apt_faults": [],
            "has_cuda_repository": False,
            "initramfs_command": None,
            "driver_owner": None,
            "module_options": {},
            "next_kernel_has_module": True,
            "starts_desktop": False,
            "resident_holders": [],
        },
        "fabric": {"kind": None, "is_running": False, "version": None, "has_umad": False},
        "rdma": {"ports": [], "has_peer_memory": False, "uptime": 86400, "growth_seconds": 0},
        "acs_redirects": [],
        "toolkit": {"version": None, "runtime": None, "settings": {ACCEPTS_VARIABLE: "true", ACCEPTS_MOUNTS: "false"}},
        "runtime": {
            "name": CONTAINERD.name,
            "handler": CONTAINERD.handler,
            "units": list(CONTAINERD.units),
            "socket": CONTAINERD.socket,
            "config": CONTAINERD.config,
            "kubelet_root": CONTAINERD.kubelet_root,
            "live": {"handlers": ["runc"], "default": "runc", "cdi": True},
            "configured": {"handlers": ["runc"], "default": "runc", "cdi": True},
            "message": "",
        },
        "kubelet": {"is_running": True, "checked_at": "2026-01-01T12:00:00Z"},
        "packages": {},
        "own_packages": {"driver": [], "toolkit": [], "rdma": []},
        "rdma_setup": {
            "cards": [],
            "adapters": [],
            "interfaces": ["eth0", "lo"],
            "packages": [],
            "has_ofed": False,
            "modules": [],
            "is_exclusive": False,
            "can_lock_memory": False,
            "runs_subnet_manager": False,
        },
        "files": {},
        "mig_at_boot": {},
        "mig_boot_python": None,
        "is_virtual_machine": False,
        "holders": None,
    }


def working_record(pci_devices: Sequence[str], version: str, host: str = "node1") -> NodeRecord:
    """The same node, with a working driver from elsewhere."""
    record = bare_record(pci_devices, host)
    record["driver_version"] = version
    record["cuda"] = {"state": "working", "code": 0, "message": ""}
    record["driver"] |= {
        "state": "working",
        "message": "",
        "loaded_version": version,
        "library_version": version,
        "root": "/",
        "device_files": ["nvidia-uvm", "nvidiactl", *(f"nvidia{index}" for index in range(len(pci_devices)))],
        "modules": "proprietary",
        "loaded_modules": ["nvidia_uvm", "nvidia"],
    }
    for card in record["pci"]:
        card["driver"] = "nvidia"
    record["gpus"] = [healthy_gpu(index, card) for index, card in enumerate(record["pci"])]
    return record


def add_toolkit(record: NodeRecord, version: str = "1.20.1-1") -> None:
    """With its handler in the runtime, and the unit that makes the device files."""
    record["files"] |= dict.fromkeys((device_files.UNIT, device_files.UNIT_LINK), digest(device_files.UNIT_TEXT))
    record["files"][device_files.RULE] = digest(device_files.RULE_TEXT)
    record["toolkit"] |= {"version": version, "runtime": "/usr/bin/nvidia-container-runtime"}
    record["runtime"]["live"] = {"handlers": ["nvidia", "runc"], "default": "runc", "cdi": True}
    record["runtime"]["configured"] = {"handlers": ["nvidia", "runc"], "default": "runc", "cdi": True}


def pci_card(index: int, pci_device: str) -> PciCard:
    return {
        "bus_id": f"0000:{index:02x}:00.0",
        "pci_device": pci_device,
        "pci_class": "0x030200",
        "driver": None,
        "answers": True,
        "slot_width": 16,
        "subsystem": None,
        "boot_vga": None,
    }


def healthy_gpu(index: int, card: PciCard) -> Gpu:
    return {
        "index": index,
        "minor": index,
        "name": "A card",
        "uuid": f"GPU-{index}",
        "bus_id": card["bus_id"],
        "pci_device": card["pci_device"],
        "pci_class": card["pci_class"],
        "memory_mib": 16384,
        "compute_capability": None,
        "persistence_mode": True,
        "compute_mode": "Default",
        "power": {"limit": 300, "default": 300, "min": 100, "max": 300},
        "vbios": None,
        "pci_subsystem": None,
        "serial": None,
        "nvlinks": None,
        "c2c": False,
        "fabric": {"state": None, "status": None, "health": None},
        "virtualization": "None",
        "license_status": None,
        "mig_capable": False,
        "mig_enabled": False,
        "mig_pending": False,
        "mig_devices": [],
        "mig_instances": [],
        "mig_profiles": [],
        "health": {
            "uncorrectable_ecc": {"volatile": 0, "aggregate": 0},
            "memory_failures": [],
            "pending_repairs": [],
            "pending_modes": [],
            "recovery_action": None,
            "slowdowns": [],
            "performance_state": "P0",
            "link_width": {"current": 16, "max": 16},
        },
        "utilization": 0,
        "processes": [],
        "idle_samples": 0,
    }
