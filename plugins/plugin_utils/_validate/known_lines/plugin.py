"""What the programs in the device plugin's image say: the plugin, GFD, the config manager and the MPS daemon."""

from __future__ import annotations

from .entry import Circumstances, KnownLine

GOOGLE_IMAGE = "/nvidia-gpu-device-plugin"


def give_driver(circumstances: Circumstances) -> str:
    if GOOGLE_IMAGE in circumstances.image:  # it takes the libraries from a host folder, and needs no toolkit
        return (
            "Check that the node's nvidia-driver-installer has finished, and that the plugin's pod mounts the folder "
            "that it installs into, which is /home/kubernetes/bin/nvidia on GKE, at /usr/local/nvidia."
        )
    if not circumstances.runtime_class:
        return (
            "The pod has no runtimeClassName: set runtimeClassName: nvidia in its DaemonSet, or make NVIDIA's runtime "
            "the node's default. Either needs the driver and the container toolkit on the node. If the node has no "
            "NVIDIA card, keep the DaemonSet off it."
        )
    return (
        f"Check that the handler of the runtime class {circumstances.runtime_class} runs nvidia-container-runtime, "
        "that nvidia-smi works on the node, and that the container has NVIDIA_VISIBLE_DEVICES=all. If the toolkit "
        "ignores that variable in unprivileged containers, give the container the capability SYS_ADMIN."
    )


