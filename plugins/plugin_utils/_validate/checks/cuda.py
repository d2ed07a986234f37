"""CUDA does not start, though nvidia-smi works."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import CudaFacts, DriverFacts, NodeRecord
from ..advice import READ_KERNEL_LOG
from ..finding import Finding

NOT_READY = "health.cuda-not-ready"
SYSTEM_NOT_READY, LIBRARY_MISMATCHES = 802, (803, 804)


def cuda_findings(record: NodeRecord) -> Iterator[Finding]:
    cuda = record.get("cuda")
    if cuda and cuda["state"] in ("absent", "hung", "failed"):
        name, cause, advice = _diagnose(cuda, record.get("driver"))
        yield Finding(name, f"{cause}: {cuda['message']}", advice, "working", cuda["code"] or cuda["state"])


def _diagnose(cuda: CudaFacts, driver: DriverFacts | None) -> tuple[str, str, str]:
    if cuda["state"] == "absent":
        advice = "Install the driver's CUDA library, libcuda1 on Debian. Pods get theirs from the node."
        return "driver.no-libcuda", "the driver lacks its CUDA library", advice
    if cuda["state"] == "hung":
        return "health.cuda-hung", "CUDA hangs", f"If the node is only slow, raise gpu_smi_timeout. {READ_KERNEL_LOG}"
    if cuda["code"] in LIBRARY_MISMATCHES:
        advice = "Find the stray library with `ldconfig -p | grep libcuda`, and remove it."
        return "driver.libcuda-mismatch", "libcuda is not the loaded driver's", advice
    if cuda["code"] == SYSTEM_NOT_READY:
        advice = "Read `journalctl -u nvidia-fabricmanager`. On B200 and later it also needs mlx5_ib and ib_umad."
        return NOT_READY, "CUDA waits for the NVLink fabric", advice
    if driver and "device_files" in driver and "nvidia-uvm" not in driver["device_files"]:
        advice = "Run `modprobe nvidia-uvm` and `nvidia-modprobe -u -c 0`, and read `dmesg` if either fails."
        return "devices.no-uvm", "/dev/nvidia-uvm is missing", advice
    return "health.cuda-failed", "CUDA does not start", READ_KERNEL_LOG
