"""The objects of Dynamic Resource Allocation (DRA) in a cluster or a manifest."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._k8s.objects import KubeObject
from ..._k8s.resource_slices import Pool, pools_of
from ..fields import Field

CLASS, CLAIM, TEMPLATE, SLICE = "DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"
DOMAIN, CHANNEL_CLASS = "ComputeDomain", "compute-domain-default-channel.nvidia.com"
DRA_KINDS = (CLASS, CLAIM, TEMPLATE, SLICE, DOMAIN)
PLURALS = {SLICE: "resourceslices", CLASS: "deviceclasses", CLAIM: "resourceclaims", TEMPLATE: "resourceclaimtemplates"}


@dataclass
class DraObjects:
    pools: list[Pool] = field(default_factory=list)
    named: dict[tuple[str, str, str], Field] = field(default_factory=dict)  # by kind, namespace and name
    unread: str | None = None  # why the cluster's are not known

    @property
    def claims(self) -> list[KubeObject]:
        return [item.mapping() for key, item in self.named.items() if key[0] == CLAIM]

    def with_those_of(self, manifest: DraObjects) -> DraObjects:
        """A claim cannot be edited, so one that the cluster has stays as it is there."""
        live_claims = {key: item for key, item in self.named.items() if key[0] == CLAIM}
        return DraObjects(self.pools, self.named | manifest.named | live_claims, self.unread)


def dra_objects(items: Iterable[tuple[str, Field]]) -> DraObjects:
    """From objects of any kind, each with its kind."""
    objects, slices = DraObjects(), []
    for kind, item in items:
        if kind == SLICE:
            for key in ("name", "generation", "resourceSliceCount"):
                item.at("spec", "pool", key).required()
            item.at("spec", "driver").required()
            slices.append(item.mapping())
        elif kind == DOMAIN:  # NVIDIA's controller makes this template of it
            name = item.at("spec", "channel", "resourceClaimTemplate", "name").required().text()
            claim = {"devices": {"requests": [{"name": "channel", "exactly": {"deviceClassName": CHANNEL_CLASS}}]}}
            namespace = item.at("metadata", "namespace").text() or "default"
            objects.named[TEMPLATE, namespace, name] = Field({"spec": {"spec": claim}}, item.path)
        elif kind in DRA_KINDS:
            namespace = "" if kind == CLASS else item.at("metadata", "namespace").text() or "default"
            objects.named[kind, namespace, item.at("metadata", "name").text()] = item
    objects.pools = pools_of(slices)
    return objects