LINES = (
    KnownLine(
        "mig-permissions",
        r"(memory|MIG|attributes|instance)[^:]*: (Insufficient Permissions|ERROR_NO_PERMISSION)",
        "MIG is on, and the container may not read the instances",
        "Give the container NVIDIA_MIG_MONITOR_DEVICES=all and the capability SYS_ADMIN (CAP_SYS_ADMIN), or make it "
        "privileged. With the container toolkit 1.18 to 1.20.0, upgrade the toolkit too.",
    ),
    KnownLine(
        "no-memory-size",
        r"(getting device memory|get memory info for device)[^:]*: (Not Supported|ERROR_NOT_SUPPORTED)",
        "the card shares the system's memory, as a GB10 does, and this version exits on a card with no memory size",
        "Upgrade the device plugin and GFD to 0.17.4 or later.",
    ),
    KnownLine(
        "mig-without-instances",
        r"has no MIG devices configured|No MIG devices associated with",
        "a card has MIG on and no instances, which the single strategy refuses",
        "Create instances on every card that has MIG on, or turn MIG off. Instances do not outlive a reboot, so "
        "something must create them at each boot.",
    ),
    KnownLine(
        "mig-on-some-cards",
        r"must (all )?be configured with the same migEnabled value",
        "MIG is on for only some of the node's cards, which the single strategy refuses",
        "Set the plugin's MIG strategy to mixed, or turn MIG on or off for all of the node's cards.",
    ),
    KnownLine(
        "mig-profiles-differ",
        r"more than one MIG device type present",
        "the node's MIG instances have different profiles, which the single strategy refuses",
        "Set the plugin's MIG strategy to mixed, or give every instance the same profile.",
    ),
    KnownLine(
        "mig-profile-unknown",
        r"MIG profile '[^']*' does not match any resource patterns",
        "the plugin has no resource name for one of the node's MIG profiles",
        "Upgrade the device plugin, or use whole GPU instances of a plain profile, such as 1g.10gb.",
    ),
    KnownLine(
        "mig-capability-missing",
        r"missing MIG (GPU|compute) instance capability path",
        "the plugin does not find a MIG instance among the driver's capabilities",
        "Check that /proc/driver/nvidia-caps/mig-minors is on the node, and delete the plugin's pod.",
    ),
    KnownLine(
        "mps-with-mig",
        r"mig-strategy=mixed is not supported with MPS|MPS (sharing )?is not supported for MIG devices(?!; skipping)",
        "the config asks for MPS together with MIG, which the plugin does not support",
        "Share MIG instances by time-slicing, or turn MIG off and set the MIG strategy to none.",
    ),
    KnownLine(
        "mps-too-many",
        r"maximum allowed replicas exceeded: \d+ > (?P<most>\d+)",
        "the config asks for more MPS shares than the {most} that the plugin allows on this card",
        "Lower sharing.mps.resources[].replicas in the plugin's config.",
    ),
    KnownLine(
        "mps-no-root",
        r"using MPS requires --mps-root",
        "the config asks for MPS, and the plugin was installed without the MPS daemon's folder",
        "Replace this DaemonSet with NVIDIA's Helm chart, which sets MPS_ROOT and adds the MPS daemon.",
    ),
    KnownLine(
        "mps-daemon-away",
        r"error waiting for MPS daemon|error checking MPS daemon health",
        "the plugin cannot reach the node's MPS daemon",
        "Check that the MPS daemon's pod runs on the node. It needs the label nvidia.com/mps.capable=true, which GFD "
        "sets when it reads the same config as the plugin.",
    ),
    KnownLine(
        "mps-program-missing",
        r"nvidia-cuda-mps-control\W*: executable file not found",
        "the container was given no nvidia-cuda-mps-control",
        "Install the driver's package that has it on the node (nvidia-compute-utils on Ubuntu, nvidia-cuda-mps on "
        "Debian), and check that the pod runs with NVIDIA's runtime.",
    ),
    KnownLine(
        "mps-compute-mode",
        r"error setting compute mode",
        "the MPS daemon cannot set the card's compute mode",
        "Make the MPS daemon's container privileged, and try `nvidia-smi -c EXCLUSIVE_PROCESS` on the node. Where the "
        "card does not support that, use time-slicing.",
        is_effect=True,
    ),
    KnownLine(
        "config-not-in-map",
        r"specified config (?P<config>\S{1,63}) does not exist",
        "the node is to use the config {config}, which the plugin's ConfigMap does not have",
        "Set the Node's label nvidia.com/device-plugin.config, or the chart's config.default, to a key of the "
        "ConfigMap; or add that key.",
    ),
    KnownLine(
        "no-config-chosen",
        r"no config was set, no default was provided|no configuration files available",
        "the plugin's ConfigMap has no config for this node, and there is no default",
        "Set the chart's config.default, or the Node's label nvidia.com/device-plugin.config, to a key of the "
        "ConfigMap.",
    ),
    KnownLine(
        "config-manager-finds-no-plugin",
        r"error finding pid: no process found",
        "the config manager finds no program to signal, as that has exited or is in another process namespace",
        "Fix the pod's main container first. If that runs, set shareProcessNamespace: true in the pod.",
    ),
    KnownLine(
        "too-few-replicas",
        r"number of replicas must be >= 2",
        "the plugin's config shares a resource fewer than 2 ways",
        "Set replicas to 2 or more. For no sharing, leave the sharing section out.",
    ),
    KnownLine(
        "sharing-incomplete",
        r"no (resources|resource name|replicas) specified",
        "the sharing section of the plugin's config is incomplete",
        "Give it a list of resources, each with a name, such as nvidia.com/gpu, and replicas.",
    ),
    KnownLine(
        "config-file-missing",
        r"error opening config file",
        "the config file that the program is told to read is not in its container",
        "Make CONFIG_FILE, or --config-file, name a key of the ConfigMap at the path where that is mounted.",
    ),
    KnownLine(
        "config-invalid",
        r"unable to parse config file",
        "the plugin's config is not valid",
        "Correct it in the ConfigMap, where the quoted error points. It must be YAML with version: v1.",
    ),
    KnownLine(
        "cdi-without-nvml",
        r"CDI --device-list-strategy options are only supported on NVML",
        "the program runs but was given no driver, which its settings need",
        give_driver,
    ),
    KnownLine(
        "option-invalid",
        r"invalid --[\w-]+ option|unknown MIG strategy|flag provided but not defined|invalid IMEX channel",
        "the program is started with an option, or a value, that its version does not know",
        "Correct the quoted option in the DaemonSet or the config. Use a chart and an image of the same version.",
    ),
    KnownLine(
        "program-not-in-image",
        r"(?P<program>gpu-feature-discovery|mps-control-daemon|config-manager)\W*: executable file not found",
        "the image has no {program}, so it is older than the chart that runs it",
        "Use the image of the chart's own version: take image.tag out of the chart's values, or update the mirror. "
        "GFD and the MPS daemon are in the plugin's image from 0.15.0 on.",
    ),
    KnownLine(
        "driver-root",
        r"unable to create cdi (spec file|handler)",
        "the plugin cannot write its CDI spec, most often as it looks for the driver in the wrong place",
        "Set the chart's nvidiaDriverRoot to where the driver is: / on the host, or /run/nvidia/driver for the GPU "
        "Operator's driver.",
    ),
    KnownLine(
        "inotify",
        r"(FS watcher|inotify).*(too many open files|no space left on device)",
        "the node has run out of inotify instances or watches",
        "Raise them on the node: `sysctl -w fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=524288`. "
        "Keep the values in /etc/sysctl.d.",
    ),
    KnownLine(
        "kubelet-socket",
        r"Could not register device plugin|Could not contact Kubelet|failed to create FS watcher.*no such file",
        "the plugin cannot reach kubelet's socket in /var/lib/kubelet/device-plugins",
        "Check that the pod's device-plugin volume is the host folder that holds kubelet.sock, and that kubelet runs. "
        "Under SELinux, make the container privileged.",
    ),
    KnownLine(
        "socket-denied",
        r"device-plugins/\S+\.sock: bind: permission denied",
        "the plugin may not create its socket in kubelet's folder",
        "Run the container as root. Under SELinux, make it privileged, or give it the type spc_t.",
    ),
    KnownLine(
        "xid",
        r"XidCriticalError: Xid=(?P<xid>\d+)\b.*(marking device as unhealthy|will go unhealthy)",
        "the plugin took a card out after Xid {xid}, and never puts one back",
        "Read `dmesg | grep Xid` on the node. If the card is sound, delete the node's plugin pod; otherwise drain "
        "and reboot the node.",
    ),
    KnownLine(
        "given-no-driver",
        r"Incompatible (strategy|platform) detected|could not load NVML library|ERROR_LIBRARY_NOT_FOUND"
        r"|libnvidia-ml\.so\S*: cannot open shared object|unsupported strategy auto|couldn't find libnvidia-ml\.so",
        "the program runs but was given no driver",
        give_driver,
    ),
    KnownLine(
        "no-driver-discovered",
        r"invalid device discovery strategy|platform detection failed",
        "the program runs but was given no driver",
        give_driver,
        is_effect=True,
    ),
    KnownLine(
        "nothing-to-offer",
        r"No devices found\. Waiting indefinitely",
        "the plugin runs and sees no card that it could offer",
        "Run `nvidia-smi -L` on the node and in the plugin's pod. Check the container's NVIDIA_VISIBLE_DEVICES, and "
        "that each card with MIG on has instances.",
        is_effect=True,
    ),
)
