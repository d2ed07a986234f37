"""The plan of a run: what changes on each node and in the cluster, and what that disrupts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import usable_cards
from .._hostplan.extra_work import ExtraWork
from .._hostplan.survey import Survey, Surveyed, surveyed, with_extra_work
from .._intent.setting_types import ClusterSettings
from .._k8s.client import Kube
from .._k8s.gc_pause import uncollected
from .._k8s.objects import KubeObject, labels_of
from .disruption import is_serving
from .fence import is_fenced
from .fleet import Fleet, refuse, some
from .installation import Installation
from .node_marks import (
    CONFIG_LABEL,
    changes_stack,
    config_label,
    is_withdrawable,
    maintenance_of,
    release_for,
    roll_of,
    runs_plugin,
)
from .node_steps import plan_nodes
from .other_installs import rival_installs
from .out_of_service import nodes_out
from .plan import Plan, host_alone
from .plugin_change.planning import plan_cluster
from .releases import check_settings
from .stack_refusals import operator_dangers, stack_refusals

NOT_A_NODE = "not a Node of this cluster"


def plan_hosts(surveys: Sequence[Survey]) -> Plan:
    """For a host role on its own, which knows no cluster."""
    hosts = surveyed(surveys)
    _refuse_unfit(hosts)
    refuse(_broken_drivers(hosts))
    plan = Plan(lines=list(_left_out(surveys, None)))
    for survey in hosts:
        if survey["steps"]:
            plan.add_host(survey, host_alone(survey["steps"]), survey["disrupts"])
    return plan


@uncollected()
def plan_fleet(surveys: Sequence[Survey], kube: Kube, settings: ClusterSettings, installs_plugin: bool = True) -> Plan:
    check_settings(settings)
    fleet, installation = Fleet(kube, surveys), Installation(kube, settings)
    if not fleet.members and (reached := [survey["host"] for survey in surveyed(surveys)]):
        raise GpuError(
            f"{some(reached)}: no Node of the cluster in {kube.source} is one of these hosts. "
            "Point it at their cluster, or join them first. Nothing was changed."
        )
    refuse(stack_refusals(fleet, installation))
    refuse(rival_installs(fleet.members, fleet.node_of, installation.foreign_daemonsets, kube))
    _refuse_unfit(fleet.members)
    plan = Plan(settings["gpu_skip_unconsented"], settings["gpu_roll_batch"], list(_left_out(surveys, fleet)))
    plan_nodes(plan, fleet, kube, installation.main_release, installs_plugin)
    _plan_for_operator(plan, fleet, installation)
    if not installs_plugin:
        refuse(_need_another_release(plan, fleet, installation.main_release))
    elif fleet.has_gpus:
        plan_cluster(plan, fleet, installation)
    return plan


@uncollected()
def plan_extra_work(
    surveys: Sequence[Survey],
    work_of: Mapping[str, ExtraWork],
    kube: Kube,
    settings: ClusterSettings,
    finishes_rolls: bool = True,
) -> Plan:
    """Only the hosts with such work roll, and those that a stopped roll left out. No Helm release is changed."""
    fleet, release = Fleet(kube, surveys), settings["nvidia_device_plugin_release"]
    plan = Plan(settings["gpu_skip_unconsented"], settings["gpu_roll_batch"], list(_left_out(surveys, fleet)))
    for survey in surveys:
        if survey["host"] not in fleet.node_of:
            plan.left_out[survey["host"]] = survey["reason"] if survey["kind"] == "unreachable" else NOT_A_NODE
    members = []
    for survey in fleet.members:
        node, work = fleet.node(survey), work_of.get(survey["host"])
        if work and not _is_done(work, node):
            members.append(with_extra_work(survey, work))
        elif finishes_rolls and roll_of(node) and not maintenance_of(node):
            members.append(survey)
    fleet.members = members
    fleet.configured = [survey for survey in members if survey["config"] is not None]
    _refuse_unfit(members)
    installation = Installation(kube, settings)
    refuse(stack_refusals(fleet, installation))
    plan_nodes(plan, fleet, kube, release, installs_plugin=False)
    _plan_for_operator(plan, fleet, installation)
    refuse(_refusals_of_extra_work(plan, fleet))
    refuse(_need_another_release(plan, fleet, release))
    _count_those_that_stay_out(plan, fleet, settings["gpu_roll_batch"])
    return plan


def _plan_for_operator(plan: Plan, fleet: Fleet, installation: Installation) -> None:
    refuse(operator_dangers(fleet, installation, plan.hosts))
    for survey in fleet.members:
        if survey["stack"] == "operator" and survey["host"] in plan.hosts and installation.policy:
            plan.hosts[survey["host"]]["uses_mig_manager"] = installation.policy.manages_mig_of(fleet.node(survey))


def _is_done(work: ExtraWork, node: KubeObject) -> bool:
    if work["maintenance"] == "begins":
        is_still_out = bool(node["spec"].get("unschedulable")) and not runs_plugin(node)
        return is_still_out and maintenance_of(node) == " ".join(work["reason"].split())
    return work["maintenance"] == "ends" and maintenance_of(node) is None and not is_fenced(node)


def _refusals_of_extra_work(plan: Plan, fleet: Fleet) -> Iterator[tuple[str, str]]:
    for survey in fleet.members:
        host, node = survey["host"], fleet.node(survey)
        if host not in plan.hosts or survey["extra"] is None:
            continue
        if is_serving(node) and not is_withdrawable(survey, node):
            reason = "its GPUs are offered by a plugin that this collection does not run, and cannot stop."
            yield host, f"{reason} If that is the GPU Operator's, set gpu_stack: operator."
        elif refusal := survey["extra"]["refusal"]:
            yield host, refusal


def _count_those_that_stay_out(plan: Plan, fleet: Fleet, batch: int) -> None:
    """They give no place back, so all of them must fit in gpu_roll_batch at once."""
    out = nodes_out(fleet.nodes)
    leaving = [
        host
        for host, planned in plan.hosts.items()
        if planned["extra"] and planned["extra"]["maintenance"] == "begins" and planned["node"] not in out
    ]
    if leaving and not plan.obstacles and len(out) + len(leaving) > batch:
        problem = (
            f"{len(out) + len(leaving)} nodes would be out of service, and gpu_roll_batch is {batch}. "
            "Name fewer hosts with --limit, or raise gpu_roll_batch."
        )
        plan.obstacles += [(host, problem) for host in leaving]


def _refuse_unfit(surveys: Sequence[Surveyed]) -> None:
    refuse((survey["host"], reason) for survey in surveys for reason in survey["refusals"].values())


def _need_another_release(plan: Plan, fleet: Fleet, main_release: str) -> Iterator[tuple[str, str]]:
    """Each stack and each MPS config has a Helm release of its own."""
    for survey in fleet.members:
        if survey["host"] in plan.hosts and changes_stack(survey, fleet.node(survey)):
            yield survey["host"], "its gpu_stack has changed. Run site.yml with the tag plugin."
    for survey in fleet.configured_for("plugin"):
        running = labels_of(fleet.node(survey)).get(CONFIG_LABEL)
        wanted = release_for(main_release, config_label(survey))
        is_installed = running is None or wanted in (main_release, release_for(main_release, running))
        if survey["host"] in plan.hosts and not is_installed:
            yield survey["host"], "its new MPS config needs a Helm release. Add the tag plugin."


def _broken_drivers(surveys: Sequence[Surveyed]) -> Iterator[tuple[str, str]]:
    """No step fixes these, and no validation follows a host role to report them."""
    for survey in surveys:
        facts = survey["facts"]
        is_left_as_it_is = "driver" in survey["parts"] and not survey["work"]["driver"]["steps"]
        if is_left_as_it_is and usable_cards(facts) and facts["driver"]["state"] != "working":
            yield survey["host"], f"the driver does not work: {facts['driver']['message']}. Read `dmesg` there."


def _left_out(surveys: Sequence[Survey], fleet: Fleet | None) -> Iterator[str]:
    for survey in surveys:
        if survey["kind"] == "unreachable" or survey["kind"] == "bad-input":
            yield f"{survey['host']}: left out: {survey['reason']}"
        elif survey["kind"] == "without-ssh":
            yield f"{survey['host']}: left out: its facts were not read"
        elif not usable_cards(survey["facts"]):
            reason = "every GPU is bound to vfio-pci" if survey["facts"]["pci"] else "no NVIDIA GPU on the bus"
            yield f"{survey['host']}: left out: {reason}"
        elif fleet and survey["host"] not in fleet.node_of:
            yield f"{survey['host']}: left out: {NOT_A_NODE}"
