"""A node that NVIDIA's DRA driver serves, whoever installed it: its pod, and its ResourceSlices against its cards."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ....module_utils._base.record import NodeRecord, empty_gpus
from ..._cluster.fleet import some
from ..._cluster.node_marks import RELEASE_LABEL
from ..._cluster.nvidia_workloads import DRA, EXPORTER
from ..._cluster.offerings import Dra
from ..._k8s.objects import describe_resources, gpu_resources, labels_of
from ..._k8s.resource_slices import Pool
from ..._nvidia.dra import expected_devices
from ..._nvidia.gfd_labels import GfdLabels
from ..._nvidia.stacks import Stack
from ..advice import RUN_SITE
from ..cluster_view import ClusterView
from ..expectation import Expectation
from ..finding import Finding
from .plugin import daemonset_findings, program_findings
from .pod import with_known_cause


def dra_findings(dra: Dra, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    node, daemonset, pool = dra.node, dra.daemonset, dra.pool
    if expected.is_managed and (release := labels_of(node).get(RELEASE_LABEL)) != Stack.DRA.release:
        message = f"the label {RELEASE_LABEL} is {release or 'missing'}, which keeps the DRA driver off the node"
        yield Finding("plugin.label", message, RUN_SITE, Stack.DRA.release, release)
    if daemonset:
        yield from daemonset_findings(daemonset, node, view)
    elif expected.is_managed or not pool:
        yield from program_findings(DRA, node, view, is_own=True)
    if pool and pool.devices and (allocatable := gpu_resources(node, "allocatable")):
        message = (
            f"the DRA driver publishes the node's cards, and a plugin offers {describe_resources(allocatable)} too"
        )
        yield Finding("plugin.duplicate", message, "Keep one of the two off this node.", 1, 2)
    if not dra.is_readable:
        message = "NVIDIA's DRA driver serves the node, and its ResourceSlices could not be read"
        yield Finding("dra.not-checked", message, "Let the account list resourceslices.resource.k8s.io.")
        return
    for finding in _pool_findings(dra, expected):
        yield with_known_cause(finding, daemonset, node, view) if daemonset and finding.severity == "error" else finding
    if expected.is_managed and view.wants_exporter:
        yield from program_findings(EXPORTER, node, view, None)


def _pool_findings(dra: Dra, expected: Expectation) -> Iterator[Finding]:
    pool = dra.pool
    if pool is None:
        message = "the DRA driver's pod is Ready, and the node has no ResourceSlice"
        yield Finding("dra.no-slice", message, None, "a ResourceSlice", None)
        return
    if not pool.is_complete:
        message = f"generation {pool.generation} of the node's pool has {pool.slices} of {pool.announced_slices} slices"
        yield Finding("dra.pool-incomplete", message, None, pool.announced_slices, pool.slices)
    if pool.stale_slices:
        message = f"beside generation {pool.generation}, the node's pool still has slices of an older one"
        yield Finding("dra.stale-generation", message, None, 0, pool.stale_slices)
    if not pool.devices:
        yield _no_devices(dra, expected)
    if not dra.is_countable:
        message = "the DRA driver divides the cards on demand, so its devices were not checked against them"
        yield Finding("dra.not-checked", message)
    elif expected.record and not expected.is_from_labels:
        yield from _against_cards(pool, expected.record, expected)
    else:
        yield from _against_labels(pool, dra, expected)
    if tainted := [device for device in pool.devices if device.taints]:
        taints = {"=".join(filter(None, (taint["key"], taint.get("value")))) for dev in tainted for taint in dev.taints}
        names = some([device.name for device in tainted])
        message = f"the taint {', '.join(sorted(taints))} keeps new claims off {names}"
        yield Finding("dra.device-tainted", message, None, dra.offered("capacity"), dra.offered())


def _no_devices(dra: Dra, expected: Expectation) -> Finding:
    finding = Finding("dra.no-devices", "the DRA driver runs on the node, and publishes no device", None, "a GPU", 0)
    if expected.record and not expected.is_from_labels:
        may_lack_instances = bool(empty_gpus(expected.record["gpus"]))
    else:
        may_lack_instances = labels_of(dra.node).get("nvidia.com/mig.capable") == "true"
    hint = " A card with MIG on needs instances first." if may_lack_instances else ""
    return finding._replace(next=finding.next + hint)


def _against_cards(pool: Pool, record: NodeRecord, expected: Expectation) -> Iterator[Finding]:
    wanted = expected_devices(record["gpus"])
    found = Counter((device.card or "", device.attribute("profile")) for device in pool.devices)
    if wanted != found:
        index_of = {gpu["uuid"]: f"GPU {gpu['index']}" for gpu in record["gpus"]}

        def named(devices: Counter[tuple[str, str | None]]) -> str:
            return some(
                [
                    f"{count} x {profile} of {index_of.get(card, card)}" if profile else index_of.get(card, card)
                    for (card, profile), count in devices.items()
                ]
            )

        differences = [f"lack {named(wanted - found)}"] if wanted - found else []
        if found - wanted:
            differences.append(f"list {named(found - wanted)}, which the node does not have")
        message = f"the node's ResourceSlices {', and '.join(differences)}"
        yield Finding("dra.devices-differ", message, None, expected.capacity, pool.offers(with_tainted=True))
    published, loaded = pool.devices[0].attribute("driverVersion"), record.get("driver_version")
    if published and loaded and _numbers(published) != _numbers(loaded):
        message = f"the node's ResourceSlices say driver {published}, and the node has {loaded}"
        yield Finding("dra.devices-differ", message, None, loaded, published)


def _against_labels(pool: Pool, dra: Dra, expected: Expectation) -> Iterator[Finding]:
    """A card with MIG on and no instances publishes nothing, and is missed here like one that is lost."""
    cards = expected.cards or expected.labelled_cards
    published = len({device.card or device.name for device in pool.devices})
    if cards and published < cards:
        message = f"the node has {cards} cards, and its ResourceSlices have devices of only {published}"
        yield Finding("dra.devices-differ", message, None, cards, published)
    labels, profiles = GfdLabels(labels_of(dra.node)), Counter(device.attribute("profile") for device in pool.devices)
    for labelled in map(labels.device, labels.mig_names):
        if labelled.count != profiles[labelled.profile]:
            message = (
                f"the Node's labels count {labelled.count} instances of {labelled.profile}, and its ResourceSlices "
                f"have {profiles[labelled.profile]}"
            )
            yield Finding("dra.devices-differ", message, None, labelled.count, profiles[labelled.profile])
    if not cards:
        message = f"the node offers {describe_resources(dra.offered())} through DRA, and no label counts its cards"
        yield Finding("dra.not-checked", message)


def _numbers(version: str) -> list[int]:
    """The driver writes 580.95.05 as 580.95.5, and 580.142 as 580.142.0."""
    return [*map(int, re.findall(r"\d+", version)), 0][:3]
