"""Findings about nodes that NVIDIA's device plugin does not serve."""

from .entry import Entry, Section

OTHER_OFFERINGS = Section(
    "Providers' plugins, HAMi and DRA",
    {
        "plugin.not-checked": Entry(
            "A provider's plugin or HAMi serves the node. Its devices are registered and healthy, but their number "
            "was not predicted from the cards.",
            "Compare the count with what the node should offer. Nothing else is needed.",
            "warning",
        ),
        "plugin.scheduler-down": Entry(
            "HAMi serves the node, and HAMi's scheduler, which places every GPU pod, has no ready pod.",
            "Describe the Deployment of HAMi's scheduler, and its pods.",
        ),
        "dra.not-checked": Entry(
            "NVIDIA's driver for Dynamic Resource Allocation (DRA) serves the node, and its devices could not be "
            "checked against the node's cards.",
            "Validate the node over SSH, or compare `kubectl get resourceslices` with its cards.",
            "warning",
        ),
        "dra.pod-down": Entry(
            "The pod of NVIDIA's DRA driver is absent from the node, or failing.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "dra.no-slice": Entry(
            "The pod of NVIDIA's DRA driver is Ready, and the node has no ResourceSlice, so no claim gets its cards. "
            "A restart of kubelet can cause this.",
            "Delete the node's DRA driver pod, so that a new one publishes the devices. Running jobs go on.",
        ),
        "dra.not-registered": Entry(
            "A pod waits on the node, because kubelet did not know one of NVIDIA's DRA drivers when it last tried.",
            "If the pod goes on waiting, read the log of the DRA driver's kubelet plugin pod on the node. Then delete "
            "that plugin pod, so that it registers again.",
            "warning",
        ),
        "dra.pool-incomplete": Entry(
            "The node's pool of devices announces more ResourceSlices than exist, so the scheduler cannot rely on it.",
            "Read the log of the container gpus in the node's DRA driver pod, then delete that pod.",
        ),
        "dra.stale-generation": Entry(
            "The node has ResourceSlices of an older generation beside the current ones. The scheduler ignores them, "
            "but the DRA driver should have removed them.",
            "If they stay, delete the node's DRA driver pod.",
            "warning",
        ),
        "dra.devices-differ": Entry(
            "The node's ResourceSlices do not match its cards, its MIG instances or its driver. The DRA driver reads "
            "the cards only when it starts.",
            "Check nvidia-smi on the node. If it is right, run site.yml or delete the node's DRA driver pod.",
        ),
        "dra.device-tainted": Entry(
            "A device of the node has a taint, so no new claim gets it. The DRA driver sets one after an Xid error, "
            "or when a card is lost.",
            "Look for Xid errors in `dmesg` on the node. Once the card is sound, delete the node's DRA driver pod.",
        ),
        "plugin.stack-differs": Entry(
            "The node is set up with another of the device plugin, the GPU Operator and DRA than its `gpu_stack` says.",
            "Correct `gpu_stack` for the host, or run site.yml to move the node.",
        ),
        "dra.no-devices": Entry(
            "NVIDIA's DRA driver runs on the node, and the node's ResourceSlice has no device. The DRA driver "
            "reads the cards only when it starts, which may have been before the GPU driver had them.",
            "Once nvidia-smi on the node lists the cards, delete the node's DRA driver pod.",
        ),
    },
)
