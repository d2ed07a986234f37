"""Faults of the kernel module, the driver's libraries and its device files."""

from lab.faults.fault import SIM, Fault, switch
from lab.faults.traces import FIRST_CARD, attribute, logged, together

BANNER = "/proc/driver/nvidia/version"
# Unlike rmmod, this works while the plugin holds the cards, and leaves the MIG instances for when it is mended.
UNLOADED = Fault(f"rm -rf /sys/module/nvidia* /proc/driver/nvidia {SIM}/pci/*/driver", "modprobe nvidia-uvm")

FAULTS = {
    "module-not-loaded": UNLOADED,
    "nouveau-holds-cards": together(UNLOADED, Fault("modprobe nouveau", "rmdir /sys/module/nouveau")),
    "open-modules-on-pascal": Fault(
        f"grep -q '^6' {SIM}/gpu0/compute_capability"
        f" && sed -i 's/x86_64 Kernel Module/Open Kernel Module for x86_64/' {BANNER}"
        f" && for gpu in {SIM}/gpu[0-9]*; do echo 1 > $gpu/init_fails; done",
        f"sed -i 's/Open Kernel Module for x86_64/x86_64 Kernel Module/' {BANNER} && rm {SIM}/gpu*/init_fails",
    ),
    "card-will-not-start": together(
        attribute("init_fails"), logged(f"GPU {FIRST_CARD}: RmInitAdapter failed! (0x26:0xffff:1456)")
    ),
    "driver-mismatch": Fault(
        f"cp {SIM}/driver_version /root && echo 535.104.05 | tee {SIM}/driver_version /sys/module/nvidia/version",
        f"tee {SIM}/driver_version /sys/module/nvidia/version < /root/driver_version",
    ),
    "nvidia-smi-hangs": switch("nvml-hangs"),
    "dkms-fails": switch("dkms-fails"),
    "driver-will-not-unload": switch("module-stuck"),
    "device-file-missing": together(
        switch("no-device-files"), Fault("mv /dev/nvidia0 /dev/lost-nvidia0", "mv /dev/lost-nvidia0 /dev/nvidia0")
    ),
    "uvm-will-not-load": together(
        switch("uvm-will-not-load"),
        Fault(
            "rm -rf /sys/module/nvidia_uvm /dev/nvidia-uvm",
            "modprobe nvidia-uvm && /usr/local/lib/lab/make-device /dev/nvidia-uvm",
        ),
    ),
}
