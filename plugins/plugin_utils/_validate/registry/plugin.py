"""Findings about the device plugin: its config, its pod, and what it offers."""

from .entry import RUN_SITE, Entry, Section

CONFIG = Section(
    "The plugin's config",
    {
        "plugin.label": Entry(
            "A label that the collection sets on the Node is missing, or names another Helm release.",
            RUN_SITE,
        ),
        "sharing.config-unknown": Entry(
            "The Node's label or the plugin's default names a config that does not exist, or the ConfigMap is missing.",
            "Name a config that exists, or add this one to the ConfigMap.",
        ),
        "sharing.config-invalid": Entry(
            "The device plugin would exit on its config.",
            "Correct the config in its ConfigMap.",
        ),
        "sharing.config-differs": Entry(
            "The node has another plugin config than the inventory gives it.",
            RUN_SITE,
        ),
        "sharing.config-edited": Entry(
            "One of the collection's plugin configs was edited in the cluster.",
            RUN_SITE,
        ),
        "sharing.cannot-serve": Entry(
            "The plugin's config is valid, but not for this node's cards.",
            "Change the setting that the finding names.",
        ),
        "sharing.config-hidden": Entry(
            "The plugin's config is not in a ConfigMap, so the node's counts were not predicted.",
            "Keep the plugin's config in a ConfigMap.",
            "warning",
        ),
        "sharing.inventory-ignored": Entry(
            "The inventory states sharing or MIG for a node that the collection does not manage, so the node was not "
            "held to it.",
            "Set sharing and MIG where the node's plugin was installed.",
            "warning",
        ),
        "plugin.version-assumed": Entry(
            "The plugin's version cannot be read or is below 0.14.3, so the rules of another version were used.",
            "Set `nvidia_device_plugin_version` to the plugin's version.",
            "warning",
        ),
    },
)

POD = Section(
    "The plugin's pod",
    {
        "plugin.no-daemonset": Entry(
            "Nothing offers the node's GPUs, and no DaemonSet runs a device plugin.",
            "If the node's system runs a device plugin as a service, restart that. Otherwise run site.yml.",
        ),
        "plugin.duplicate": Entry(
            "Two device plugins, or a device plugin and the DRA driver, hand out the node's cards.",
            "Remove all but one of the plugins, or keep them to different nodes.",
        ),
        "plugin.not-selected": Entry(
            "The selector or the affinity of the plugin's DaemonSet leaves the node out.",
            "Give the Node the label that the finding names, or change the DaemonSet's selector and affinity.",
        ),
        "plugin.taint": Entry(
            "The plugin's DaemonSet does not tolerate one of the Node's taints.",
            "Remove the taint, or add a toleration for it to the DaemonSet.",
        ),
        "plugin.pod-security": Entry(
            "Pod Security admission refuses the plugin's pod.",
            "Label the plugin's namespace `pod-security.kubernetes.io/enforce=privileged`.",
        ),
        "plugin.no-pod": Entry(
            "The plugin's DaemonSet selects the node and has made no pod for it, as when a quota is used up.",
            "Describe the plugin's DaemonSet, and read its events.",
        ),
        "plugin.unschedulable": Entry(
            "The scheduler finds no room on the node for the plugin's pod.",
            "Make room for the pod on the node.",
        ),
        "plugin.image": Entry(
            "The node cannot pull the plugin's image. The finding quotes the registry's answer, if Kubernetes has it.",
            "Check the image's name, the pull secret, and the node's way to the registry.",
        ),
        "plugin.sandbox": Entry(
            "The container runtime or the network plugin cannot make a sandbox for the plugin's pod.",
            "Read `journalctl -u containerd` on the node. Check the runtime handler and the network plugin.",
        ),
        "plugin.crashing": Entry(
            "A container of the plugin's pod keeps exiting. The finding quotes its log.",
            "Read the container's whole log, with `kubectl logs --previous`.",
        ),
        "plugin.not-ready": Entry(
            "The plugin's pod is on the node and is not Ready, though none of its containers has crashed.",
            "Describe the node's plugin pod.",
        ),
        "plugin.sidecar-restarting": Entry(
            "The config sidecar of the plugin's or GFD's pod has just exited, as it often does once when the pod "
            "starts. A sidecar that has restarted more than twice is an error.",
            "Validate again in a minute.",
            "warning",
        ),
        "plugin.out-of-date": Entry(
            "The plugin's pod was made from an older template of its DaemonSet. This is only a warning on a node of "
            "another install.",
            "Wait for the DaemonSet to roll out, or raise `gpu_validate_timeout`.",
        ),
        "plugin.insecure": Entry(
            "The device plugin is below 0.17.3, the first release that fixes CVE-2025-23266.",
            "Upgrade the device plugin to 0.17.3 or later.",
            "warning",
        ),
        "plugin.mps-daemon-down": Entry(
            "The plugin's config asks for MPS, and the MPS control daemon's pod is absent from the node, or failing.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "exporter.pod-down": Entry(
            "`dcgm_exporter_enabled` is true, and the exporter's pod is absent from the node, or failing.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
    },
)

OFFERS = Section(
    "What the Node offers",
    {
        "plugin.not-registered": Entry(
            "The device plugin runs, and the Node has no GPU allocatable.",
            "Read the log of the plugin's container in this node's plugin pod.",
        ),
        "health.unhealthy": Entry(
            "The device plugin registered every device, and marked some of them unhealthy.",
            "Look for Xid errors in `dmesg`. Once the card is sound, delete the node's plugin pod.",
        ),
        "sharing.not-applied": Entry(
            "The plugin's config shares the GPUs, and the Node offers them unshared.",
            "Delete the node's plugin pod, since the plugin reads its config only when it starts. If that does not "
            "help, read its log.",
        ),
        "plugin.count-differs": Entry(
            "The Node offers other GPU resources or counts than its cards and the plugin's config imply.",
            "Check which config the node's plugin reads, and that no second plugin runs there. Then delete its pod, "
            "since the plugin reads cards and config only when it starts.",
        ),
        "plugin.cards-hidden": Entry(
            "The plugin is told to offer only some of the node's cards, so the node was held to those.",
            "If every card should be offered, set NVIDIA_VISIBLE_DEVICES to all in the plugin's DaemonSet.",
            "warning",
        ),
        "plugin.capacity-differs": Entry(
            "The Node's allocatable GPUs are right, and its capacity is not.",
            "Read the log of the plugin's container in this node's plugin pod.",
        ),
        "kubelet.rejects-pods": Entry(
            "The node has room for GPU pods, and kubelet has turned them away. This is an error from three pods within "
            "an hour, and otherwise a warning.",
            "Restart kubelet on the node. Then delete the rejected pods.",
        ),
        "workload.cannot-start": Entry(
            "A user's GPU pod could not start on the node, with a known error of the driver or the container toolkit.",
            "Fix the cause that the finding names.",
            "warning",
        ),
        "workload.failed": Entry(
            "The smoke test's pod failed on the node.",
            "Check that `gpu_validate_smoke_image` can be pulled, and that its CUDA suits the driver and the card.",
        ),
        "workload.wrong-cards": Entry(
            "The smoke test's pod asked for one card or MIG instance, and sees another number of them.",
            "Check the toolkit's config and the plugin's `deviceListStrategy`. On the collection's nodes, run "
            "site.yml.",
        ),
    },
)
