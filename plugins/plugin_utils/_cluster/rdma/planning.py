"""The cluster's part in gpu_rdma: planning it, and making it once the hosts are set up."""

from __future__ import annotations

from collections.abc import Collection

from ..._hostplan.survey import Surveyed
from ..._k8s.objects import full_name, labels_of, name_of, pod_requests
from ..changes import Change
from ..fleet import Fleet, some
from ..installation import Installation
from ..node_marks import RDMA_LABEL
from ..nvidia_workloads import workload_of
from ..plan import Plan
from .daemonset import RESOURCE
from .offering import (
    describe_offer,
    is_served_by_another,
    is_wanted,
    needs_label,
    offer_changes,
    unused_daemonsets,
    wanted_label,
)


def served_by_others(fleet: Fleet, installation: Installation) -> list[Surveyed]:
    wanting = [survey for survey in fleet.members if survey["rdma"]]
    daemonsets = list(filter(None, map(workload_of, installation.foreign_daemonsets))) if wanting else []
    return [survey for survey in wanting if is_served_by_another(fleet.node(survey), daemonsets)]


def rdma_changes(fleet: Fleet, installation: Installation, left_out: Collection[str]) -> list[Change]:
    hosts = [(survey, fleet.node(survey)) for survey in fleet.members if survey["host"] not in left_out]
    after = {name_of(node): labels_of(node).get(RDMA_LABEL) for node in fleet.nodes}
    for survey, node in hosts:
        if needs_label(survey, node):
            after[name_of(node)] = wanted_label(survey)
    kube, image = installation.kube, installation.settings["gpu_rdma_plugin_image"]
    return offer_changes(kube, image, hosts) + unused_daemonsets(kube, installation.foreign_daemonsets, after.values())


def plan_rdma_offers(plan: Plan, fleet: Fleet, installation: Installation) -> None:
    _ask_consent_to_stop(plan, fleet, installation)
    # Which cards a host offers is known only once its modules are loaded.
    unknown = [survey for survey in fleet.members if "load" in survey["work"]["rdma"]["steps"]]
    changes = rdma_changes(fleet, installation, {*plan.held, *(survey["host"] for survey in unknown)})
    titles = [change.title for change in changes]
    later = [
        name_of(fleet.node(survey))
        for survey in unknown
        if survey["facts"]["rdma_setup"]["cards"] and RDMA_LABEL not in labels_of(fleet.node(survey))
        if survey["host"] not in plan.held
    ]
    if later:
        titles.append(describe_offer(later))
    plan.cluster += titles
    plan.lines += [f"cluster: {title}" for title in titles]


def _ask_consent_to_stop(plan: Plan, fleet: Fleet, installation: Installation) -> None:
    """kubelet ends a pod whose resource has gone when it next starts."""
    ending = {
        name_of(fleet.node(survey)): survey
        for survey in fleet.members
        if not is_wanted(survey) and RDMA_LABEL in labels_of(fleet.node(survey)) and not survey["allow_disruption"]
    }
    users: dict[str, list[str]] = {}
    for pod in installation.kube.active_pods_on(ending):
        if pod_requests(pod["spec"])[RESOURCE]:
            users.setdefault(ending[pod["spec"]["nodeName"]]["host"], []).append(full_name(pod))
    for host, pods in users.items():
        effect = f"the run would stop offering {RESOURCE}, which {some(sorted(pods))} asked for."
        if plan.skips_unconsented:
            plan.hold(host, f"it needs gpu_allow_disruption, as {effect}")
        else:
            plan.unconsented.append((host, effect))
