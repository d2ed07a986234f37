"""Nodes that NVIDIA's device plugin does not serve. They are checked as far as they can be, and say so."""

from __future__ import annotations

from collections.abc import Iterator

from ..._cluster.cloud_labels import cloud_shows_card
from ..._cluster.nvidia_workloads import HAMI_SCHEDULER
from ..._cluster.offerings import Hami, Offering, ProviderPlugin
from ..._k8s.objects import KubeObject, describe_resources, full_name
from ..cluster_view import ClusterView
from ..expectation import Expectation
from ..finding import Finding
from .node import registration_findings, too_few_findings
from .plugin import daemonset_findings
from .pod import recent_crashes, with_known_cause

CHECK_THE_SERVICE = (
    "Check nvidia-smi on the node, and the journal of the service that runs its device plugin. Restart that service, "
    "or replace the node."
)
ASK_THE_PROVIDER = (
    f"{CHECK_THE_SERVICE} If its pool was made without a driver or a plugin, follow the provider's guide for GPU "
    "nodes. If it is a machine of your own, validate it over SSH."
)


def other_offering_findings(expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    offering = expected.offering
    if isinstance(offering, Hami):
        yield from _plugin_findings(offering, view)
        yield from _hami_findings(offering, expected, view)
    elif isinstance(offering, ProviderPlugin):
        yield from _plugin_findings(offering, view)
        yield from too_few_findings(offering.offered(), expected.cards or expected.labelled_cards)
        offers = describe_resources(offering.offered())
        message = f"the node offers {offers} through {offering.title}, all healthy; the count was not predicted"
        yield Finding("plugin.not-checked", message)
    else:
        message = "the Node has an NVIDIA card and offers no GPU, and no DaemonSet runs a device plugin for it"
        advice = ASK_THE_PROVIDER if cloud_shows_card(offering.node) else None
        yield Finding("plugin.no-daemonset", message, advice, "a DaemonSet", None)


def _plugin_findings(offering: Offering, view: ClusterView) -> Iterator[Finding]:
    node, daemonset, offered = offering.node, offering.daemonset, offering.offered()
    # With no pod, and GPUs on offer, something else serves the node and this DaemonSet is beside the point.
    if daemonset and (view.pods_of(daemonset, node) or not offered):
        yield from daemonset_findings(daemonset, node, view)
    for finding in registration_findings(offered, offering.offered("capacity")):
        if daemonset:
            if not offered:
                yield from recent_crashes(daemonset, node, view)
            yield with_known_cause(finding, daemonset, node, view)
        elif offered:
            yield finding._replace(next="Look for Xid errors in `dmesg` on the node. Then reboot it, or replace it.")
        else:
            yield finding._replace(message=f"{offering.title} offers no GPU", next=CHECK_THE_SERVICE)


def _hami_findings(hami: Hami, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    cards, offered, known = hami.cards, hami.offered(), expected.cards or expected.labelled_cards
    if sick := [card for card in cards or () if not card.is_healthy]:
        message = f"HAMi lists {len(sick)} of the node's cards as unhealthy"
        yield Finding("health.unhealthy", message, None, expected.capacity, offered)
    if expected.capacity not in (None, offered):
        message = (
            f"HAMi lists cards for {describe_resources(expected.capacity)}, and the Node offers "
            f"{describe_resources(offered)}"
        )
        advice = "Check that no second plugin has registered the resource. Then delete the node's HAMi plugin pod."
        yield Finding("plugin.count-differs", message, advice, expected.capacity, offered)
    schedulers = [deployment.item for deployment in view.deployments() if deployment.program == HAMI_SCHEDULER]
    if schedulers and all(map(_is_down, schedulers)):
        message = f"HAMi's scheduler {full_name(schedulers[0])} has no ready pod, so no GPU pod gets a node"
        yield Finding("plugin.scheduler-down", message, None, "a ready pod", 0)
    if cards and known and len(cards) < known:
        message = f"HAMi offers {len(cards)} of the node's {known} cards"
        advice = "If its filterdevices does not leave the others out, run nvidia-smi on the node."
        yield Finding("plugin.cards-hidden", message, advice, known, len(cards))
    held_to = "held only to HAMi's own list of cards" if expected.capacity else "not predicted"
    message = f"the node offers {describe_resources(offered)} through HAMi; the count of shares was {held_to}"
    yield Finding("plugin.not-checked", message)


def _is_down(deployment: KubeObject) -> bool:
    status = deployment.get("status") or {}
    return deployment["spec"].get("replicas") == 0 or (bool(status) and not status.get("readyReplicas"))
