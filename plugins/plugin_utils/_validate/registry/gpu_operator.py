"""Findings about the GPU Operator's own chain of pods."""

from .entry import Entry, Section

OPERATOR = Section(
    "The GPU Operator",
    {
        "driver.pod-down": Entry(
            "The GPU Operator's driver pod is absent from the node, or failing.",
            "Mend the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "toolkit.pod-down": Entry(
            "The GPU Operator's container toolkit pod is absent from the node, or failing.",
            "Mend the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "mig.manager": Entry(
            "The GPU Operator's MIG manager has not applied the node's layout: the label "
            "`nvidia.com/mig.config.state` is not `success`.",
            "Read the log of the node's nvidia-mig-manager pod.",
        ),
    },
)
