"""Whether pods can use RDMA on a node: its host as gpu_rdma asks, and the resource of its RDMA plugin."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypedDict

from ..._cluster.node_marks import RDMA_LABEL
from ..._cluster.rdma.daemonset import COUNT, RESOURCE
from ..._cluster.rdma.offering import is_served_by_another, plugins_for, rdma_resources, wanted_label
from ..._hostplan.rdma_ports import is_active, rails, serving_ports
from ..._hostplan.survey import Survey, Surveyed, facts_of
from ..._k8s.objects import KubeObject, full_name, labels_of
from ..advice import RUN_SITE
from ..cluster_view import ClusterView
from ..finding import Finding
from .pod import pod_findings
from .rdma import JUST_BOOTED, SECONDS_TO_COME_UP


class RdmaCounts(TypedDict):
    """It is part of the JSON report."""

    expected: dict[str, int] | None  # None where the collection's plugin is not to run
    found: dict[str, int]


def rdma_counts(survey: Survey, node: KubeObject, view: ClusterView) -> RdmaCounts | None:
    is_asked_for = survey["kind"] == "surveyed" and wanted_label(survey) is not None
    is_own = RDMA_LABEL in labels_of(node) or (is_asked_for and not is_served_by_another(node, view.daemonsets))
    found = {name: count for name, count in rdma_resources(node, "allocatable").items() if count}
    return {"expected": {RESOURCE: COUNT} if is_own else None, "found": found} if is_own or found else None


def rdma_host_findings(survey: Survey, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    if survey["kind"] != "surveyed" or survey["rdma"] is None:
        return
    facts, steps = survey["facts"], survey["work"]["rdma"]["steps"]
    if is_served_by_another(node, view.daemonsets):
        if facts["rdma_setup"]["adapters"] and not facts["rdma_setup"]["can_lock_memory"]:
            yield Finding("rdma.memory-limited", "pods that do not run as root may lock only a little memory")
    elif refusal := survey["refusals"].get("rdma"):
        yield Finding("rdma.inventory-refused", "the inventory does not fit the node", refusal)
    elif steps:
        yield Finding("rdma.not-set-up", f"RDMA is not set up: still to {'; '.join(steps.values())}")
    if not any(map(is_active, rails(facts["rdma"]))):
        finding = Finding("rdma.no-port", "gpu_rdma is set, and no port is active")
        is_booting = facts["rdma"]["uptime"] < SECONDS_TO_COME_UP and rails(facts["rdma"])
        yield finding._replace(next=JUST_BOOTED, severity="warning") if is_booting else finding


def rdma_offer_findings(survey: Survey, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    counts, plugins = rdma_counts(survey, node, view), plugins_for(node, view.daemonsets)
    found = counts["found"] if counts else {}
    if survey["kind"] == "surveyed" and not is_served_by_another(node, view.daemonsets):
        yield from _label_findings(survey, node)
    if counts and counts["expected"]:
        lost = [] if found.get(RESOURCE) == COUNT else [RESOURCE]
    else:
        lost = _lost_by_another(survey, node, found) if is_served_by_another(node, view.daemonsets) else []
    if not lost:
        return
    message = f"the node offers {found.get(lost[0]) or 'no'} {lost[0]}"
    advice = RUN_SITE if counts and counts["expected"] and not plugins else None
    trouble = next((trouble for plugin in plugins for trouble in pod_findings(plugin, node, view)), None)
    if trouble and trouble.severity == "error":
        message += f": {trouble.message}"
    elif plugins:
        message += f", though {full_name(plugins[0].item)} runs there"
    yield Finding("rdma.not-offered", message, advice, counts and counts["expected"], found)


def _label_findings(survey: Surveyed, node: KubeObject) -> Iterator[Finding]:
    if "rdma" in survey["parts"] and labels_of(node).get(RDMA_LABEL) != wanted_label(survey):
        asked = "the cards that serve its GPUs" if survey["rdma"] else "none, as gpu_rdma is off"
        yield Finding(
            "rdma.not-as-asked", f"the RDMA cards that the node is to offer are {asked}, and it is not set so"
        )


def _lost_by_another(survey: Survey, node: KubeObject, found: dict[str, int]) -> list[str]:
    """A plugin also lists its resource, at 0, on a node that has no such card. So does kubelet, for one long gone."""
    capacity, facts = rdma_resources(node, "capacity"), facts_of(survey)
    if lost := sorted(name for name, count in capacity.items() if count and name not in found):
        return lost
    is_asked_for = survey["kind"] == "surveyed" and survey["rdma"] is not None
    has_ports = bool(facts and "rdma" in facts and serving_ports(facts["rdma"]))
    if found or not (is_asked_for or (has_ports and capacity)):
        return []
    return sorted(capacity) or ["RDMA resource"]
