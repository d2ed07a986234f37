"""What the GPU Operator's containers say: the driver and its manager, the toolkit's installer and the validator."""

from __future__ import annotations

from .entry import Circumstances, KnownLine

K3S_SOCKET = "/run/k3s/containerd/containerd.sock"
# By the mark in kubelet's version: the distribution's name, containerd's socket and containerd's config.
DISTRIBUTIONS = {
    "+rke2": ("RKE2", K3S_SOCKET, "/var/lib/rancher/rke2/agent/etc/containerd/config.toml"),
    "+k3s": ("k3s", K3S_SOCKET, "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"),
    "+k0s": ("k0s", "/run/k0s/containerd.sock", "/etc/k0s/containerd.d/nvidia.toml"),
}


def point_at_containerd(circumstances: Circumstances) -> str:
    for mark, (name, socket, config) in DISTRIBUTIONS.items():
        if mark in circumstances.kubelet_version:
            return (
                f"This node runs {name}. In the GPU Operator's toolkit.env, set CONTAINERD_SOCKET to {socket} and "
                f"CONTAINERD_CONFIG to {config}."
            )
    return (
        "In the GPU Operator's toolkit.env, set CONTAINERD_SOCKET and CONTAINERD_CONFIG to those of the containerd "
        "that kubelet uses. On MicroK8s they are /var/snap/microk8s/common/run/containerd.sock and "
        "/var/snap/microk8s/current/args/containerd-template.toml."
    )


LINES = (
    KnownLine(
        "containerd-socket",
        r"unable to (signal|restart) containerd.*(dial|connect)|unable to dial: dial unix \S*containerd",
        "the toolkit cannot reach containerd, whose socket is not where it was told",
        point_at_containerd,
    ),
    KnownLine(
        "runtime-not-on-path",
        r"failed to run command chroot \[/host (containerd config dump|crio status config)\]",
        "the toolkit asks the runtime's program for its config, and k3s, RKE2 and k0s keep that off the PATH",
        "Set the GPU Operator's toolkit.version to 1.17.1 or later, which then reads the config's file.",
    ),
    KnownLine(
        "containerd-config-version",
        r"unsupported config version: \d",
        "the toolkit is too old for the version of the node's containerd config",
        "Use a newer toolkit: drop any pin of toolkit.version, or upgrade the GPU Operator. Version 3 of the config "
        "needs the toolkit 1.17.4 or later.",
    ),
    KnownLine(
        "toolkit-read-only",
        r"(unable to install toolkit|unable to flush config).*read-only file system",
        "the toolkit cannot write to the node, whose system is read-only there",
        "If the node's image has the toolkit, as Bottlerocket and Talos's extension do, set toolkit.enabled=false. "
        "Otherwise set toolkit.installDir to a folder that can be written.",
    ),
    KnownLine(
        "dev-char-links",
        r"error creating symlink creator|Failed to create symlinks under /dev/char",
        "the validator cannot make the driver's device files, or their links under /dev/char",
        "Upgrade the GPU Operator, since older validators do not know newer drivers' devices. To go on without the "
        "links, set DISABLE_DEV_CHAR_SYMLINK_CREATION=true in validator.driver.env.",
    ),
    KnownLine(
        "validator-finds-no-driver",
        r"failed to validate the driver, retrying|failed to locate (driver libraries|nvidia-smi)",
        "the validator finds no working driver, on the host or in the folder of the driver's pod",
        "If the GPU Operator installs the driver, read the log of the node's driver pod. Otherwise check that "
        "nvidia-smi works on the node; for a driver in another folder, set hostPaths.driverInstallDir.",
        is_effect=True,
    ),
    KnownLine(
        "no-package-repository",
        r"Failed to update package cache|failed to reach RHEL package repositories|failed to update the dnf metadata"
        r"|Temporary failure resolving|Could not resolve host|Failed to download metadata for repo",
        "the driver's container cannot reach the package repositories, from which it fetches the kernel's headers",
        "Give the pod DNS and a way out, or HTTPS_PROXY in driver.env, or a mirror in driver.repoConfig. A "
        "precompiled driver (driver.usePrecompiled=true) fetches nothing.",
    ),
    KnownLine(
        "rhel-entitlement",
        r"RHEL entitlement may be improperly deployed",
        "the driver's container has no subscription with which to fetch Red Hat's packages",
        "Register the node's subscription. On OpenShift, let the GPU Operator use the Driver Toolkit.",
    ),
    KnownLine(
        "no-kernel-headers",
        r"Could not resolve Linux kernel version|Unable to locate package linux-(headers|modules|image)"
        r"|(No match for argument|Unable to find a match): kernel-",
        "the driver's container finds no headers for the node's running kernel in its repositories",
        "Upgrade the node to a current kernel of its distribution and reboot it, or add a repository with this "
        "kernel's headers in driver.repoConfig. For a kernel of your own, install the driver on the host.",
        is_effect=True,
    ),
    KnownLine(
        "compiler-differs",
        r"unrecognized command.line option|Compiler version check failed|gcc-\d+: (command )?not found",
        "the driver's container lacks the compiler with which the node's kernel was built",
        "Use a newer driver image for the node's system (driver.version), or a precompiled driver.",
    ),
    KnownLine(
        "driver-does-not-build",
        r"make(\[\d\])?: \*\*\* .*Error \d|error occurred while performing the step: \WBuilding kernel modules",
        "the driver does not compile for the node's kernel, which is most often newer than the driver",
        "Set driver.version to the latest release of its branch, or boot the kernel that the node had before.",
        is_effect=True,
    ),
    KnownLine(
        "driver-in-use",
        r"driver is in use|Module nvidia\w* is in use|Failed to unload kernel module nvidia"
        r"|cannot proceed until all GPU pods are drained|failed to uninstall nvidia driver components",
        "the loaded driver cannot be replaced while something uses it",
        "Drain the node's GPU pods, and stop what `fuser -v /dev/nvidia*` lists there; or reboot the node. If the "
        "host has a driver of its own, set driver.enabled=false.",
        is_effect=True,
    ),
    KnownLine(
        "driver-on-host",
        r"driver is pre-installed on host",
        "the host has a driver of its own, so the GPU Operator takes its driver pod off the node",
        "Wait for the pod to go. If every node has its own driver, set driver.enabled=false.",
    ),
    KnownLine(
        "no-mofed",
        r"Waiting for MOFED to be installed|failed to wait for MOFED driver|failed to load nvidia-peermem",
        "GPUDirect RDMA is on, and the network card's MOFED driver is not ready",
        "Install MOFED with the Network Operator, or on the host with driver.rdma.useHostMofed=true. If you need no "
        "RDMA, set driver.rdma.enabled=false.",
        is_effect=True,
    ),
    KnownLine(
        "vgpu-driver",
        r"cannot find match for compatible vgpu driver",
        "the driver's image has no vGPU guest driver that suits the hypervisor's",
        "Build the image with a guest driver of the hypervisor's vGPU release.",
    ),
    KnownLine(
        "not-bound-to-vfio",
        r"device not bound to 'vfio-pci'",
        "the node is set up for passthrough to virtual machines, and a card is not bound to vfio-pci",
        "Turn the IOMMU on in the firmware and on the kernel's command line. For containers, set the Node's label "
        "nvidia.com/gpu.workload.config=container.",
    ),
    KnownLine(
        "plugin-offers-nothing",
        r"GPU resources are not discovered by the node|unable to find any allocatable GPU resource",
        "the validator gave up waiting for the device plugin to offer a GPU",
        "Fix the node's device plugin. With MIG on, check that the cards have instances, and mig.strategy.",
    ),
)
