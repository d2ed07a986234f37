"""The driver's and the cards' faults, as NVML, CUDA, nvidia-smi and modprobe word them in any container."""

from __future__ import annotations

from ..advice import READ_KERNEL_LOG
from .entry import KnownLine

INSTALL_FABRIC_MANAGER = (
    "Install Fabric Manager at exactly the driver's version, and start nvidia-fabricmanager. If it is there, "
    "read /var/log/fabricmanager.log. A B200 also needs the module ib_umad."
)
# The driver's container logs this, and goes on as if all were well.
FABRIC_VERSIONS_DIFFER = KnownLine(
    "fabric-manager-version",
    r"fabric manager NVIDIA GPU driver interface version \S+ do(es)?n't match",
    "Fabric Manager and the driver have different versions",
    "Both come in the driver's image, so use another: with the GPU Operator, change driver.version. If the driver is "
    "on the host, give Fabric Manager exactly its version.",
)

LINES = (
    KnownLine(
        "driver-mismatch",
        r"driver/library version mismatch|ERROR_LIB_RM_VERSION_MISMATCH",
        "the driver's libraries were upgraded while the older kernel module stayed loaded",
        "Drain the node and reboot it. Hold the driver's packages, so that no unattended upgrade replaces them.",
    ),
    KnownLine(
        "driver-not-loaded",
        r"driver not loaded|ERROR_DRIVER_NOT_LOADED|couldn't communicate with the NVIDIA driver",
        "NVIDIA's kernel module is not loaded on the node",
        "Run `modprobe nvidia` on the node, and read its error. After a kernel update, install the driver for the "
        "new kernel. If the node has no NVIDIA card, keep the DaemonSet off it.",
    ),
    KnownLine(
        "gpu-lost",
        r"GPU is lost|ERROR_GPU_IS_LOST|fallen off the bus|Unable to determine the device handle for GPU"
        r"|get(ting| the) device handle for index '?\d+'?: (Unknown Error|ERROR_UNKNOWN)"
        r"|detection error: nvml error: unknown error",
        "a card no longer answers the driver, which stops the program for all of the node's cards",
        f"{READ_KERNEL_LOG} If the card is lost again, check its power and seating, or have it replaced.",
    ),
    KnownLine(
        "gpu-needs-reset",
        r"GPU requires (reset|restart)|ERROR_RESET_REQUIRED|uncorrectable ECC error encountered",
        "a card has had an error that only a reset clears",
        "Drain the node and reboot it. If this recurs, have the card replaced.",
    ),
    KnownLine(
        "driver-hangs",
        r"driver (rpc )?error: timed out",
        "the driver did not answer in time: a card is faulty, or many cards start slowly without persistence mode",
        "Look for an Xid in `dmesg | grep NVRM` on the node. If there is none, turn persistence mode on.",
    ),
    KnownLine(
        "inforom",
        r"infoROM is corrupted|ERROR_CORRUPTED_INFOROM",
        "a card's infoROM is corrupt, so nvidia-smi exits with an error",
        "Drain the node and power it off and on. If the warning stays, have the card replaced.",
        is_effect=True,  # nvidia-smi goes on after it, and something else may be what failed
    ),
    KnownLine(
        "power-cable",
        r"insufficient external power|ERROR_INSUFFICIENT_POWER",
        "a card's power cable is not connected",
        "Power the node off, and connect every power cable of the card.",
    ),
    KnownLine(
        "device-access-lost",
        r"(Failed to initialize NVML|nvml init (failed|err)): (Unknown Error|ERROR_UNKNOWN)",
        "the container may not open the GPU's device files, as happens after a systemd reload or with no-cgroups",
        "Delete the pod. If it fails again, set no-cgroups to false in /etc/nvidia-container-runtime/config.toml, or "
        "make the container privileged. "
        "Against reloads, run `nvidia-ctk system create-dev-char-symlinks --create-all` at boot, or use CDI.",
    ),
    KnownLine(
        "device-access-denied",
        r"(Failed to initialize NVML|nvml init (failed|err)): (Insufficient Permissions|ERROR_NO_PERMISSION)"
        r"|nvml error: insufficient permissions",
        "SELinux, or the mode of /dev/nvidia*, keeps the program from the GPU's device files",
        "On the node, read `ls -lZ /dev/nvidia*`. The files need mode 0666; under SELinux, run "
        "`setsebool -P container_use_devices on`.",
    ),
    KnownLine(
        "driver-too-old-for-program",
        r"undefined symbol: nvml\w+|ERROR_FUNCTION_NOT_FOUND",
        "the program calls a function that the node's driver is too old to have",
        "Upgrade the driver, or use an older image of the program.",
    ),
    KnownLine(
        "fabric-manager",
        r"system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY|cudaErrorSystemNotReady",
        "CUDA fails with error 802: the board has NVLink switches, and Fabric Manager has not set them up",
        INSTALL_FABRIC_MANAGER,
    ),
    FABRIC_VERSIONS_DIFFER,
    KnownLine(
        "cuda-forward-compatibility",
        r"forward compatibility was attempted on non supported HW",
        "CUDA fails with error 804: the image's CUDA is newer than the driver, and this card cannot bridge that",
        "Upgrade the driver, or use an image with an older CUDA. If the driver was just upgraded, reboot the node.",
    ),
    KnownLine(
        "cuda-driver-combination",
        r"unsupported display driver / cuda driver combination",
        "CUDA fails with error 803: the libcuda in the container is not of the loaded driver's version",
        "If the driver was just upgraded, reboot the node. Otherwise upgrade the toolkit, or take the image's "
        "cuda/compat folder out of its library path.",
    ),
    KnownLine(
        "cuda-driver-too-old",
        r"CUDA driver version is insufficient",
        "CUDA fails with error 35: the container was given no driver, or one that is too old for its CUDA",
        "Check that the pod's runtime handler runs nvidia-container-runtime. If it does, upgrade the driver.",
    ),
    KnownLine(
        "cuda-card-not-built-for",
        r"no kernel image is available for execution",
        "CUDA fails with error 209: the image was not built for this generation of card",
        "Use an image that supports the card. CUDA 13 dropped Maxwell, Pascal and Volta; Blackwell needs 12.8.",
    ),
    KnownLine(
        "cuda-busy",
        r"CUDA-capable device(s|\(s\))? (is/)?are busy or unavailable",
        "CUDA fails with error 46: the card is in exclusive mode, is an unlicensed vGPU, or is too old for the image",
        "Read Compute Mode and License Status in `nvidia-smi -q` on the node. If both are in order, use an image "
        "with a CUDA that still supports the card.",
    ),
    KnownLine(
        "cuda-no-device",
        r"no CUDA-capable device is detected",
        "CUDA fails with error 100: the container has no card, or only one with MIG on and no instances",
        "Run `nvidia-smi -L` on the node. Create MIG instances, or turn MIG off, on each card that lists none.",
    ),
    KnownLine(
        "cuda-cannot-start",
        r"error code (initialization error|unknown error)",
        "CUDA cannot start, which is most often for want of the module nvidia_uvm or its device file",
        "Run `nvidia-modprobe -u -c=0` on the node, and delete the pod. If it fails again, read `dmesg | grep NVRM`.",
    ),
    KnownLine(
        "secure-boot",
        r"Key was rejected by service|Required key not available",
        "Secure Boot refuses the driver's kernel modules, which are not signed with an enrolled key",
        "Use signed modules (with the GPU Operator, driver.usePrecompiled=true or a driver on the host), or turn "
        "Secure Boot off.",
    ),
    KnownLine(
        "needs-open-modules",
        r"requires use of the NVIDIA open kernel modules",
        "the card works only with the open kernel modules",
        "Install the open modules. With the GPU Operator, set driver.kernelModuleType=open.",
    ),
    KnownLine(
        "needs-proprietary-modules",
        r"not supported by open\b|does not include the required GPU\s*$",
        "the card is older than Turing, so the open kernel modules cannot drive it",
        "Install the proprietary modules, of branch 580 or older. With the GPU Operator, set "
        "driver.kernelModuleType=proprietary.",
    ),
    KnownLine(
        "nouveau",
        r"Nouveau kernel driver is currently in use|failed to unload nouveau|Module nouveau is in use",
        "the nouveau driver holds the card",
        "Blacklist nouveau in /etc/modprobe.d, rebuild the initramfs, then drain and reboot the node.",
    ),
    KnownLine(
        "module-finds-no-card",
        r"could not insert '?nvidia'?: No such device",
        "the kernel module found no card that it can drive",
        "Read `dmesg | grep NVRM` and `lspci -k -d 10de:` on the node. Either nouveau or vfio-pci holds the card, or "
        "the card needs another driver: another branch, the other kind of modules, or the vGPU guest driver.",
        is_effect=True,
    ),
    KnownLine(
        "no-devices",
        r"^\s*No devices were found",
        "the driver is loaded and could start no card",
        "Read `dmesg | grep NVRM` on the node. Blackwell needs the open kernel modules, and cards before Turing the "
        "proprietary ones.",
        is_effect=True,
    ),
)
