"""Other installs that serve a node's GPUs already. They are never doubled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ...module_utils._base.record import usable_cards
from .._hostplan.survey import Surveyed
from .._k8s.daemon_placement import unmet_labels, untolerated_taints
from .._k8s.objects import KubeObject, full_name, labels_of
from .node_marks import PRESENT_LABEL
from .nvidia_workloads import DRIVER, PLUGIN, TOOLKIT, workload_of

OPERATOR_LABELS = "nvidia.com/gpu.deploy."


def rival_installs(
    surveys: Iterable[Surveyed], node_of: Mapping[str, KubeObject], daemonsets: Iterable[KubeObject]
) -> Iterator[tuple[str, str]]:
    """Each host with the reason to refuse it."""
    rivals = [each for each in map(workload_of, daemonsets) if each and each.program in (PLUGIN, DRIVER, TOOLKIT)]
    for survey in (each for each in surveys if rivals and usable_cards(each["facts"])):
        node = node_of[survey["host"]]
        # The label that the collection adds would also draw in a chart that has so far had no pod here.
        node = {**node, "metadata": {**node["metadata"], "labels": {**labels_of(node), PRESENT_LABEL: "true"}}}
        here = [
            each for each in rivals if not unmet_labels(each.spec, node) and not untolerated_taints(each.spec, node)
        ]
        if any(label.startswith(OPERATOR_LABELS) for each in here for label in each.spec.get("nodeSelector", ())):
            advice = "Label the Node nvidia.com/gpu.deploy.operands=false, or use only validate.yml on it."
            yield survey["host"], f"the GPU Operator manages this node. {advice}"
        elif here:
            advice = "Remove it, keep it off this node, or use only validate.yml on it."
            yield (
                survey["host"],
                f"the DaemonSet {full_name(here[0].item)} runs another {here[0].program} here. {advice}",
            )
