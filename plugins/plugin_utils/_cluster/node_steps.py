"""Each node's part of a plan: its steps, the pods that they disturb, and its place in the roll."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from .._hostplan.survey import Surveyed
from .._k8s.client import Kube
from .._k8s.dra_api import read_gpu_pools
from .._k8s.objects import (
    KubeObject,
    describe_resources,
    full_name,
    gpu_resources,
    is_node_ready,
    labels_of,
    name_of,
)
from .._k8s.trimmed_pods import trimmed
from . import plan_notes
from .disruption import Disruption, belongs_to_node, disruption_of, may_disrupt, plans_reboot, uses_gpus
from .eviction_risks import EvictionRisks
from .fence import is_fenced
from .fleet import Fleet
from .node_marks import (
    RELEASE_LABEL,
    changes_stack,
    config_label,
    is_gated,
    is_withdrawable,
    maintenance_of,
    roll_of,
    stack_of,
)
from .offerings import GpuPools
from .out_of_service import nodes_out
from .plan import Plan, PlannedHost


def plan_nodes(plan: Plan, fleet: Fleet, kube: Kube, main_release: str, installs_plugin: bool = True) -> None:
    """Without `installs_plugin`, only a node that runs the plugin already has it restarted."""
    restarting = {survey["host"] for survey in fleet.configured if fleet.needs_marks(survey, main_release)}
    changing = [survey for survey in fleet.members if survey["steps"] or survey["host"] in restarting]
    pods_on = pods_by_node(kube, [name_of(fleet.node(survey)) for survey in changing])
    risks, gpu_pools = EvictionRisks(kube), cache(lambda: read_gpu_pools(kube))
    for survey in fleet.members:
        node = fleet.node(survey)
        if reason := _why_left_alone(survey, node):
            plan.hold(survey["host"], reason)
            continue
        has_plugin = installs_plugin or is_withdrawable(survey, node)
        _plan_node(
            plan,
            survey,
            node,
            pods_on[name_of(node)],
            risks,
            has_plugin,
            survey["host"] in restarting,
            _offered(node, gpu_pools),
        )

    # The plugin's own step, which comes before the roll, starts the plugin again where it was left paused.
    resumed = {
        name_of(node)
        for host, node in fleet.node_of.items()
        if installs_plugin and host in plan.hosts and is_node_ready(node)
    }
    staying_out = nodes_out(node for node in fleet.nodes if name_of(node) not in resumed)
    rolling = {host: fleet.node_of[host] for host in plan.hosts if plan.hosts[host]["rolls"]}
    plan.line_up(rolling, staying_out, _one_of_each_kind(plan, fleet))


def _offered(node: KubeObject, gpu_pools: GpuPools) -> dict[str, int]:
    if stack_of(node) == "dra":
        pool = (gpu_pools() or {}).get(name_of(node))
        return pool.offers() if pool else {}
    return gpu_resources(node, "allocatable")


def _why_left_alone(survey: Surveyed, node: KubeObject) -> str | None:
    """A fenced node is idle, so it would go first, fail its validation, and stop the roll for all the others."""
    extra = survey["extra"]
    if extra and extra["maintenance"]:
        return None
    if reason := maintenance_of(node):
        return f"it is in maintenance ({reason}), until maintain.yml brings it in."
    if is_fenced(node) and not (extra and extra["is_repair"]):
        return "it is fenced for a sick card, until repair.yml or maintain.yml brings it back."
    return None


def _one_of_each_kind(plan: Plan, fleet: Fleet) -> set[str]:
    """For work that asks for it: an idle host of each kind of hardware, or else a busy one."""
    hosts = [survey for survey in fleet.members if survey["host"] in plan.hosts]
    host_of_kind: dict[tuple[str | None, ...], str] = {}
    for survey in sorted(hosts, key=lambda survey: plan.hosts[survey["host"]]["is_busy"]):
        if survey["extra"] and survey["extra"]["tries_each_kind_first"]:
            cards = sorted({card["pci_device"] for card in survey["facts"]["pci"]})
            host_of_kind.setdefault((survey["facts"]["machine"], *cards), survey["host"])
    return set(host_of_kind.values())


def pods_by_node(kube: Kube, nodes: Collection[str]) -> dict[str, list[KubeObject]]:
    """The pods that a change could disturb. Those of a whole cluster may be held at once."""
    pods: dict[str, list[KubeObject]] = defaultdict(list)
    for pod in kube.active_pods_on(nodes):
        if uses_gpus(pod) or not belongs_to_node(pod):
            pods[pod["spec"]["nodeName"]].append(trimmed(pod))
    return pods


def _plan_node(
    plan: Plan,
    survey: Surveyed,
    node: KubeObject,
    pods: list[KubeObject],
    risks: EvictionRisks,
    has_plugin: bool,
    needs_marks: bool,
    before: dict[str, int],
) -> None:
    host, disruption = survey["host"], disruption_of(survey, node, pods)
    steps = list(survey["steps"])
    gate_step = _gate_step(survey, node) if has_plugin and survey["extra"] is None else None
    if gate_step:
        steps.append(gate_step)
    if has_plugin and survey["config"] is not None and (needs_marks or disruption.rolls or survey["needs_idle_gpus"]):
        steps += _stack_steps(survey, node)
    if disruption.rolls:
        steps = [*_drain_steps(survey, node, disruption), *steps, *_return_steps(survey, node, has_plugin)]

    if missing := plan_notes.missing_cards(survey, node):
        plan.lines.append(f"{host}: warning: {missing}")
    if not steps or plan.hold_if_busy(survey, node, disruption.awaited):
        return
    after = survey["capacity"] if has_plugin and "plugin" in survey["parts"] else before
    if _stays_out(survey):
        after = {}
    notes = [
        *risks.warnings(disruption.evictions),
        *plan_notes.unserved_pods(survey, node, pods),
        *plan_notes.endless_jobs(disruption.awaited),
        *plan_notes.notes_on_labels(survey, node, pods, is_drained=may_disrupt(survey, node)),
        f"resources: {describe_resources(before)} -> {describe_resources(after)}",
    ]
    planned = PlannedHost(
        steps=steps,
        node=name_of(node),
        rolls=disruption.rolls,
        has_plugin=has_plugin,
        uses_mig_manager=False,
        extra=survey["extra"],
        is_busy=any(map(uses_gpus, pods)),
        evictions=[full_name(pod) for pod in disruption.evictions],
        before=before,
        after=after,
    )
    if plan.add_host(survey, planned, disruption.reasons, notes):
        plan.obstacles += [(host, obstacle) for obstacle in risks.obstacles(disruption.evictions)]
        if gate_step:
            plan.gated.append(host)


def _stack_steps(survey: Surveyed, node: KubeObject) -> Iterator[str]:
    stack, is_new = survey["stack"], RELEASE_LABEL not in labels_of(node) or changes_stack(survey, node)
    if changes_stack(survey, node):
        yield "stop the plugin and GFD" if stack == "dra" else "stop the DRA driver"
    if stack == "dra":
        yield f"{'start' if is_new else 'restart'} the DRA driver"
    elif stack == "operator":
        yield f"restart the GPU Operator's plugin and GFD with the config {config_label(survey)}"
    else:
        yield f"{'start' if is_new else 'restart'} the plugin and GFD with the config {config_label(survey)}"


def _gate_step(survey: Surveyed, node: KubeObject) -> str | None:
    if survey["config"] is None:
        return None
    if survey["gate"] and RELEASE_LABEL not in labels_of(node) and not gpu_resources(node, "allocatable"):
        return "keep jobs off the node until it has passed validation"
    return "let jobs on the node, if it passes validation" if is_gated(node) else None


def _stays_out(survey: Surveyed) -> bool:
    return survey["extra"] is not None and survey["extra"]["maintenance"] == "begins"


def _drain_steps(survey: Surveyed, node: KubeObject, disruption: Disruption) -> Iterator[str]:
    if survey["extra"]:
        yield from survey["extra"]["preparations"]
    hook = survey["hooks"]["before"]
    if hook and not (survey["extra"] and survey["extra"]["maintenance"] == "ends"):
        yield f"run {hook}"
    if not may_disrupt(survey, node):
        yield "evict no pod" if survey["extra"] else "finish a stopped roll, evicting nothing"
        return
    awaited, evicted = (", ".join(map(full_name, pods)) for pods in (disruption.awaited, disruption.evictions))
    waiting = f" wait up to {survey['drain_timeout']} s for {awaited} to end," if awaited else ""
    yield f"cordon,{waiting} and evict {evicted or 'no pod'}{_note_on_reboot(survey, disruption)}"


def _note_on_reboot(survey: Surveyed, disruption: Disruption) -> str:
    if survey["extra"] or plans_reboot(survey):
        return ""
    if "reboot" in survey["work"]["driver"]["steps"]:
        return "; stop before the reboot, as this machine runs Ansible"
    if survey["needs_idle_gpus"] and (survey["allow_disruption"] or disruption.reasons):
        return "; reboot only if the GPUs cannot be reset"
    return "; no reboot"


def _return_steps(survey: Surveyed, node: KubeObject, has_plugin: bool) -> Iterator[str]:
    if _stays_out(survey):
        return
    note = roll_of(node)
    is_anothers_cordon = node["spec"].get("unschedulable") and not (note and note["cordoned"])
    is_repair = survey["extra"] is not None and survey["extra"]["is_repair"]
    steps = ["validate"] if has_plugin and not is_repair else []
    if hook := survey["hooks"]["after"]:
        steps.append(f"run {hook}")
    last = "leave cordoned as it was" if is_anothers_cordon else "uncordon"
    yield f"{', '.join(steps)}, and {last}" if steps else last
    if is_repair:
        yield "validate, and lift the fence if it passes"
