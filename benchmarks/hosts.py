"""The hosts of a made-up fleet, with facts as full as gpu_facts returns them."""

from typing import NamedTuple

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.record import Gpu, NodeRecord, Package
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.installed import TOOLKIT
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.survey import Surveyed
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.work import PARTS
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.setting_types import Settings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import read_intent, read_settings
from support.records import add_toolkit, working_record

from lab import layout

DRIVER = "535.261.03"
# The hosts have a toolkit that does not isolate, so that `gpu_isolation: true` is a change for which they must roll.
OPEN = {"gpu_isolation": False, "nvidia_container_toolkit_default_runtime": False}
VARIABLES = {**OPEN, "nvidia_device_plugin_chart": str(layout.STANDINS / "chart"), "gpu_validate_timeout": 0}
# Every node must be drained for the first, and every release upgraded for the second.
CHANGE = {"gpu_isolation": True, "nvidia_device_plugin_values": {"podAnnotations": {"example.com/team": "ml"}}}
BALANCED_MIG = (("2g.10gb", 0, 2, 9856), ("1g.5gb", 2, 1, 4864), ("1g.5gb", 3, 1, 4864), ("3g.20gb", 4, 4, 19968))


class Kind(NamedTuple):
    cards: int
    name: str
    pci_device: str
    memory_mib: int
    compute_capability: str
    variables: dict[str, object]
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


def settings_of(is_changed: bool, **variables: object) -> Settings:
    return read_settings({**VARIABLES, **(CHANGE if is_changed else {}), **variables}.get)


def survey_of(number: int, is_changed: bool = False) -> Surveyed:
    kind = KINDS[number % len(KINDS)]
    settings = settings_of(is_changed, **kind.variables)
    facts = _facts(kind, serial(number))
    return survey_node(facts["system"]["hostname"], facts, read_intent(settings), PARTS, {})


def _facts(kind: Kind, serial: str) -> NodeRecord:
    facts = working_record([kind.pci_device] * kind.cards, DRIVER, f"gpu-{serial}")
    add_toolkit(facts)
    facts |= {"cuda_version": "12.2", "machine": "PowerEdge R760xa"}
    facts["platform"]["module_options"] = {f"NVreg_Option{index}": "0" for index in range(40)}
    facts["system"] |= {
        "boot_id": f"5c1d7a52-90b3-4e6f-8a41-b00{serial}",
        "machine_id": f"8e2f6b1c4d7a49e0a3b5c6d{serial}",
        "system_uuid": f"4c4c4544-0042-3510-8056-c00{serial}",
    }
    for name in ("nvidia-kernel-dkms", "nvidia-smi", "nvidia-persistenced", "libcuda1", "libnvidia-ml1"):
        facts["packages"][name] = _held(f"{DRIVER}-1", "nvidia-graphics-drivers")
    for name in TOOLKIT:
        facts["packages"][name] = _held("1.20.1-1", "nvidia-container-toolkit")
    for gpu in facts["gpus"]:
        _make_busy_card(gpu, kind, serial)
    return facts


def _held(version: str, source: str) -> Package:
    return {"version": version, "source": source, "held": True, "configured": True}


def _make_busy_card(gpu: Gpu, kind: Kind, serial: str) -> None:
    index = gpu["index"]
    gpu |= {
        "name": kind.name,
        "uuid": f"GPU-0b9f3c6e-71d2-4a85-9c3{index}-a00{serial}",
        "memory_mib": kind.memory_mib,
        "compute_capability": kind.compute_capability,
        "utilization": 90,
        "processes": [{"pid": 4000 + index, "name": "python3", "memory_mib": 4096, "pod_uid": f"job-{serial}"}],
    }
    gpu["mig_capable"] = gpu["mig_enabled"] = gpu["mig_pending"] = bool(kind.mig)
    for profile, start, size, memory in kind.mig:
        slices = int(profile[0])
        gpu["mig_profiles"].append(
            {"name": profile, "id": start, "size": size, "starts": list(range(0, 7, size)), "most": 7 // size}
        )
        gpu["mig_instances"].append(
            {"id": start, "profile": profile, "start": start, "size": size, "computes": {0: slices}}
        )
        gpu["mig_devices"].append(
            {
                "gi": start,
                "ci": 0,
                "profile": profile,
                "memory_mib": memory,
                "engines": {"copy": 1, "decoder": 0, "encoder": 0, "jpeg": 0, "ofa": 0},
                "multiprocessors": 14 * slices,
                "slices_gi": slices,
                "slices_ci": slices,
            }
        )
