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
            "The container toolkit's config does not follow `gpu_isolation`, which is on unless the inventory turns "
            "it off.",
            RUN_SITE,
        ),
        "toolkit.cards-open": Entry(
            "A pod that asks for no GPU can take every card, by setting `NVIDIA_VISIBLE_DEVICES` as CUDA's images do. "
            "It is a warning on a node that the collection's plugin or DRA driver does not serve.",
            "Set `accept-nvidia-visible-devices-envvar-when-unprivileged = false` in the toolkit's config, and have "
            "the plugin use CDI or volume mounts. Where the collection keeps the toolkit, set `gpu_isolation: true`.",
            "warning",
        ),
        "toolkit.ignores-plugin": Entry(
            "The device plugin names a pod's cards in a way that the toolkit or the container runtime ignores. The "
            "pod starts, holds a card, and cannot see it.",
            "Make the plugin's `deviceListStrategy` agree with the toolkit's and the container runtime's config.",
        ),
        "runtime.class-needed": Entry(
            "A pod that asks for a GPU sees it only if the pod names NVIDIA's RuntimeClass. It is a warning on a node "
            "that the collection's plugin does not serve.",
            "Have the plugin use CDI, or make NVIDIA's runtime the default once the toolkit isolates pods.",
            "warning",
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
