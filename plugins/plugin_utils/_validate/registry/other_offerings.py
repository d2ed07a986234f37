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
            "NVIDIA's driver for Dynamic Resource Allocation (DRA) serves the node. Its devices were not checked "
            "against the node's cards.",
            "Compare `kubectl get resourceslices` with the node's cards. Nothing else is needed.",
            "warning",
        ),
        "dra.pod-down": Entry(
            "The pod of NVIDIA's DRA driver is absent from the node, or failing.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "dra.no-devices": Entry(
            "NVIDIA's DRA driver runs on the node, and no ResourceSlice has a device of the node.",
            "Read the log of the container gpus in the node's DRA driver pod. A card with MIG on needs instances.",
        ),
    },
)
