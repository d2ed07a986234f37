"""NVLinks that a board should have and does not."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import Gpu, NodeRecord, NvLinks
from ....module_utils._facts.fabric import MANAGED
from ..finding import Finding
from .health import card_name, is_in_vm

# By PCI id, the GPUs that sit on a board which wires all their links. A PCIe card has only those of its bridges.
BOARD_LINKS = {
    **dict.fromkeys(("20b0", "20b2"), 12),  # A100 SXM
    **dict.fromkeys(("2330", "2335", "2901", "3182"), 18),  # H100 SXM, H200, B200, B300
    **dict.fromkeys(("2941", "31c2", "31c3"), 18),  # GB200, GB300
}
SMALLEST_BOARD, LARGEST_BOARD = 4, 8


def nvlink_findings(record: NodeRecord) -> Iterator[Finding]:
    gpus = record["gpus"]
    is_switched = "fabric" in record and record["fabric"]["kind"] in MANAGED
    # MIG takes a GPU's links down, and with no switch between them those of its neighbours too.
    if not is_switched and any(gpu.get("mig_enabled") for gpu in gpus):
        return
    read = [(gpu, links) for gpu in gpus if (links := gpu.get("nvlinks")) and not gpu.get("mig_enabled")]
    for gpu, links in read:
        alike = [other_links for other, other_links in read if other.get("pci_device") == gpu.get("pci_device")]
        yield from _missing(gpu, links, max(len(other["up"]) for other in alike), _is_whole_board(record, gpu))
        yield from _slow(gpu, links, max((link["gb_per_second"] for other in alike for link in other["up"]), default=0))


def _is_whole_board(record: NodeRecord, gpu: Gpu) -> bool:
    """A virtual machine that has some of a board's GPUs may have only some of their links."""
    options = record["platform"]["module_options"] if "platform" in record else {}
    if options.get("NVreg_NvLinkDisable") == "1":
        return False
    if "fabric_cluster_uuid" in gpu:  # it has joined a rack's fabric
        return True
    return len(record["gpus"]) >= (LARGEST_BOARD if is_in_vm(gpu) else SMALLEST_BOARD)


def _missing(gpu: Gpu, links: NvLinks, most_on_node: int, is_whole_board: bool) -> Iterator[Finding]:
    count, of_board = len(links["up"]), BOARD_LINKS.get(gpu.get("pci_device") or "")
    expected = of_board if of_board and is_whole_board else most_on_node
    is_unbridged = not of_board and not count
    if count >= expected or is_unbridged:
        return
    message = f"{card_name(gpu)} has {count} of {expected} NVLinks up"
    if links["down"]:
        message += f"; inactive: link {', '.join(map(str, links['down']))}"
    if of_board:
        yield Finding("nvlink.down", message, expected=expected, found=count)
    else:
        yield Finding("nvlink.fewer-than-peers", message, expected=expected, found=count)


def _slow(gpu: Gpu, links: NvLinks, fastest: float) -> Iterator[Finding]:
    if slow := [link for link in links["up"] if link["gb_per_second"] < fastest * 0.9]:
        numbers, speed = ", ".join(str(link["link"]) for link in slow), min(link["gb_per_second"] for link in slow)
        message = f"{card_name(gpu)} runs NVLink {numbers} at {speed:g} GB/s, and the node's others run at {fastest:g}"
        yield Finding("nvlink.slow", message, expected=fastest, found=speed)
