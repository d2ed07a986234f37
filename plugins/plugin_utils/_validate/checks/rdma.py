"""Faults of the InfiniBand and RoCE ports that serve a node's GPUs, and of the way from the GPUs to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ....module_utils._base.record import NodeRecord, RdmaFacts, RdmaPort
from ..._hostplan.rdma_ports import card_of, has_only_geforce, is_active, serving_ports, why_no_dma_buf
from ..finding import Finding
from .health import is_in_vm

MINUTE, HOUR, DAY = 60, 3600, 86400
# The most that a counter may grow in so many seconds. These are the limits of NVIDIA's NVSentinel.
GROWTH_LIMITS = {
    "link_downed": (0, DAY),
    "excessive_buffer_overrun_errors": (0, DAY),
    "local_link_integrity_errors": (0, DAY),
    "symbol_error": (120, HOUR),
    "link_error_recovery": (5, MINUTE),
    "port_rcv_errors": (10, 1),
}
# Where each stops counting, by its width in the InfiniBand specification.
CEILINGS = {
    **dict.fromkeys(("excessive_buffer_overrun_errors", "local_link_integrity_errors"), 15),
    **dict.fromkeys(("link_downed", "link_error_recovery"), 255),
    **dict.fromkeys(("symbol_error", "port_rcv_errors"), 65535),
}
FLAPS_IN_A_DAY = 5  # at which Azure's health checks fail a node
SECONDS_TO_COME_UP = 300
JUST_BOOTED = "The node has just booted, and a port can take minutes to come up. Validate again."


def rdma_findings(record: NodeRecord) -> Iterator[Finding]:
    rdma = record.get("rdma")
    if not rdma:
        return
    groups = serving_ports(rdma)
    for ports in groups:
        yield from _down(ports, is_booting=rdma["uptime"] < SECONDS_TO_COME_UP)
        yield from _slow([port for port in ports if is_active(port)])
        for port in filter(is_active, ports):
            yield from _growth(port, rdma["growth_seconds"])
    if any(is_active(port) for ports in groups for port in ports):
        yield from _gpudirect(record, rdma)


def acs_findings(record: NodeRecord) -> Iterator[Finding]:
    """A virtual machine needs ACS, and so does a host that passes cards to one."""
    gives_cards_away = any(card["driver"] == "vfio-pci" for card in record.get("pci", ()))
    if (ports := record.get("acs_redirects")) and not gives_cards_away and not any(map(is_in_vm, record["gpus"])):
        message = f"ACS sends traffic between the GPUs and their neighbours through the CPU, at {', '.join(ports)}"
        yield Finding("pcie.acs", f"{message}, which can slow NCCL or make it fail", expected=[], found=ports)


def _down(ports: list[RdmaPort], is_booting: bool) -> Iterator[Finding]:
    """A port with no link may just have no cable. It has one if it was up before, or if most like cards have one."""
    active_on = dict.fromkeys(map(card_of, ports), 0) | Counter(map(card_of, filter(is_active, ports)))
    for port in ports:
        if is_active(port):
            continue
        better_cards = sum(count > active_on[card_of(port)] for count in active_on.values())
        advice = None
        if port["physical_state"] == "LinkUp":
            reason = "it has a link, and no subnet manager has set it up"
            advice = "Check the fabric's subnet manager with `sminfo`, and read its log."
        elif port["counters"].get("link_downed"):
            reason = "it was up earlier in this boot"
        elif better_cards > len(active_on) / 2:
            reason = f"{better_cards} like cards have more ports up"
        else:
            continue
        message = f"the port {port['name']} is {port['state']} ({port['physical_state']}); {reason}"
        if is_booting:
            advice = JUST_BOOTED
        yield Finding("rdma.port-down", message, advice, "ACTIVE", port["state"], "warning" if is_booting else None)


def _slow(ports: list[RdmaPort]) -> Iterator[Finding]:
    rates = Counter(port["gbit_per_second"] or 0 for port in ports)
    usual = max(rates, key=lambda rate: (rates[rate], rate), default=0)
    for port in ports:
        rate = port["gbit_per_second"]
        if rate and rate < usual:
            message = f"the port {port['name']} runs at {rate:g} Gb/s, and its like run at {usual:g}"
            yield Finding("rdma.port-slow", message, expected=usual, found=rate)
        elif rate and port["link_layer"] == "InfiniBand" and port["lanes"] == 1:
            message = f"the port {port['name']} runs at {rate:g} Gb/s, on only one lane of its cable"
            yield Finding("rdma.port-slow", message, found=rate, severity="warning")


def _growth(port: RdmaPort, seconds: int) -> Iterator[Finding]:
    def grew_by_more(counter: str, most: int, period: int) -> bool:
        # A short look is not scaled up: one error in a second is not 3,600 in an hour.
        return port["growth"].get(counter, 0) > most * max(1, seconds / period)

    span = f"{seconds // MINUTE} minutes" if seconds >= 2 * MINUTE else f"{max(seconds, 1)} s"
    if grew_by_more("link_downed", FLAPS_IN_A_DAY - 1, DAY):
        downs = port["growth"]["link_downed"]
        message = f"the port {port['name']} lost its link {downs} times in the last {span}"
        yield Finding("rdma.port-flapping", message, expected=0, found=downs)
    elif grown := {name: port["growth"][name] for name, limit in GROWTH_LIMITS.items() if grew_by_more(name, *limit)}:
        counts = ", ".join(f"{name} by {count}" for name, count in grown.items())
        yield Finding("rdma.errors-growing", f"in the last {span} the port {port['name']} raised {counts}", found=grown)
    elif full := [name for name, ceiling in CEILINGS.items() if port["counters"].get(name) == ceiling]:
        yield Finding("rdma.counter-full", f"the port {port['name']} can count no more {', '.join(full)}", found=full)


def _gpudirect(record: NodeRecord, rdma: RdmaFacts) -> Iterator[Finding]:
    """It has two routes, and one is enough. GeForce cards have neither."""
    lacks_dma_buf = why_no_dma_buf(record["system"]["kernel"], record["driver"]["modules"])
    if record["gpus"] and not has_only_geforce(record) and lacks_dma_buf and not rdma["has_peer_memory"]:
        yield Finding(
            "rdma.no-gpudirect", "GPUDirect RDMA has no route, so network traffic goes through the CPU's memory"
        )
