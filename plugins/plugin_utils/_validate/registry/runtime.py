"""Findings about the container toolkit, the container runtime and the RuntimeClass."""

from .entry import RUN_SITE, Entry, Section

RUNTIME = Section(
    "Toolkit, runtime and RuntimeClass",
    {
        "toolkit.missing": Entry(
            "NVIDIA's container toolkit is not installed: the node has no `nvidia-container-runtime`.",
            RUN_SITE,
        ),
        "toolkit.insecure": Entry(
            "The container toolkit is below 1.19.1, the first release that fixes CVE-2026-24260.",
            "Set `nvidia_container_toolkit_version` to 1.19.1 or later.",
            "warning",
        ),
        "toolkit.isolation-differs": Entry(
            "The container toolkit's config does not follow `gpu_isolation`.",
            RUN_SITE,
        ),
        "runtime.broken": Entry(
            "The container runtime does not answer, or its config cannot be read.",
            "Read the journal of the container runtime's service on the node.",
        ),
        "runtime.no-handler": Entry(
            "The running container runtime has no handler for NVIDIA's runtime.",
            RUN_SITE,
        ),
        "runtime.handler-not-saved": Entry(
            "The container runtime's config has no handler for NVIDIA's runtime, so the next restart loses it.",
            RUN_SITE,
        ),
        "runtime.cgroup-driver-differs": Entry(
            "containerd's handler for NVIDIA's runtime has another cgroup driver (`SystemdCgroup`) than its default "
            "handler. GPU pods then fail to start, or run outside the cgroups that kubelet made for them.",
            RUN_SITE,
        ),
        "runtime.class-missing": Entry(
            "The RuntimeClass that the device plugin needs does not exist.",
            "Create the RuntimeClass, with the handler of NVIDIA's runtime.",
        ),
        "runtime.class-handler": Entry(
            "The device plugin's RuntimeClass names a handler that the node's container runtime lacks.",
            "Add the handler to the container runtime's config, or create the RuntimeClass again with the node's "
            "handler.",
        ),
        "runtime.not-default": Entry(
            "The device plugin fails: its pod has no RuntimeClass, and NVIDIA's runtime is not the node's default.",
            "Set runtimeClassName on the plugin's DaemonSet, or make NVIDIA's runtime the default.",
        ),
    },
)
