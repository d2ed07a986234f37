"""What a node has of all that gpu_rdma sets up."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .._base.errors import GpuError
from .._base.record import RdmaCard, RdmaPort, RdmaSetup
from .._base.system_facts import process_ids, read_text
from .._packages.installed import RDMA, Packages
from .._runtime.programs import find_program, output_of
from .pci_tree import PCI_DEVICES

MELLANOX, NETWORK_CLASS = "0x15b3", "0x02"
MODULES = ("mlx5_ib", "ib_uverbs", "ib_umad", "rdma_ucm", "ib_ipoib", "rdma_rxe")
POD_STARTERS = ("containerd", "crio")  # a new pod inherits the limits of this process
POD_INTERFACES = ("veth", "cali", "lxc")


def read_rdma_setup(ports: Iterable[RdmaPort], installed: Packages) -> RdmaSetup:
    adapters = sorted(path.name for path in Path("/sys/class/infiniband").glob("*"))
    interfaces = (path.name for path in Path("/sys/class/net").glob("*"))
    return {
        "cards": read_rdma_cards({port["bus_id"] for port in ports}),
        "adapters": adapters,
        "interfaces": sorted(name for name in interfaces if not name.startswith(POD_INTERFACES)),
        "packages": [name for name in RDMA if name in installed and installed[name]["configured"]],
        "has_ofed": find_program("ofed_info") is not None,
        "modules": [name for name in MODULES if Path("/sys/module", name).exists()],
        "is_exclusive": read_text("/sys/module/ib_core/parameters/netns_mode") == "N",
        "can_lock_memory": bool(adapters) and _can_lock_memory(),
        "runs_subnet_manager": bool(adapters and process_ids("opensm")),
    }


def read_rdma_cards(with_ports: set[str | None], devices: Path = PCI_DEVICES) -> list[RdmaCard]:
    """Mellanox's count before their module is loaded. Virtual functions do not."""
    return [
        {
            "bus_id": device.name,
            "vendor": read_text(device / "vendor").removeprefix("0x"),
            "device": read_text(device / "device").removeprefix("0x"),
            "interface": min((path.name for path in device.glob("net/*")), default=None),
        }
        for device in sorted(devices.glob("*"))
        if device.name in with_ports or _is_mellanox_card(device)
    ]


def _is_mellanox_card(device: Path) -> bool:
    is_card = read_text(device / "vendor") == MELLANOX and read_text(device / "class").startswith(NETWORK_CLASS)
    return is_card and not (device / "physfn").exists()


def _can_lock_memory() -> bool:
    limits = []
    for process in (process for program in POD_STARTERS for process in process_ids(program)):
        with suppress(GpuError):  # it has ended, or only root may ask
            limits.append(output_of("prlimit", "--pid", process, "--memlock", "--noheadings", "--output=SOFT").strip())
    return set(limits) == {"unlimited"}
