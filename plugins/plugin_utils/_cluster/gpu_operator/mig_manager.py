"""Having the GPU Operator's MIG manager partition a node that the roll has drained."""

from __future__ import annotations

from collections.abc import Callable

from ..._hostplan.survey import Surveyed
from ..._k8s.client import poll
from ..._k8s.objects import KubeObject, labels_of
from ..node_control import NodeControl, NodeError
from ..node_marks import MIG_LAYOUT_LABEL
from ..nvidia_workloads import OPERAND_LABELS
from .operands import TOOLKIT, paused_operands, starting

STATE_LABEL = f"{MIG_LAYOUT_LABEL}.state"
READ_THE_LOG = "Read the logs of the node's nvidia-mig-manager and nvidia-operator-validator pods."


def partition(control: NodeControl, name: str, survey: Surveyed, while_waiting: Callable[[], object]) -> None:
    """The manager's word only ends the wait. The node's validation reads the cards."""
    if survey["mig_config"] is None:
        raise NodeError(name, f"{name}: its MIG layout cannot be known until its cards can be read.")
    layout, seconds = survey["mig_config"]["name"], survey["reboot_timeout"]

    def started(node: KubeObject) -> KubeObject:
        # The manager is a new pod, which has the ConfigMap as it is now. An old `success` would pass for its answer.
        toolkit = [TOOLKIT] if paused_operands(node).get(OPERAND_LABELS + TOOLKIT) else []  # the validator waits for it
        marks = starting(node, (*toolkit, "operator-validator", "mig-manager"))
        marks["labels"] |= {MIG_LAYOUT_LABEL: layout, STATE_LABEL: None}
        return {"metadata": marks}

    def state() -> str | None:
        while_waiting()
        return labels_of(control.read(name)).get(STATE_LABEL)

    def attempt() -> str | None:
        control.update(name, started)
        return poll(state, lambda answer: answer in ("success", "failed"), seconds)

    if (answer := attempt()) == "failed":  # the validator's test, which starts with it, may have had a card open
        control.stop_operands(name, ("mig-manager",))
        answer = attempt()
    if answer == "failed":
        raise NodeError(name, f"{name}: the GPU Operator's MIG manager could not apply {layout}. {READ_THE_LOG}")
    if answer != "success":
        raise NodeError(
            name,
            f"{name}: the GPU Operator's MIG manager did not apply {layout} in {seconds} s (gpu_reboot_timeout). "
            f"{READ_THE_LOG}",
        )
