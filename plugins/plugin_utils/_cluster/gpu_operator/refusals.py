"""Why a host cannot be run under the cluster's GPU Operator as it is set up. Each reason names the value to change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import Document
from ....module_utils._mig.intent import parse_mig
from ....module_utils._mig.solver import DISABLED
from ..._hostplan.mig_plan import destroys_instances
from ..._hostplan.stacks import OWN_LAYOUTS
from ..._hostplan.survey import Surveyed
from ..._hostplan.work import Part
from ..._k8s.daemon_placement import untolerated_taints
from ..._k8s.objects import KubeObject, full_name, labels_of, name_of
from ..._k8s.scheduling import CORDON, read_constraints
from ..._nvidia.device_list import device_list_of
from ..node_marks import GATE_TAINT, MIG_LAYOUT_LABEL, RELEASE_LABEL
from ..nvidia_workloads import NFD_MASTER, OPERAND_LABELS, workload_of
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
            f"{IN_VALUES}, or set migManager.enabled=false to have the host apply the layout. That ConfigMap replaces "
            "the Operator's own layouts, so copy those that your Nodes use into it."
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


def first_layouts_dangers(
    node: KubeObject, survey: Surveyed | None, policy: ClusterPolicy, layouts: Document
) -> Iterator[str]:
    """Of writing all-disabled to the MIG manager's file, which reaches every Node at once and with no drain."""
    has_mig = labels_of(node).get("nvidia.com/mig.capable") == "true"
    default = DISABLED if has_mig and policy.default_config("migManager") == DISABLED else None
    name = labels_of(node).get(MIG_LAYOUT_LABEL, default)
    if name is None or not policy.manages_mig_of(node):
        return
    gets_own_layout = survey is not None and survey["mig_config"] is not None
    if name == DISABLED and survey is None:
        yield (
            f"the GPU Operator's MIG manager would erase any MIG instances that the Node has, once the run gives it "
            f"the layout {DISABLED}. Put the Node's host in the run, or set migManager.enabled=false {IN_VALUES}."
        )
    elif name == DISABLED and survey and any(gpu["mig_devices"] for gpu in survey["facts"]["gpus"]):
        yield (
            f"the GPU Operator's MIG manager would erase its MIG instances, once the run gives it the layout "
            f"{DISABLED}. Set migManager.enabled=false {IN_VALUES}, run site.yml with gpu_mig, and then turn it on."
        )
    elif not (name in (DISABLED, *layouts["mig-configs"]) or name.startswith(OWN_LAYOUTS) or gets_own_layout):
        yield (
            f"the Node names the MIG layout {name}, which the ConfigMap {policy.configmap('migManager')} would lack. "
            "Copy it there from the GPU Operator's own layouts, or set gpu_mig for the Node's host."
        )


def nfd_master_dangers(
    node: KubeObject, nodes: Sequence[KubeObject], deployments: Iterable[KubeObject]
) -> Iterator[str]:
    """A drained node is validated while it is cordoned, and only NFD's master can give it new labels."""
    cordoned = {**node, "spec": {**node["spec"], "unschedulable": True}}
    places = [cordoned, *(other for other in nodes if name_of(other) != name_of(node))]
    for master in (found for item in deployments if (found := workload_of(item)) and found.program == NFD_MASTER):
        constraints = read_constraints(master.spec)
        if all(map(constraints.obstacle, places)):
            yield (
                f"{full_name(master.item)} would have no node to run on after the drain. Add the key {CORDON} to "
                f"node-feature-discovery.master.tolerations {IN_VALUES}."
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
