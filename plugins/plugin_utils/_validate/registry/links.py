"""Findings about the links between cards."""

from .entry import Entry, Section

LINKS = Section(
    "Links between cards",
    {
        "fabric.not-joined": Entry(
            "A GPU has not joined its NVLink fabric, whose switches are not managed from this node: they are elsewhere "
            "in a GB200 or GB300 rack, or belong to the host of a virtual machine.",
            "Check the Fabric Manager that serves the node, on the rack's switch tray or on the virtual machine's "
            "host. Then drain and reboot the node, so that its GPUs register again.",
        ),
        "fabric.unhealthy": Entry(
            "A GPU has joined the NVLink fabric, and the driver reports the fabric or the GPU's routes as unhealthy.",
            "Read the Fabric section of `nvidia-smi -q`, and Fabric Manager's log. Then drain and reboot the node.",
        ),
        "fabric.degraded": Entry(
            "A GPU has joined the NVLink fabric with less than its full bandwidth.",
            "Look for an inactive link in `nvidia-smi nvlink -s`, and for a failed switch in Fabric Manager's log.",
            "warning",
        ),
    },
)
