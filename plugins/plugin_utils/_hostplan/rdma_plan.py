"""What a node needs so that its pods can use RDMA."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._base.stored import HEADER
from ...module_utils._packages.job import KernelJob
from ...module_utils._runtime.runtimes import KUBELET_UNITS, RUNTIMES
from .._intent.intent import RdmaIntent
from .._nvidia.driver_catalogue import extra_modules_of, kernel_series
from .boot_units import unit_paths
from .package_plan import package_job
from .rdma_ports import has_only_geforce, rails, why_no_dma_buf
from .survey import RdmaOffer
from .toolkit_plan import reload_harms_jobs
from .work import ACTIVATIONS, DriverWork, RdmaWork, no_work, want_files

MODULES_FILE = "/etc/modules-load.d/gpufleet-rdma.conf"
SOFT_ROCE_UNIT, SOFT_ROCE_LINK = unit_paths("gpufleet-soft-roce")
SOFT_ROCE = "rxe0"
DROP_IN = "/etc/systemd/system/{}.service.d/gpufleet-memlock.conf"
RUNTIME_UNITS = sorted({*KUBELET_UNITS, *(unit for runtime in RUNTIMES for unit in getattr(runtime, "units", ()))})
PATHS = (SOFT_ROCE_LINK, SOFT_ROCE_UNIT, MODULES_FILE, *map(DROP_IN.format, RUNTIME_UNITS))
PACKAGES = {
    "apt": ("rdma-core", "ibverbs-providers", "ibverbs-utils", "infiniband-diags", "perftest"),
    "dnf": ("rdma-core", "libibverbs-utils", "infiniband-diags", "perftest"),
}
PEERMEM = "nvidia-peermem"  # Debian's has another name, and this spelling as its alias
MELLANOX = "15b3"


def plan_rdma(facts: NodeRecord, intent: RdmaIntent, driver: DriverWork) -> RdmaWork:
    work: RdmaWork = no_work()
    setup = facts["rdma_setup"]
    _refuse_unsuited(facts, intent)
    modules = _modules(facts, intent)
    loaded = set(setup["modules"])
    if not driver["steps"].keys() & ACTIVATIONS:  # which unloads nvidia-peermem
        loaded.update(facts["driver"]["loaded_modules"])
    missing = [name for name in modules if name.replace("-", "_") not in loaded]
    _plan_packages(work, facts, intent, lacks_modules=bool(set(missing) - {PEERMEM}))
    want_files(work, facts, _files(facts, intent, modules), "set RDMA up at every boot")
    if missing:
        work["steps"]["load"] = f"load the modules {', '.join(missing)}"
        work["details"]["load"] = missing
    if intent.soft_roce and (SOFT_ROCE not in setup["adapters"] or SOFT_ROCE_LINK not in facts["files"]):
        work["steps"]["soft-roce"] = f"add the Soft-RoCE port {SOFT_ROCE} on {intent.soft_roce}"
        work["details"]["links"] = {SOFT_ROCE_LINK: SOFT_ROCE_UNIT}
        if SOFT_ROCE not in setup["adapters"]:
            work["details"]["soft_roce_command"] = _soft_roce_command(intent.soft_roce).split()
    if not setup["can_lock_memory"] or any(path.endswith("memlock.conf") for path in work["files"]):
        work["steps"]["memlock"] = "let new pods lock unlimited memory, with no restart of the container runtime"
    if intent.subnet_manager and not setup["runs_subnet_manager"]:
        work["steps"]["subnet-manager"] = "start the subnet manager OpenSM"
    # Each of these reloads systemd.
    if work["steps"].keys() & {"install", "memlock", "subnet-manager"}:
        work["needs_idle_gpus"] = reload_harms_jobs(facts)
    return work


def rdma_offer(facts: NodeRecord, driver: DriverWork) -> RdmaOffer:
    warnings = []
    if why := _why_no_gpudirect(facts, driver):
        warnings.append(f"GPUDirect RDMA cannot work, so traffic will go through the CPU's memory: {why}.")
    if not facts["rdma_setup"]["cards"]:
        warnings.append("pods are not offered a Soft-RoCE port, as the shared plugin knows only PCI cards.")
    return {"selectors": _selectors(facts), "warnings": warnings, "is_left_alone": False}


def _refuse_unsuited(facts: NodeRecord, intent: RdmaIntent) -> None:
    setup, ports = facts["rdma_setup"], facts["rdma"]["ports"]
    if intent.soft_roce and intent.soft_roce not in setup["interfaces"]:
        raise GpuError(
            f"gpu_rdma_soft_roce is {intent.soft_roce}, and the host has no such interface. "
            f"Name one of {', '.join(setup['interfaces'][:20])}."
        )
    only_manages_nvswitch = bool(ports) and not rails(facts["rdma"])
    if not intent.soft_roce and (not (setup["cards"] or ports) or only_manages_nvswitch):
        raise GpuError("gpu_rdma is set, and the host has no InfiniBand or RoCE card. Unset it for this host.")
    if setup["is_exclusive"]:
        raise GpuError(
            "gpu_rdma shares each card among pods, and the host gives a card to one network namespace. Take "
            "netns_mode=0 out of the options of the module ib_core and reboot, or unset gpu_rdma for this host."
        )
    if intent.subnet_manager and (ports or not setup["cards"]) and not _has_infiniband(facts):
        raise GpuError("gpu_rdma_subnet_manager is set, and the host has no InfiniBand port. RoCE needs no manager.")
    if facts["runtime"]["live"] is None:
        raise GpuError(f"{facts['runtime']['message']}. RDMA in pods needs the container runtime, running.")


def _has_infiniband(facts: NodeRecord) -> bool:
    return any(port["link_layer"] == "InfiniBand" for port in rails(facts["rdma"]))


def _modules(facts: NodeRecord, intent: RdmaIntent) -> list[str]:
    """The shared plugin passes over a card that lacks uverbs, umad or rdma_cm, and knows cards by their interfaces."""
    setup = facts["rdma_setup"]
    modules = ["ib_uverbs", "ib_umad", "rdma_ucm"]
    if any(card["vendor"] == MELLANOX for card in setup["cards"]):
        modules += ["mlx5_ib", "ib_ipoib"]
    if intent.soft_roce:
        modules.append("rdma_rxe")
    if setup["has_ofed"] and not has_only_geforce(facts):
        modules.append(PEERMEM)
    return modules


def _plan_packages(work: RdmaWork, facts: NodeRecord, intent: RdmaIntent, lacks_modules: bool) -> None:
    """OFED brings its own modules, libraries and tools."""
    setup, system = facts["rdma_setup"], facts["system"]
    manager = system["package_manager"]
    wanted = [] if setup["has_ofed"] else list(PACKAGES[manager or "apt"])
    if intent.subnet_manager:
        wanted.append("opensm")
    missing = [name for name in wanted if name not in setup["packages"]]
    kernel: KernelJob | None = None
    if lacks_modules and system["distribution"] == "ubuntu" and not setup["has_ofed"]:
        kernel = _extra_modules(facts)
    if not missing and not kernel:
        return
    if not manager:
        raise GpuError("gpu_rdma installs rdma-core only with apt or dnf. Unset it for this host.")
    names = [*missing, *(["the kernel's extra modules"] if kernel else ())]
    work["steps"]["install"] = f"install {', '.join(names)}"
    work["details"]["packages"] = package_job(facts, [], "", [], missing, kernel=kernel)


def _extra_modules(facts: NodeRecord) -> KernelJob:
    """Ubuntu's cloud images lack them. The newest kernels have no such package, and have the modules anyway."""
    system = facts["system"]
    return {
        "kernels": [
            {"release": release, "required": [], "optional": [f"linux-modules-extra-{release}"]}
            for release in dict.fromkeys((system["kernel"], system["next_kernel"]))
        ],
        "following": [extra_modules_of(series) for series in kernel_series(system)],
        "is_signed": False,
        "may_move": False,
        "upgrade_advice": "",
    }


