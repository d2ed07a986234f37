"""What a node has free for the job test, and how a pod asks for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._cluster.disruption import CardUse, gpu_users
from ..._cluster.fleet import some
from ..._cluster.rdma.offering import rdma_resources
from ..._k8s.objects import KubeObject, annotations_of, full_name, gpu_resources, is_node_ready, labels_of, name_of
from ..._k8s.resource_slices import Pool
from ..._nvidia.dra import DRA_DRIVER, is_dra_resource
from ..._nvidia.gfd_labels import GfdLabels
from ..._nvidia.hami import REGISTER_ANNOTATION
from ..smoke import runtime_class_for

NOTHING_OFFERED, UNHEALTHY = "it offers no GPU", "some of its GPUs are unhealthy"


class Request(NamedTuple):
    """One pod's."""

    resource: str
    cards: int
    is_mig: bool = False
    is_shared: bool = False


class Seat(NamedTuple):
    node: str
    requests: Sequence[Request] = ()  # together they cover every card
    rdma: Sequence[str] = ()  # a pod asks for one of each
    runtime_class: str | None = None
    why_not: str | None = None

    @property
    def for_pairs(self) -> Request | None:
        return next((request for request in self.requests if not request.is_mig), None)


def seat_of(
    node: KubeObject, pods: Sequence[KubeObject], use: CardUse, pool: Pool | None, is_in_roll: bool = False
) -> Seat:
    """A node with any job is left whole: a share of a card is not free, and a job would slow the test's links."""
    offers = pool.offers() if pool else gpu_resources(node, "allocatable")
    known = pool.offers(with_tainted=True) if pool else gpu_resources(node, "capacity")
    users = [*sorted(map(full_name, gpu_users(pods, use))), *use.strangers]
    reasons = {
        "it is not Ready": not is_node_ready(node),
        "it is cordoned": node["spec"].get("unschedulable") and not is_in_roll,
        NOTHING_OFFERED: not offers,
        f"its GPUs are in use by {some(users)}": users,
        UNHEALTHY: any(count < known.get(name, 0) for name, count in offers.items()),
        "HAMi does not let a pod choose its cards": REGISTER_ANNOTATION in annotations_of(node),
    }
    if why_not := next((reason for reason, holds in reasons.items() if holds), None):
        return Seat(name_of(node), why_not=why_not)
    rdma = sorted(name for name, count in rdma_resources(node, "allocatable").items() if count)
    return Seat(name_of(node), _requests(offers, GfdLabels(labels_of(node))), rdma, runtime_class_for(node, pods))


def _requests(offers: Mapping[str, int], labels: GfdLabels) -> list[Request]:
    """A process sees one MIG instance. Of shared cards, the plugin hands out the one that has the fewest users."""
    requests = []
    for resource, count in sorted(offers.items()):
        if is_dra_resource(resource):
            is_mig, is_shared, devices = resource != DRA_DRIVER, False, count
        else:
            device = labels.device(resource)
            is_mig, is_shared = device.profile is not None, device.method is not None
            devices = max(1, count // (device.replicas or count)) if is_shared else count
        if is_mig or is_shared:
            requests += [Request(resource, 1, is_mig, is_shared)] * devices
        else:
            requests.append(Request(resource, devices))
    return requests
