"""Findings about the programs that label a Node, and their labels."""

from .entry import Entry, Section

LABELS = Section(
    "GFD and NFD",
    {
        "gfd.pod-down": Entry(
            "The pod of GPU Feature Discovery (GFD) is absent from the node, or failing.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "gfd.nfd-worker-down": Entry(
            "The worker pod of Node Feature Discovery (NFD) is absent from the node, or failing. This is only a "
            "warning while the Node's labels are right.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "gfd.nfd-master-down": Entry(
            "A label is missing or wrong, and NFD's master, which writes the labels, has no ready pod.",
            "Describe the Deployment of NFD's master, and its pods.",
        ),
        "gfd.nfd-missing": Entry(
            "GFD's labels are missing, and the cluster has no NFD to put them on the Node.",
            "Install Node Feature Discovery.",
        ),
        "gfd.labels-missing": Entry(
            "The Node lacks labels that GFD should have given it.",
            "Read the logs of this node's gpu-feature-discovery pod, and of NFD's master.",
        ),
        "gfd.labels-differ": Entry(
            "One of GFD's labels has a wrong value, or is left over from an earlier layout.",
            "Check that GFD has the same config as the device plugin. Read the logs of this node's "
            "gpu-feature-discovery pod, and of NFD's master.",
        ),
        "gfd.mig-invalid": Entry(
            "GFD labels the product `MIG-INVALID`, because the strategy is single and the MIG instances differ.",
            "Give every GPU the same instances, or use the mixed strategy.",
        ),
        "gfd.cannot-run": Entry(
            "GFD exits on these cards with this config.",
            "Change the setting that the finding names.",
        ),
        "gfd.mixed-models": Entry(
            "The node has several models of card, and GFD's `gpu.*` labels describe only one.",
            "Do not select this node by product, memory or count.",
            "warning",
        ),
        "gfd.label-invalid": Entry(
            "Kubernetes cannot hold the value of one of GFD's labels, so NFD drops that label.",
            "Select this node by another label.",
            "warning",
        ),
        "gfd.not-installed": Entry(
            "Neither SSH nor GFD could count the node's cards, so its counts were not predicted.",
            "Validate over SSH, or install GFD.",
            "warning",
        ),
    },
    notes="""
GPU Feature Discovery (GFD) works out a node's `nvidia.com/` labels, and Node Feature Discovery (NFD) puts them on
the Node.
""",
)
