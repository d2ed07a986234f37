"""Faults of a card's health."""

from lab.faults.fault import switch
from lab.faults.traces import attribute, together, xid

HW_SLOWDOWN, HW_THERMAL_SLOWDOWN = 0x08, 0x40

FAULTS = {
    "gpu-unhealthy": switch("gpu0/unhealthy"),
    "xid-contained": together(xid(94, "Contained: SM (0x1). RST: No, D-RST: No"), switch("gpu0/unhealthy")),
    "xid-fatal": xid(119, "Timeout waiting for RPC from GSP0!"),
    "xid-of-a-job": xid(31, "Ch 00000008, intr 00000000. MMU Fault"),
    "ecc-uncorrectable": together(
        attribute("ecc_errors", 2), attribute("ecc_errors_ever", 2), xid(48, "An uncorrectable double bit error")
    ),
    "row-remap-failed": attribute("remap_failed"),
    "reset-pending": attribute("remap_pending"),
    "overheated": attribute("clock_reasons", HW_SLOWDOWN | HW_THERMAL_SLOWDOWN),
    "narrow-link": attribute("link_width", 4),
    "cuda-not-ready": switch("cuda-not-ready"),
    "cuda-hangs": switch("cuda-hangs"),
    "vbios-differs": attribute("vbios", "92.00.19.00.01"),
    "bit-flips": attribute("stuck_bit"),
    "half-bandwidth": attribute("half_bandwidth"),
    "copy-hangs": attribute("copy_hangs"),
    "dcgmi-skips": switch("dcgmi-skips"),
}
