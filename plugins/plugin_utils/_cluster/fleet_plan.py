"""The plan of a run: what changes on each node and in the cluster, and what that disrupts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import usable_cards
from .._hostplan.sharing import config_name
from .._hostplan.survey import Survey, Surveyed, surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.client import Kube
from .._k8s.gc_pause import uncollected
from .._k8s.objects import KubeObject, describe_resources, gpu_resources, labels_of, name_of, only
from .disruption import Disruption, disruption_of, evictable, may_disrupt, plans_reboot
from .fleet import Fleet, refuse, some
from .helm_source import helm_program
from .installation import Change, Installation, chosen_configs
from .node_marks import CONFIG_LABEL, RELEASE_LABEL, is_gated, planned_config, roll_of
from .other_installs import rival_installs
from .releases import check_settings

CONSENT = "Set gpu_allow_disruption: true for these hosts, or leave them out with --limit. "


@dataclass
class Plan:
    lines: list[str] = field(default_factory=list)
    hosts: dict[str, dict[str, Any]] = field(default_factory=dict)  # those with work
    rolling: list[str] = field(default_factory=list)  # in order
    cluster: list[str] = field(default_factory=list)
    unconsented: list[tuple[str, str]] = field(default_factory=list)

    @property
    def has_work(self) -> bool:
        return bool(self.hosts or self.cluster)

    def require_consent(self) -> None:
        refuse(self.unconsented, CONSENT)

    def add_host(self, survey: Surveyed, steps: list[str], reasons: list[str], **details: Any) -> None:
        self.hosts[survey["host"]] = {"steps": steps, "node": None, "rolls": False, **details}
        self.lines += [f"{survey['host']}:", *(f"  - {step}" for step in steps)]
        if reasons and not survey["allow_disruption"]:
            self.unconsented.append((survey["host"], f"the run would {'; '.join(reasons)}."))


def plan_hosts(surveys: Sequence[Survey]) -> Plan:
    """For a host role on its own, which knows no cluster."""
    hosts = surveyed(surveys)
    _refuse_unfit(hosts)
    refuse(_broken_drivers(hosts))
    plan = Plan(lines=list(_left_out(surveys, None)))
    for survey in hosts:
        if survey["steps"]:
            plan.add_host(survey, survey["steps"], survey["disrupts"])
    return plan


@uncollected()
def plan_fleet(surveys: Sequence[Survey], kube: Kube, settings: ClusterSettings) -> Plan:
    check_settings(settings)
    fleet, installation = Fleet(kube, surveys), Installation(kube, settings)
    if not fleet.members and (reached := [survey["host"] for survey in surveyed(surveys)]):
        raise GpuError(
            f"{some(reached)}: no Node of the cluster in {kube.source} is one of these hosts. "
            "Point it at their cluster, or join them first. Nothing was changed."
        )
    refuse(rival_installs(fleet.members, fleet.node_of, installation.foreign_daemonsets))
    _refuse_unfit(fleet.members)
    plan = Plan(lines=list(_left_out(surveys, fleet)))
    jobs = drainable_pods(
        kube, [name_of(fleet.node(each)) for each in fleet.members if may_disrupt(each, fleet.node(each))]
    )
    for survey in fleet.members:
        _plan_node(plan, survey, fleet, jobs[name_of(fleet.node(survey))], settings)
    # A node that a stopped roll left out of service goes first, so that no second one joins it.
    plan.rolling = sorted(
        (host for host in plan.hosts if plan.hosts[host]["rolls"]), key=lambda host: not roll_of(fleet.node_of[host])
    )
    if fleet.has_gpus:
        in_use = {config_name(planned_config(survey)) for survey in fleet.configured} | chosen_configs(
            fleet.other_nodes
        )
        changes = installation.additions(fleet.configured, fleet.other_nodes) + installation.leftovers(in_use)
        if any(change.release for change in changes):
            helm_program(settings)  # refuses a helm that cannot be driven
        plan.cluster = [change.title for change in changes]
        plan.lines += ["cluster:", *(f"  - {title}" for title in plan.cluster)] * bool(changes)
        plan.unconsented += _mps_restarts(changes, fleet, kube, installation.main_release)
    return plan


def _refuse_unfit(surveys: Sequence[Surveyed]) -> None:
    refuse((survey["host"], reason) for survey in surveys for reason in survey["refusals"].values())


def _broken_drivers(surveys: Sequence[Surveyed]) -> Iterator[tuple[str, str]]:
    """No step mends these, and no validation follows a host role to report them."""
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
            yield f"{survey['host']}: left out: not a Node of this cluster"


def drainable_pods(kube: Kube, nodes: list[str]) -> dict[str, list[KubeObject]]:
    """The pods that a drain would take, by Node. Those of a whole cluster are held at once, so little is kept."""
    jobs: dict[str, list[KubeObject]] = defaultdict(list)
    for pod in kube.active_pods_on(nodes):
        if evictable([pod], everything=True):
            spec = only(pod["spec"], "runtimeClassName", "resources", "overhead")
            for kind in ("initContainers", "containers"):
                spec[kind] = [only(each, "resources", "restartPolicy") for each in pod["spec"].get(kind, ())]
            jobs[pod["spec"]["nodeName"]].append({"metadata": only(pod["metadata"], "name", "namespace"), "spec": spec})
    return jobs


def _plan_node(plan: Plan, survey: Surveyed, fleet: Fleet, jobs: list[KubeObject], settings: ClusterSettings) -> None:
    node = fleet.node(survey)
    disruption = disruption_of(survey, node, jobs)
    steps = list(survey["steps"])
    if survey["config"] is not None:
        is_new = RELEASE_LABEL not in labels_of(node)
        if is_new and survey["gate"] and not gpu_resources(node, "allocatable"):
            steps.append("keep jobs off the node until it has passed validation")
        elif is_gated(node):
            steps.append("let jobs on the node, if it passes validation")
        if (
            disruption.rolls
            or survey["needs_idle_gpus"]
            or fleet.needs_marks(survey, settings["nvidia_device_plugin_release"])
        ):
            steps.append(
                f"{'start' if is_new else 'restart'} the plugin and GFD with the config {config_name(survey['config'])}"
            )
    if disruption.rolls:
        first = (
            _drain_step(survey, disruption) if may_disrupt(survey, node) else "finish a stopped roll, evicting nothing"
        )
        steps = [first, *steps, _return_step(node)]
    if steps:
        before = gpu_resources(node, "allocatable")
        details = {"evictions": disruption.evictions, "before": before, "after": survey["capacity"]}
        plan.add_host(survey, steps, disruption.reasons, node=name_of(node), rolls=disruption.rolls, **details)
        plan.lines.append(f"  resources: {describe_resources(before)} -> {describe_resources(survey['capacity'])}")


def _drain_step(survey: Surveyed, disruption: Disruption) -> str:
    fallback = survey["needs_idle_gpus"] and not plans_reboot(survey)
    reboot = "; reboot only if the GPUs cannot be reset" if fallback else "" if plans_reboot(survey) else "; no reboot"
    return f"cordon, and evict {', '.join(disruption.evictions) or 'no pod'}{reboot}"


def _return_step(node: KubeObject) -> str:
    roll = roll_of(node)
    stays = node["spec"].get("unschedulable") and not (roll and roll["cordoned"])
    return "validate, and leave cordoned as it was" if stays else "validate, and uncordon"


def _mps_restarts(changes: list[Change], fleet: Fleet, kube: Kube, main_release: str) -> Iterator[tuple[str, str]]:
    """Each node answers for its own jobs, so one that is outside the run cannot consent."""
    upgraded = {change.release for change in changes if change.values and change.release != main_release}
    survey_of = {name_of(fleet.node(survey)): survey for survey in fleet.members}
    nodes = [node for node in fleet.nodes if labels_of(node).get(RELEASE_LABEL) in upgraded]
    jobs = drainable_pods(kube, list(map(name_of, nodes)))
    for node in nodes:
        if not evictable(jobs[name_of(node)], everything=False):
            continue
        effect = f"the run would restart the MPS daemon ({labels_of(node)[CONFIG_LABEL]}), and so end its jobs."
        survey = survey_of.get(name_of(node))
        if survey is None:
            yield name_of(node), f"{effect} To consent for this Node, its host must be in the run."
        elif not survey["allow_disruption"]:
            yield survey["host"], effect