def _files(facts: NodeRecord, intent: RdmaIntent, modules: Sequence[str]) -> dict[str, str]:
    files = {MODULES_FILE: HEADER + "".join(f"{name}\n" for name in modules)}
    units = facts["runtime"].get("units", [])
    for unit in [*units, "containerd"] if "docker" in units else units:
        files[DROP_IN.format(unit)] = f"{HEADER}[Service]\nLimitMEMLOCK=infinity\n"
    if intent.soft_roce:
        lines = (
            *("[Unit]", "Description=Add the Soft-RoCE port", "Wants=network-online.target"),
            *("After=network-online.target systemd-modules-load.service", ""),
            *("[Service]", "Type=oneshot", "RemainAfterExit=yes"),
            *(f"ExecStart={_soft_roce_command(intent.soft_roce)}", ""),
            *("[Install]", "WantedBy=multi-user.target", ""),
        )
        files[SOFT_ROCE_UNIT] = HEADER + "\n".join(lines)
    return files


def _soft_roce_command(interface: str) -> str:
    return f"rdma link add {SOFT_ROCE} type rxe netdev {interface}"


def _why_no_gpudirect(facts: NodeRecord, driver: DriverWork) -> str | None:
    if not facts["rdma_setup"]["cards"]:
        return "Soft-RoCE cannot reach a GPU's memory"
    if has_only_geforce(facts):
        return "GeForce cards do not have it"
    if facts["rdma_setup"]["has_ofed"] or facts["rdma"]["has_peer_memory"]:
        return None
    why = why_no_dma_buf(facts["system"]["kernel"], driver["details"].get("modules") or facts["driver"]["modules"])
    return why and f"{why}, and nvidia-peermem needs OFED"


def _selectors(facts: NodeRecord) -> dict[str, list[str]]:
    """For the shared plugin. Interfaces are named only where a card for storage or management has the same ids."""
    cards, serving = facts["rdma_setup"]["cards"], {port["bus_id"] for port in rails(facts["rdma"])}
    chosen = [card for card in cards if card["bus_id"] in serving]
    if not chosen:
        return {}
    vendors, devices = sorted({card["vendor"] for card in chosen}), sorted({card["device"] for card in chosen})
    alike = [card for card in cards if card["vendor"] in vendors and card["device"] in devices]
    interfaces = sorted(card["interface"] for card in chosen if card["interface"])
    is_named = len(alike) > len(chosen) == len(interfaces)
    return {"vendors": vendors, "deviceIDs": devices, **({"ifNames": interfaces} if is_named else {})}
