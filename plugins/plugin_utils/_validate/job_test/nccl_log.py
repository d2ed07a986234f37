"""What NCCL's log says of the way that its traffic took. It falls back to slower ways without any error."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .script import Reading

SOCKETS = "Socket"
UNLIMITED_MEMORY = "The pod may lock too little memory. Set gpu_rdma: true and run site.yml, which lifts that limit."
# By a text of the log.
CURES = {
    r"ibv_(reg_\w*mr\w*|create_[cq]\w) failed(?! with error (?!Cannot allocate))": UNLIMITED_MEMORY,
    r"ibv_modify_qp failed": (
        "A RoCE pod needs an address on the card. Give it one in gpu_job_test_pod, by hostNetwork or a second network."
    ),
    r"Got completion .*(error|status)|Got async (error|fatal)": "Check the node's ports and cables with validate.yml.",
    r"/dev/shm": "The node has too little free memory for /dev/shm.",
}


def network_of(log: Sequence[str]) -> str | None:
    return next((match[1].strip() for line in log if (match := re.match(r"Using network (.+)", line))), None)


def why_sockets(reading: Reading) -> tuple[str, str]:
    """The cause, and its cure."""
    log = "\n".join(reading["log"])
    if re.search(r"IB_DISABLE set by environment to [1-9]", log):
        return "NCCL_IB_DISABLE is set", "Take NCCL_IB_DISABLE out of the image, or set it to 0 in gpu_job_test_env."
    if "open libibverbs" in log:
        return "the image lacks libibverbs", "Add the packages libibverbs1 and ibverbs-providers to the image."
    if not reading["has_rdma_devices"]:
        return "the pod got no RDMA device", "Set gpu_rdma: true for this host, and run site.yml."
    if not reading["ports"]:
        return "no port is active", "Run validate.yml, which says why the node's ports are down."
    return (
        "it found no port that it can use",
        "Check NCCL_IB_HCA, and that the image has the package ibverbs-providers.",
    )


def why_host_copies(log: Sequence[str]) -> tuple[str, str] | None:
    """By the receiving channels: on older cards NCCL sends through host memory on purpose."""
    channels = [line for line in log if line.startswith("[receive] via NET/") and f"NET/{SOCKETS}" not in line]
    if all("/GDRDMA" in line for line in channels):
        return None
    if any("Disabled for HCA" in line for line in log):
        return (
            "neither dma-buf nor nvidia-peermem works",
            "Use the driver's open modules with Linux 5.12 or later. With OFED, gpu_rdma loads nvidia-peermem.",
        )
    return (
        "NCCL takes the network card to be too far from the GPU",
        "Compare their places in `nvidia-smi topo -m`. In a virtual machine, give NCCL the provider's topology file.",
    )


def cure_for(log: Sequence[str]) -> str | None:
    warnings = [line for line in log if line.startswith("NCCL WARN")]
    return next((cure for text, cure in CURES.items() if any(re.search(text, line) for line in warnings)), None)
