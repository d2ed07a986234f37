"""Why a host cannot be run under the cluster's GPU Operator as it is set up. Each reason names the value to change."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import Document
from ....module_utils._mig.intent import parse_mig
from ....module_utils._mig.solver import DISABLED
from ..._hostplan.mig_plan import destroys_instances
from ..._hostplan.survey import Surveyed
from ..._hostplan.work import Part
from ..._k8s.daemon_placement import untolerated_taints
from ..._k8s.objects import KubeObject, labels_of
from ..._nvidia.device_list import device_list_of
from ..node_marks import GATE_TAINT, MIG_LAYOUT_LABEL, RELEASE_LABEL
from ..nvidia_workloads import OPERAND_LABELS
from .operands import is_turned_off, label_without_pause
from .policy import ClusterPolicy

NO_OPERATOR = (
    "gpu_stack is operator, and the cluster has no ClusterPolicy that a GPU Operator has taken up. Install the "
    "Operator with driver.enabled=false, or use gpu_stack: plugin."
)
IN_VALUES = "in the GPU Operator's Helm values"
OPERAND_OF_PART: dict[Part, str] = {"driver": "driver", "toolkit": "container-toolkit"}


def mismatches(survey: Surveyed, node: KubeObject, policy: ClusterPolicy) -> Iterator[str]:
    """Between the inventory and the ClusterPolicy."""
    for part, operand in OPERAND_OF_PART.items():
        is_left_to_host = label_without_pause(operand, node) in ("false", "pre-installed") or not policy.has(part)
        if part in survey["parts"] and not is_left_to_host:
            other_way = ", or leave it to the Operator with --skip-tags toolkit" if part == "toolkit" else ""
            yield f"the GPU Operator installs the {part} itself. Set {part}.enabled=false {IN_VALUES}{other_way}."
    if not policy.has("devicePlugin"):
        yield f"the GPU Operator runs no device plugin. Set devicePlugin.enabled=true {IN_VALUES}."
    elif is_turned_off("device-plugin", node):
        yield (
            f"the label {OPERAND_LABELS}operands or {OPERAND_LABELS}device-plugin keeps the GPU Operator's plugin "
            "off this Node. Remove that label, or use gpu_stack: plugin."
        )
    if "plugin" in survey["parts"]:
        yield from _sharing_mismatches(survey, policy)
    if _asks_for_instances(survey) and policy.manages_mig_of(node) and not policy.configmap("migManager"):
        yield (
            f"the GPU Operator's MIG manager has no ConfigMap for gpu_mig's layout. Set migManager.config.name "
            f"{IN_VALUES} to any name, or set migManager.enabled=false to have the host apply the layout."
        )


def dangers(survey: Surveyed, node: KubeObject, policy: ClusterPolicy, layouts: Document | None) -> Iterator[str]:
    """What would go wrong when the Operator's pods on the node start again. `layouts` is the MIG manager's file."""
    taints = list(node["spec"].get("taints") or ())
    if survey["gate"] and RELEASE_LABEL not in labels_of(node):
        taints.append({"key": GATE_TAINT, "effect": "NoSchedule"})
    for taint in untolerated_taints({"tolerations": policy.tolerations}, {**node, "spec": {"taints": taints}}):
        yield (
            f"the GPU Operator's pods could not start on the Node, as they do not tolerate the taint {taint}. "
            f"Add it to daemonsets.tolerations {IN_VALUES}."
        )
    if labels_of(node).get("nvidia.com/mps.capable") == "true":
        yield "it shares its cards through the GPU Operator's MPS, which the collection cannot restart safely."
    sets_own_layout = survey["mig_config"] is not None or "layout" in survey["work"]["mig"]["steps"]
    if policy.manages_mig_of(node) and not sets_own_layout:
        default = DISABLED if policy.default_config("migManager") == DISABLED else None
        name = labels_of(node).get(MIG_LAYOUT_LABEL, default)
        if name and _would_destroy_instances(survey, name, layouts):
            yield (
                f"the GPU Operator's MIG manager would erase its MIG instances, as it applies the layout {name} "
                "whenever it starts. Set gpu_mig to the layout that the cards must have, and run site.yml."
            )


def _sharing_mismatches(survey: Surveyed, policy: ClusterPolicy) -> Iterator[str]:
    config, facts = survey["config"] or {}, survey["facts"]
    if config.get("sharing") and not policy.configmap("devicePlugin"):
        yield (
            f"the GPU Operator's plugin has no ConfigMap for gpu_replicas. Set devicePlugin.config.name {IN_VALUES} "
            "to any name."
        )
    strategy = (config.get("flags") or {}).get("migStrategy", "none")
    has_mig = _asks_for_instances(survey) or (
        not survey["mig_config"] and any(gpu["mig_enabled"] for gpu in facts["gpus"])
    )
    if config and has_mig and strategy != policy.mig_strategy:
        yield (
            f"its MIG strategy is {strategy}, and the GPU Operator gives every node {policy.mig_strategy}. "
            f"Set mig.strategy={strategy} {IN_VALUES}, or gpu_mig_strategy: {policy.mig_strategy} in the inventory."
        )
    live = facts["runtime"]["live"]
    will_have_cdi = survey["work"]["toolkit"]["details"].get("cdi") or (live and live["cdi"])
    if "cdi" in policy.device_list and "toolkit" in survey["parts"] and not will_have_cdi:
        yield (
            "the GPU Operator hands out GPUs through CDI, which is off in this node's container runtime. "
            f"Set cdi.enabled=false {IN_VALUES}, or gpu_cdi: true in the inventory."
        )
    if device_list_of(config) == "volume-mounts" and policy.device_list == "envvar":
        yield (
            "with gpu_isolation, the GPU Operator's plugin would give pods no GPU. Set DEVICE_LIST_STRATEGY to "
            f"volume-mounts under devicePlugin.env {IN_VALUES}."
        )


def _asks_for_instances(survey: Surveyed) -> bool:
    return any(layout != DISABLED for layout in survey["work"]["mig"]["details"].get("layouts", {}).values())


def _would_destroy_instances(survey: Surveyed, name: str, layouts: Document | None) -> bool:
    facts = survey["facts"]
    if not any(gpu["mig_devices"] for gpu in facts["gpus"]):
        return False
    if layouts is not None and name not in layouts["mig-configs"]:
        return False  # the manager fails on that, and changes nothing
    try:
        return destroys_instances(facts, parse_mig(name, layouts))
    except GpuError:
        return True  # what the manager makes of a layout that cannot be read here is not known
