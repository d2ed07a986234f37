"""Which of a node's InfiniBand and RoCE ports serve its GPUs, and whether they can reach the GPUs' memory."""

from __future__ import annotations

import re
from collections import defaultdict

from ...module_utils._base.record import NodeRecord, RdmaFacts, RdmaPort

FEWEST_ROCE_CARDS = 4  # fewer Ethernet cards, far from the GPUs, are for management or storage
FIRST_KERNEL_WITH_DMA_BUF = (5, 12)


def serving_ports(rdma: RdmaFacts) -> list[list[RdmaPort]]:
    """The ports that carry the GPUs' traffic, in groups of like cards."""
    ports = [port for port in rdma["ports"] if not port["manages_nvswitch"]]
    beside_gpus = [port for port in ports if port["is_beside_gpu"]]
    groups = defaultdict(list)
    for port in beside_gpus or ports:
        groups[port["board"], port["link_layer"]].append(port)
    fewest_cards = 2 if beside_gpus else FEWEST_ROCE_CARDS
    return [
        group
        for (_board, link_layer), group in groups.items()
        if link_layer == "InfiniBand" or len(set(map(card_of, group))) >= fewest_cards
    ]


def rails(rdma: RdmaFacts) -> list[RdmaPort]:
    """For a node that is meant to have RDMA, on which even one Ethernet card counts. Like nodes give one order."""
    ports = [port for group in serving_ports(rdma) for port in group]
    ports = ports or [port for port in rdma["ports"] if not port["manages_nvswitch"]]
    return sorted(ports, key=lambda port: (port["bus_id"] or "", port["name"]))


def is_active(port: RdmaPort) -> bool:
    return port["state"] == "ACTIVE"


def card_of(port: RdmaPort) -> str:
    """The ports of one card are functions of one PCI device."""
    return port["bus_id"].partition(".")[0] if port["bus_id"] else port["name"].partition("/")[0]


def has_only_geforce(facts: NodeRecord) -> bool:
    return bool(facts["gpus"]) and all("GeForce" in (gpu.get("name") or "") for gpu in facts["gpus"])


def why_no_dma_buf(kernel: str, modules: str | None) -> str | None:
    if tuple(map(int, re.findall(r"\d+", kernel)[:2])) < FIRST_KERNEL_WITH_DMA_BUF:
        return f"dma-buf needs Linux 5.12, and the kernel is {kernel}"
    if modules != "open":
        return "dma-buf needs the driver's open kernel modules (nvidia_driver_modules: open)"
    return None
