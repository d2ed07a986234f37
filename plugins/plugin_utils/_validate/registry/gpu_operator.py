"""Findings about the GPU Operator's own chain of pods."""

from .entry import Entry, Section

OPERATOR = Section(
    "The GPU Operator",
    {
        "driver.pod-down": Entry(
            "The GPU Operator's driver pod, or Google's driver installer, is absent from the node, or failing.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "toolkit.pod-down": Entry(
            "The GPU Operator's container toolkit pod is absent from the node, or failing.",
            "Fix the cause that the finding names. If it names none, describe the pod and read its log.",
        ),
        "operator.no-driver": Entry(
            "The GPU Operator's validator or toolkit pod waits for a working driver, and all its other pods wait too.",
            "Make nvidia-smi work on the node, or let the GPU Operator install the driver with `driver.enabled=true`.",
        ),
        "operator.validator-down": Entry(
            "The GPU Operator's validator pod is absent from the node, or one of its steps fails. The Operator's "
            "other pods wait for it. An absent validator is only a warning while the plugin runs.",
            "Fix the cause that the finding names. If it names none, read the log of the step that it names.",
        ),
        "operator.cuda-test-failed": Entry(
            "The GPU Operator's own CUDA test does not pass on the node, so jobs would fail there too.",
            "Fix the cause that the finding names. If it names none, read the log of the node's nvidia-cuda-validator "
            "pod.",
        ),
        "operator.not-checked": Entry(
            "The GPU Operator's test of the device plugin could not get a GPU, most often because jobs hold them all.",
            "When a GPU is free, delete the node's nvidia-operator-validator pod, so that the test runs again.",
            "warning",
        ),
        "operator.paused": Entry(
            "The GPU Operator took its pods off the node for a driver upgrade or a MIG change, and has not put them "
            "back.",
            "Wait if the change is still going on. Otherwise delete the node's driver pod or MIG manager pod, which "
            "finishes the change and restores the `nvidia.com/gpu.deploy.*` labels.",
        ),
        "mig.manager": Entry(
            "The GPU Operator's MIG manager has not applied the node's layout: the label "
            "`nvidia.com/mig.config.state` is not `success`.",
            "Read the log of the node's nvidia-mig-manager pod.",
        ),
    },
)
