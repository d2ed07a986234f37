"""Findings about the health of a card."""

from .entry import READ_KERNEL_LOG, Entry, Section

RESET = "Drain the node and reboot it, or let repair.yml reset the card. If this recurs, have the card replaced."

HEALTH = Section(
    "Health",
    {
        "health.memory-failed": Entry(
            "A card's memory is failing: a row remap failed, SRAM errors passed NVIDIA's threshold, or it cannot be "
            "repaired.",
            "Drain the node, and have the card replaced.",
        ),
        "health.ecc": Entry(
            "A card has had uncorrectable ECC errors since its last reset.",
            RESET,
        ),
        "health.reset-pending": Entry(
            "A card needs a reset to finish a remap, a retirement or a repair, or the driver asks for one.",
            RESET,
        ),
        "health.xid": Entry(
            "The kernel logged an Xid, the driver's error report, of a kind after which the card needs a reset.",
            RESET,
        ),
        "health.nvlink-xid": Entry(
            "The kernel logged a fatal error of one of a card's NVLinks, and the driver now asks for no recovery, as "
            "after a reset by hand.",
            "Unless the card has been reset since, drain the node and reset the card with `nvidia-smi --gpu-reset`, or "
            "reboot. If this recurs on the same link, call the vendor.",
            "warning",
        ),
        "health.xid-survived": Entry(
            "The kernel logged a hardware Xid that needs no reset, or the driver says that the card has recovered.",
            "Watch the card. If the plugin took it out, delete the node's plugin pod to bring it back.",
            "warning",
        ),
        "health.ecc-history": Entry(
            "A card had uncorrectable ECC errors before its last reset.",
            "Have the card replaced if the count grows.",
            "warning",
        ),
        "health.throttled": Entry(
            "Heat or the power supply slows a card. Slowing at the card's own power cap is not reported.",
            "Check fans, airflow and power supplies.",
            "warning",
        ),
        "health.mode-pending": Entry(
            "A card's ECC or MIG mode will change at its next reset.",
            "Drain and reboot the node, or set the mode back.",
            "warning",
        ),
        "health.narrow-link": Entry(
            "A card's PCIe link has fewer lanes than the card and its slot allow. Half the lanes is normal in a "
            "virtual machine or on an idle card, and is not reported. Nor is the made-up link of a GB10, a GH200 or a "
            "vGPU.",
            "Reseat the card and its riser, unless the slot is wired that way.",
            "warning",
        ),
        "health.cuda-not-ready": Entry(
            "`cuInit` returns 802, which means that the NVLink fabric is not up.",
            "Read `journalctl -u nvidia-fabricmanager`. On B200 and later, Fabric Manager also needs mlx5_ib and "
            "ib_umad.",
        ),
        "health.cuda-hung": Entry(
            "`cuInit` gave no answer within `gpu_smi_timeout`.",
            "If the node is only slow, raise `gpu_smi_timeout`. Otherwise read `dmesg | grep NVRM`, then drain the "
            "node and reboot it.",
        ),
        "health.cuda-failed": Entry(
            "nvidia-smi works, and `cuInit` fails or crashes.",
            READ_KERNEL_LOG,
        ),
        "fabric.switch-failed": Entry(
            "An NVLink switch logged a fatal SXid, its driver's error report. The finding also names the cards that "
            "failed, in the order of the kernel's log.",
            "Drain the node and reboot it, or let repair.yml do so. If this recurs, send the vendor the output of "
            "nvidia-bug-report.sh and Fabric Manager's log.",
        ),
        "fabric.switch-error": Entry(
            "An NVLink switch logged an SXid, its driver's error report, that was not fatal.",
            "Look the SXid up in Fabric Manager's guide. If jobs hang or it recurs, drain the node and reboot it.",
            "warning",
        ),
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
    notes="""
One fault can match several of the first seven findings in the table. The card then gets only the one that stands
highest, and the message lists the card's Xids. When several cards have errors, the finding names them all, beginning
with the one that the kernel logged first.

Xids are read from the journal, or else from `dmesg`, back to when the module was last loaded or `repair.yml` reset the
card. Drivers before 570 cannot say that a card has recovered, so after a reset by hand `health.xid` lasts there until a
reboot or a reload of the module. So does a switch's SXid, with any driver. SXid 22013 is harmless, and is left out.

| Xids | Treated as |
|---|---|
| 13, 31, 43, 45, 68 | A job's own fault, and no finding. NVIDIA's device plugin ignores these too. |
| 46, 48, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 151, 155, 156, 158 | Needing a reset |
| 144 to 150, the errors of an NVLink | Needing a reset if the line says Fatal, and otherwise survived |
| Any other | Survived |

`cuInit` is called in a child process and creates no context. As with any CUDA program, the driver may then load
`nvidia-uvm`. It is not called while a GPU has MIG on and no instances, nor where the driver is in the GPU Operator's
container. There, nvidia-smi is run inside `/run/nvidia/driver`; that has run only against a stand-in.
""",
)
