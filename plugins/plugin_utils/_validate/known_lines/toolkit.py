"""What the container toolkit and the container runtime say, in a container's status or a pod's event."""

from __future__ import annotations

from .entry import Circumstances, KnownLine

CONFIG = "/etc/nvidia-container-runtime/config.toml"
USE_CDI = (
    "On the node, generate a CDI spec with `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`, and set the "
    "toolkit's mode to cdi with `nvidia-ctk config --in-place --set nvidia-container-runtime.mode=cdi`."
)


def add_handler(circumstances: Circumstances) -> str:
    if "+k3s" in circumstances.kubelet_version or "+rke2" in circumstances.kubelet_version:
        on_host = "install the container toolkit and restart k3s or RKE2, which adds the handler when it starts"
    else:
        on_host = "run site.yml, or `nvidia-ctk runtime configure` for the node's runtime and then restart the runtime"
    return (
        f"With the toolkit on the host, {on_host}. With the GPU Operator's toolkit, check that its pod is ready and "
        "that its CONTAINERD_CONFIG names the file that the node's containerd reads."
    )


LINES = (
    KnownLine(
        "no-handler",
        r"no runtime for \W*(?P<handler>[\w.-]+)\W* is configured",
        "the node's container runtime has no handler named {handler}",
        add_handler,
    ),
    KnownLine(
        "no-handler-in-crio-or-docker",
        r"failed to find runtime handler \S+ from runtime list|RuntimeHandler \S+ not supported",
        "the node's container runtime does not know the handler of the pod's runtime class",
        add_handler,
    ),
    KnownLine(
        "runtime-program-missing",
        r"nvidia-container-runtime[\w.-]*\W*: (no such file or directory|executable file not found)"
        r"|couldn't find binary nvidia-container-cli",
        "the container runtime's config names a program of NVIDIA's toolkit that is not on the node",
        "Install the container toolkit on the node, or correct the path in the container runtime's config. If the "
        "toolkit was removed on purpose, remove its handler too.",
    ),
    KnownLine(
        "no-low-level-runtime",
        r"no runtime binary found from candidate list",
        "NVIDIA's runtime finds no runc or crun to hand the container to",
        f"Put the full path of the node's runc or crun in nvidia-container-runtime.runtimes, in {CONFIG}.",
    ),
    KnownLine(
        "cgroup-driver",
        r"expected cgroupsPath to be of format",
        "the runtime handler uses systemd's cgroups and kubelet does not",
        "Make SystemdCgroup, in the options of the handler in containerd's config, agree with kubelet's cgroupDriver.",
    ),
    KnownLine(
        "cgroup-path",
        r"mount error: open failed: /sys/fs/cgroup/\S*kubepods\S*\.slice/devices\.allow: no such file",
        "kubelet uses systemd's cgroups and the runtime handler does not, so the toolkit misses the container's cgroup",
        "Set SystemdCgroup = true in the options of the handler in containerd's config, restart containerd, and "
        "upgrade the container toolkit.",
    ),
    KnownLine(
        "handler-is-not-nvidias",
        r"nvidia-smi\W*: executable file not found",
        "the container was given no nvidia-smi: the pod's runtime handler does not run NVIDIA's runtime",
        "In the config that the node's container runtime really reads, make the nvidia handler run "
        "nvidia-container-runtime (BinaryName, for containerd), and restart the runtime. With the GPU Operator, check "
        "its toolkit's CONTAINERD_CONFIG and CONTAINERD_SOCKET.",
    ),
    KnownLine(
        "no-driver-on-host",
        r"nvidia-container-cli\S*: initialization error: (load library failed|driver error: failed to process request)"
        r"|failed to (generate CDI spec|construct CDI library).*(ERROR_LIBRARY_NOT_FOUND|libcuda\.so.* not found)",
        "the toolkit finds no working driver on the node",
        "Install the driver, and check that nvidia-smi works on the node. If the driver runs in a pod, wait for that "
        f"pod; if it has moved, correct `root` in {CONFIG}.",
    ),
    KnownLine(
        "cuda-too-new",
        r"unsatisfied condition: cuda>=(?P<cuda>[\d.]*\d)",
        "the image needs CUDA {cuda}, and the node's driver is too old for that",
        "Upgrade the driver, or use an older image. A program that only reads the cards, as the plugin does, also "
        "starts with NVIDIA_DISABLE_REQUIRE=true in its environment.",
    ),
    KnownLine(
        "card-too-old-for-image",
        r"unsatisfied condition: arch>=(?P<capability>[\d.]*\d)",
        "the image needs a card of compute capability {capability} or later, and one of the node's cards is older",
        "Use an image that supports the card, or keep the pod off this node. NVIDIA_DISABLE_REQUIRE=true in its "
        "environment starts it anyway.",
    ),
    KnownLine(
        "ldconfig-missing",
        r"ldcache error: open failed: \S*ldconfig\S*: no such file",
        "the toolkit's config names an ldconfig that the node does not have",
        f"Set nvidia-container-cli.ldconfig in {CONFIG} to @ and the node's real ldconfig, such as @/sbin/ldconfig.",
    ),
    KnownLine(
        "ldconfig-fails",
        r"ldcache error: process",
        "the toolkit's hook failed on the node while it ran ldconfig",
        USE_CDI,
    ),
    KnownLine(
        "cgroup-v2",
        r"cgroup subsystem devices not found",
        "the toolkit is too old for the node's cgroup v2",
        "Upgrade the container toolkit to 1.8 or later.",
    ),
    KnownLine(
        "device-rules",
        r"failed to add device rules",
        "the toolkit's hook may not change the container's device filter, as in a rootless or nested container",
        f"{USE_CDI} On an ordinary node, first check that the sysctl net.core.bpf_jit_harden is not 2.",
    ),
    KnownLine(
        "persistenced-socket",
        r"nvidia-persistenced/socket\W*: no such file",
        "the CDI spec names the socket of nvidia-persistenced, which has stopped, often at a driver upgrade",
        "If nvidia-smi fails on the node, drain and reboot it. Otherwise start nvidia-persistenced, or generate the "
        "CDI spec again.",
    ),
    KnownLine(
        "stale-cdi-spec",
        r"(stat|mounting|open|fulfil mount request)\b.{0,200}lib(cuda|nvidia|EGL_nv|GLX_nv)[\w-]*\.so\.\d+\.\d+"
        r".*no such file",
        "the node's CDI spec names the libraries of a driver that has been replaced",
        "Generate the spec again with `nvidia-ctk cdi generate --output=FILE`, for each of NVIDIA's files in /etc/cdi "
        "and /var/run/cdi. If the plugin or the GPU Operator wrote it, delete the node's plugin and toolkit pods.",
    ),
    KnownLine(
        "device-file-missing",
        r"(failed to stat CDI host device|stat failed:) \W*/dev/nvidia",
        "a device file of the driver is missing on the node",
        "Run `nvidia-ctk system create-device-nodes --control-devices --load-kernel-modules` on the node, and at "
        "every boot before kubelet starts.",
    ),
    KnownLine(
        "no-management-cdi-spec",
        r"unresolvable CDI devices management\.nvidia\.com",
        "the CDI spec that the GPU Operator's toolkit writes is missing on the node, or lacks this device",
        "Delete the node's toolkit pod, which writes /var/run/cdi/management.nvidia.com-gpu.yaml when it starts. If "
        "that pod cannot start either, make runc the node's default runtime until it has.",
    ),
    KnownLine(
        "no-cdi-spec",
        r"unresolvable CDI devices",
        "no CDI spec on the node has the device that the container asks for",
        "Run `nvidia-ctk cdi list` on the node. Write the spec with `nvidia-ctk cdi generate "
        "--output=/etc/cdi/nvidia.yaml`, and check that the runtime's cdi_spec_dirs has that folder.",
    ),
    KnownLine(
        "unknown-device",
        r"nvidia-container-cli\S*: device error: .*unknown device",
        "the container asks for a card or MIG instance that the node no longer has",
        "Compare NVIDIA_VISIBLE_DEVICES with `nvidia-smi -L` on the node. After a change of cards or MIG instances, "
        "delete the node's plugin pod and then this pod.",
    ),
    KnownLine(
        "mig-monitor-unprivileged",
        r"cannot set MIG_(MONITOR|CONFIG)_DEVICES in non privileged container",
        "the container asks for MIG's management devices and lacks the privilege for them",
        "Give the container the capability SYS_ADMIN, or make it privileged.",
    ),
    KnownLine(
        "two-hooks",
        r"invoking the NVIDIA Container Runtime Hook directly"
        r"|mount error: file creation failed: .*(file exists|socket: no such device or address)",
        "the toolkit's hook is run beside NVIDIA's runtime, or the image already holds the driver's files",
        "Remove oci-nvidia-hook.json from the node's hooks.d folders, and use the nvidia runtime class alone. If "
        "there is no such file, use an image without driver libraries.",
    ),
    KnownLine(
        "toolkit-for-other-system",
        r"nvidia-(container|ctk|cdi)[\w.-]*: .*version \WGLIBC_[\d.]+\W not found",
        "the toolkit on the node was built for a newer C library than the node has",
        "Install the toolkit's build for the node's system. With the GPU Operator, choose it in toolkit.version.",
    ),
    KnownLine(
        "unknown-cdi-hook",
        r"No help topic for '[\w-]+'",
        "the CDI spec calls a hook that the node's toolkit is too old to have",
        "Upgrade the container toolkit on the node, to at least the version that wrote the spec.",
    ),
    KnownLine(
        "profiles-read-only",
        r"nvidia-application-profiles-rc\.d: read-only file system",
        "a hook of the toolkit 1.20.0 writes to /etc/nvidia, which the container mounts read-only",
        "Install a container toolkit other than 1.20.0, or mount that volume elsewhere.",
    ),
    KnownLine(
        "hook-failed-under-crun",
        r"error executing hook \S*nvidia-[\w-]*(hook|ctk)",
        "a hook of NVIDIA's toolkit failed, and crun does not pass on why",
        "Check that nvidia-smi works on the node, or in its driver pod. If it does, upgrade crun or have the runtime "
        "use runc: the crun of OpenShift 4.18.22 and 4.18.23 breaks the hook.",
        is_effect=True,
    ),
    KnownLine(
        "hook-failed",
        r"nvidia-container-cli\S*: \w+ error|error modifying OCI spec|failed to create NVIDIA Container Runtime",
        "NVIDIA's container toolkit failed on the node",
        "Check that nvidia-smi works on the node, then run `nvidia-container-cli --debug=/dev/stderr info` there.",
        is_effect=True,
    ),
)
