"""Findings about the PCI bus, the driver and the NVLink fabric."""

from .entry import READ_KERNEL_LOG, RUN_SITE, Entry, Section

TURN_PERSISTENCE_ON = (
    "Run site.yml, with nvidia_driver_adopt=true if the driver was there before the collection. Or have the service "
    "nvidia-persistenced run with --persistence-mode; Ubuntu starts it with that mode off."
)
FIX_LICENCE = (
    "Check the client token in /etc/nvidia/ClientConfigToken, and read `journalctl -u nvidia-gridd` on the node."
)
SET_COHERENT_MEMORY = (
    "Add `NVreg_CoherentGPUMemoryMode: driver` to nvidia_driver_module_options, and run site.yml with "
    "gpu_allow_disruption=true. If you need GPUDirect Storage, set it to numa."
)

DRIVER = Section(
    "Bus, driver and device files",
    {
        "bus.card-lost": Entry(
            "A card no longer answers on the PCI bus, or it logged Xid 79 and the driver no longer has it.",
            "Cordon and drain the node, then power it off and on. If it recurs, check seating, power and cooling.",
        ),
        "bus.count": Entry(
            "The PCI bus does not have `gpu_count` cards. Cards that are bound to vfio do not count.",
            "Check `lspci -d 10de:`, and the cards' seating and power. If the cards were changed, set `gpu_count`.",
        ),
        "bus.no-gpu": Entry(
            "The PCI bus has no NVIDIA GPU.",
            "Check `lspci -d 10de:`, or take the host out of `gpu_nodes`.",
        ),
        "bus.vfio": Entry(
            "Every GPU is bound to vfio-pci, for virtual machines.",
            "Unbind the GPUs from vfio-pci, or take the host out of `gpu_nodes`.",
        ),
        "driver.nouveau": Entry(
            "The nouveau or nova driver holds a card, so NVIDIA's driver cannot.",
            "Run site.yml with `gpu_allow_disruption=true`. Or blacklist that driver, rebuild the initramfs and "
            "reboot.",
        ),
        "driver.wrong-modules": Entry(
            "The kernel modules cannot drive a card: open modules need Turing or later, and proprietary ones do not "
            "drive Blackwell or Grace Hopper.",
            "Set `nvidia_driver_modules` to the other kind, and run site.yml.",
        ),
        "driver.absent": Entry(
            "The node has no NVIDIA driver: nvidia-smi is not installed.",
            RUN_SITE,
        ),
        "driver.not-loaded": Entry(
            "The driver is installed, and its kernel module is not loaded. The finding says so if the running kernel "
            "has no module, or if Secure Boot may be the cause.",
            "Run site.yml. If the module still does not load, read `dkms status` and `dmesg`.",
        ),
        "driver.mismatch": Entry(
            "The driver's libraries were upgraded while the old kernel module stayed loaded.",
            "Run site.yml with `gpu_allow_disruption=true`, or reboot the node.",
        ),
        "driver.hung": Entry(
            "nvidia-smi gave no answer within `gpu_smi_timeout`.",
            READ_KERNEL_LOG,
        ),
        "driver.broken": Entry(
            "nvidia-smi fails, and the finding quotes its error.",
            READ_KERNEL_LOG,
        ),
        "driver.missing-gpus": Entry(
            "The driver has fewer GPUs than the PCI bus.",
            READ_KERNEL_LOG,
        ),
        "driver.no-libcuda": Entry(
            "`libcuda.so.1` cannot be loaded on the node, and pods get theirs from the node.",
            "Install the driver's CUDA library, which is libcuda1 on Debian.",
        ),
        "driver.libcuda-mismatch": Entry(
            "`cuInit` returns 803 or 804, which means that libcuda is from another driver than the loaded one.",
            "Find the stray library with `ldconfig -p | grep libcuda`, and remove it.",
        ),
        "driver.persistence-off": Entry(
            "Persistence mode is off, so each job waits for the GPU to wake.",
            TURN_PERSISTENCE_ON,
            "warning",
        ),
        "driver.unlicensed": Entry(
            "The GPU is a virtual one (vGPU) with no licence, so NVIDIA's driver slows it down.",
            FIX_LICENCE,
        ),
        "driver.coherent-memory": Entry(
            "On a GB200 or GB300 the kernel counts the GPUs' memory as the node's own, so Kubernetes sees more memory "
            "than pods can use. NVIDIA advises letting the driver manage it.",
            SET_COHERENT_MEMORY,
            "warning",
        ),
        "driver.lost-at-boot": Entry(
            "The kernel that will boot next has no NVIDIA module, or one that Secure Boot would reject.",
            "Run site.yml before the next reboot. For a driver from elsewhere, build its modules for that kernel.",
            "warning",
        ),
        "driver.settings-differ": Entry(
            "A card's compute mode or power limit is not the inventory's, now or at the next boot.",
            RUN_SITE,
        ),
        "devices.missing": Entry(
            "The kernel module is loaded, and `/dev/nvidiactl` or a `/dev/nvidiaN` is missing.",
            "Run `nvidia-smi` as root, which makes the files unless the module has `NVreg_ModifyDeviceFiles=0`.",
        ),
        "devices.no-uvm": Entry(
            "`/dev/nvidia-uvm` is missing, or was until validation started CUDA. Pods that started without it cannot "
            "use CUDA.",
            "Restart those pods, and run site.yml, which has the file made at every boot. If it is still missing, run "
            "`modprobe nvidia-uvm` and `nvidia-modprobe -u -c 0`, and read `dmesg`.",
        ),
    },
)

FABRIC = Section(
    "The NVLink fabric",
    {
        "fabric.missing": Entry(
            "The board has NVLink switches, and Fabric Manager is not installed.",
            "Run site.yml. For a driver from elsewhere, install Fabric Manager at the driver's version.",
        ),
        "fabric.version": Entry(
            "Fabric Manager does not start, because its version is not the driver's.",
            "Run site.yml, or install Fabric Manager at the driver's version.",
        ),
        "fabric.no-umad": Entry(
            "On a B200 or B300 board Fabric Manager needs the kernel module `ib_umad`, which is not loaded.",
            "Run site.yml. On Ubuntu's cloud kernels the module is in linux-modules-extra.",
        ),
        "fabric.stopped": Entry(
            "Fabric Manager is installed and is not running.",
            "Run site.yml. Read `journalctl -u nvidia-fabricmanager` on the node.",
        ),
        "fabric.not-ready": Entry(
            "Fabric Manager runs, and a GPU has not joined the fabric.",
            "Read `journalctl -u nvidia-fabricmanager` on the node.",
        ),
    },
)
