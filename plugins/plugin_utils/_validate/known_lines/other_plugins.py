"""What Google's plugin, HAMi's and the DRA driver say in words of their own. HAMi's shares most of NVIDIA's."""

from __future__ import annotations

from .entry import KnownLine

LINES = (
    KnownLine(
        "google-installs-no-driver",
        r"GPU driver auto installation is disabled",
        "the node pool was made with no driver, and Google's plugin waits for one",
        "Give the node pool a gpu-driver-version of default or latest, or apply Google's driver installer DaemonSet.",
    ),
    KnownLine(
        "google-waits-for-driver",
        r"CheckDevicePaths\(\) failed",
        "Google's plugin waits for the driver's device files, so the driver is not installed",
        "Read the log of the node's nvidia-driver-installer container. If there is none, give the node pool a "
        "gpu-driver-version, or apply Google's driver installer DaemonSet.",
    ),
    KnownLine(
        "google-partitions-differ",
        r"does not match expected partition count|Not all GPUs are partitioned as expected",
        "the cards do not have the MIG instances that the node pool's partition size asks for",
        "Read the log of the pod's partition-gpus container, which makes the instances. If it has just turned MIG "
        "on, the node needs a reboot.",
    ),
    KnownLine(
        "google-partition-size",
        r"is not a valid (GPU )?partition size|invalid GPU type for MIG",
        "the node pool asks for a MIG partition size that Google's plugin does not know for this card",
        "Create the node pool with a gpu-partition-size that its card supports.",
    ),
    KnownLine(
        "google-mps-away",
        r"NVIDIA MPS is not running on this node",
        "the node is to share its cards with MPS, and Google's plugin cannot reach the MPS daemon",
        "Check that nvidia-cuda-mps-control runs on the node, and that the plugin's pod mounts /tmp/nvidia-mps.",
    ),
    KnownLine(
        "hami-no-memory-size",
        r"nvml get memory error ret=\s*(Not Supported|ERROR_NOT_SUPPORTED|3\b)"
        r"|PreConfiguredDeviceMemory not configured",
        "the card shares the system's memory, as a GB10 does, so HAMi cannot read how much there is to divide",
        "Use HAMi 2.9.0 or later, and set its chart's devicePlugin.preConfiguredDeviceMemory to the memory in MB.",
    ),
    KnownLine(
        "hami-node-config",
        r"readFromConfigFile err",
        "HAMi cannot read its settings for single nodes",
        "Correct the JSON in its chart's devicePlugin.nodeConfiguration.config.",
        is_effect=True,  # it goes on with its defaults
    ),
    KnownLine(
        "dra-finds-no-driver",
        r"on host\): nvidia-smi: .*libnvidia-ml\.so\.1: not found|on host\): nvidia-smi: not found",
        "the DRA driver does not find the GPU driver's files where it was told to look",
        "Set its chart's nvidiaDriverRoot to / for a driver on the host, or to /run/nvidia/driver for the GPU "
        "Operator's. Under that, libnvidia-ml.so.1 must be in /usr/lib64, or in /usr/lib/x86_64-linux-gnu or its like.",
    ),
)
