"""What NVIDIA's programs were recorded to publish, and nodes and facts to test with."""

import json
import lzma
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.runtimes import CONTAINERD
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import PARTS, survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import read_intent, read_settings

with lzma.open(Path(__file__).parents[1] / "data/device-plugin-cases.jsonl.xz") as lines:
    CASES = {case["id"]: case for case in map(json.loads, lines)}


def record_of(case):
    return {key: case[key] for key in ("gpus", "driver_version", "cuda_version", "machine")}


def recorded_labels(case):
    """The clique label holds a cluster UUID that the cases' input lacks."""
    common = {key: value for key, value in case["labels"].items() if key != "nvidia.com/gpu.clique"}
    return [common | choice for choice in case.get("labels_one_of", [{}])]


def node_of(case):
    resources = {name: str(count) for name, count in case.get("capacity", {}).items()}
    return {
        "metadata": {"name": "node1", "labels": recorded_labels(case)[-1]},
        "spec": {},
        "status": {"capacity": dict(resources), "allocatable": dict(resources)},
    }


def bare_facts(*pci_devices, **changes):
    """A Debian 12 node with containerd and no driver."""
    handlers = {"handlers": ["runc"], "default": "runc", "cdi": True}
    system = {
        "distribution": "debian",
        "release": "12",
        "kernel": "6.1.0-40-amd64",
        "next_kernel": "6.1.0-40-amd64",
        "kernel_series": ["amd64"],
        "architecture": "x86_64",
        "package_manager": "apt",
        "python": "/usr/bin/python3",
    }
    driver = {"state": "absent", "message": "nvidia-smi is not installed", "loaded_version": None, "modules": None}
    cards = [
        {"bus_id": f"0000:0{n}:00.0", "pci_device": device, "pci_class": "0x030200", "driver": None}
        for n, device in enumerate(pci_devices)
    ]
    return {
        "gpus": [],
        "driver_version": None,
        "pci": cards,
        "driver": {**driver, "has_persistence_daemon": False},
        "system": system,
        "platform": {
            "secure_boot": "off",
            "apt_faults": [],
            "has_cuda_repository": False,
            "initramfs_command": None,
            "driver_owner": None,
            "module_options": {},
            "next_kernel_has_module": False,
        },
        "fabric": {"kind": None, "is_running": False, "version": None},
        "toolkit": {"version": None, "runtime": None, "settings": {ACCEPTS_VARIABLE: "true", ACCEPTS_MOUNTS: "false"}},
        "runtime": {**CONTAINERD._asdict(), "live": handlers, "configured": dict(handlers), "message": ""},
        "packages": {},
        "files": {},
        "mig_at_boot": {},
        **changes,
    }


def working_facts(*pci_devices, gpu=None, version="580.95.05", **changes):
    """The same, with a driver from elsewhere."""
    facts = bare_facts(*pci_devices, driver_version=version, **changes)
    facts["driver"].update(state="working", loaded_version=version, modules="proprietary")
    whole = {
        "name": "A card",
        "persistence_mode": True,
        "mig_capable": False,
        "mig_enabled": False,
        "mig_pending": False,
        "mig_devices": [],
    }
    facts["gpus"] = [
        {**card, "index": n, "uuid": f"GPU-{n}", **whole, **(gpu or {})} for n, card in enumerate(facts["pci"])
    ]
    return facts


def package(version, source="nvidia-graphics-drivers", **changes):
    return {"version": version, "source": source, "held": False, "configured": True, **changes}


def settings(**variables):
    return read_settings(variables.get)


def intent(**variables):
    return read_intent(settings(**variables))


def survey(facts, host="node1", **variables):
    return survey_node(host, facts, intent(**variables), PARTS, {})
