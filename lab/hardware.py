"""Lay out a node's cards as files: PCI entries, and the state that the simulated NVML reads."""

import struct
import uuid
from pathlib import Path
from typing import Any

from lab.fleet import Node, known_cards
from lab.process import write

NVIDIA = 0x10DE
SWITCHES: dict[str, dict[str, Any]] = {
    "nvswitch": {"pci_device": "22a3", "pci_class": "0x068000"},
    "nvlink5": {"vendor": 0x15B3, "pci_device": "1021", "pci_class": "0x020700", "vpd": "SMDL=SW_MNG"},
}
INFINIBAND = {
    "hca_type": "MT4129",
    "board_id": "MT_0000000838",
    "ports/1/link_layer": "InfiniBand",
    "ports/1/state": "4: ACTIVE",
    "ports/1/phys_state": "5: LinkUp",
    "ports/1/rate": "400 Gb/sec (4X NDR)",
    "ports/1/counters/link_downed": "2",  # counters are totals, and a sound port's need not be 0
}
UNCABLED_ETHERNET = {
    "hca_type": "MT4125",
    "board_id": "MT_0000000359",
    "ports/1/link_layer": "Ethernet",
    "ports/1/state": "1: DOWN",
    "ports/1/phys_state": "3: Disabled",
    "ports/1/rate": "40 Gb/sec (4X QDR)",
}
PORT_COUNTERS = (
    *("link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors", "port_xmit_discards"),
    *("excessive_buffer_overrun_errors", "local_link_integrity_errors"),
)


def bus_id(index: int) -> str:
    return f"0000:{0x1A + index:02x}:00.0"


def install_cards(node: Node, root: Path) -> None:
    (root / "pci").mkdir(parents=True)
    traits = {"nouveau": node.nouveau, "secure-boot": node.secure_boot, "board": node.board, "dcgm": node.dcgm}
    for name, value in traits.items():
        if value:
            write(root / name, f"{value}\n")
    if node.board:
        _write_pci_entry(root / "pci/0000:05:00.0", SWITCHES[node.board])
    for index in range(node.infiniband):
        _install_adapter(root, index, INFINIBAND)
    if node.infiniband:
        _install_adapter(root, node.infiniband, UNCABLED_ETHERNET)
    catalogue = known_cards()
    for index, model in enumerate(node.cards):
        card = catalogue[model]
        _write_pci_entry(root / "pci" / bus_id(index), card)
        attributes = {
            **card,
            "bus_id": bus_id(index),
            "uuid": uuid.uuid5(uuid.NAMESPACE_OID, f"{node.name}/{index}"),
            "mig_profiles": "\n".join(card.get("mig_profiles", ())),
            "mig_current": 0,
            "mig_pending": 0,
            "instances": "",
            "passthrough": int(node.passthrough),
        }
        for name, value in attributes.items():
            write(root / f"gpu{index}" / name, f"{value}\n")


def _install_adapter(root: Path, index: int, kind: dict[str, str]) -> None:
    """What /sys/class/infiniband shows of one of Mellanox's."""
    address, folder = f"0000:{0x60 + index:02x}:00.0", root / f"infiniband/mlx5_{index}"
    _write_pci_entry(root / "pci" / address, {"vendor": 0x15B3, "pci_device": "1021", "pci_class": "0x020700"})
    counters = {f"ports/1/counters/{name}": "0" for name in PORT_COUNTERS}
    for name, value in {"fw_ver": "28.39.1002", "node_type": "1: CA", **counters, **kind}.items():
        write(folder / name, f"{value}\n")
    (folder / "device").symlink_to(f"/sys/bus/pci/devices/{address}")


def _write_pci_entry(directory: Path, card: dict[str, Any]) -> None:
    vendor = card.get("vendor", NVIDIA)
    device, pci_class = int(card["pci_device"], 16), int(card["pci_class"], 16)
    for name, value in {
        "vendor": f"{vendor:#06x}",
        "vpd": card.get("vpd", ""),
        "device": f"{device:#06x}",
        "class": card["pci_class"],
        "revision": "0xa1",
        "subsystem_vendor": f"{NVIDIA:#06x}",
        "subsystem_device": "0x0000",
        "irq": "0",
        "numa_node": "0",
        "local_cpulist": "0-1023",
        "resource": "0x0 0x0 0x0",
    }.items():
        write(directory / name, f"{value}\n")
    header = struct.pack("<HHII", vendor, device, 0, pci_class << 8 | 0xA1)
    (directory / "config").write_bytes(header.ljust(256, b"\0"))
