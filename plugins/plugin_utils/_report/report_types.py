"""The report's data. It is a public format, whose fields docs/reports.md lists. None means unknown."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, TypedDict

from .._cluster.offerings import OfferingKind
from .._nvidia.gfd_labels import SharingMethod
from .._validate.burn_in.results import BurnIn
from .._validate.checks.rdma_offer import RdmaCounts
from .._validate.finding import NodeFinding
from .._validate.job_test.results import JobTest

FORMAT = 1  # fields may be added; it rises when one is removed or changes its meaning
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

NodeState = Literal["failed", "out-of-service", "not-measured", "warning", "partly-checked", "ok"]
Closed = Literal["not Ready", "cordoned"]
CardSource = Literal["driver", "bus", "labels"]
UnitKind = Literal["card", "instance", "time-slice", "mps-share", "unknown"]
WhyUseUnknown = Literal["no-node", "no-pod-list", "no-dra-list", "divided-on-demand", "other-resource"]


class Device(TypedDict):
    """What the plugin hands out, whole or in shares: a card or a MIG instance."""

    resource: str | None
    profile: str | None
    start: int | None
    size: int | None
    memory_mib: int | None
    sharing: SharingMethod | None
    shares: int | None
    memory_per_share_mib: int | None


class Card(TypedDict):
    source: CardSource
    name: str
    memory_mib: int | None
    index: int | None
    mig: bool
    memory_slices: int | None
    pooled: bool
    devices: list[Device]


class Unit(TypedDict):
    """What a pod gets when it asks a node for one of a resource. Only counts of the same unit may be added."""

    unit: UnitKind
    model: str | None
    profile: str | None
    shares: int | None
    memory_per_share_mib: int | None


class Offer(Unit):
    resource: str
    expected: int | None
    found: int | None
    used: int | None
    free: int | None


class PodEntry(TypedDict):
    name: str
    requests: dict[str, int]


class Row(TypedDict):
    """A host's line in the table."""

    host: str
    node: str | None
    cards: str
    driver: str | None
    sharing: str | None
    expected: Mapping[str, int] | None
    found: Mapping[str, int] | None
    rdma: RdmaCounts | None
    smoke_test: str | None
    verdict: str
    state: NodeState
    burn_in: BurnIn | None  # None in a validation
    job_test: JobTest | None  # likewise


class NodeEntry(Row):
    passed: bool
    schedulable: bool | None
    closed: Closed | None
    offering: OfferingKind | None
    served_by: str | None
    cards_expected: int | None
    cards_found: int | None
    gpus: list[Card]
    used: dict[str, int] | None
    free: dict[str, int] | None
    why_use_unknown: WhyUseUnknown | None  # None where `used`, `free` and `pods` are known
    offers: list[Offer]
    pods: list[PodEntry] | None
    idle: dict[str, dict[str, int]] | None  # by pod, how many of its requests
    serials: dict[str, str | None] | None  # by bus id


class Report(TypedDict):
    format: int
    time: str
    passed: bool
    findings: list[NodeFinding]
    nodes: list[NodeEntry]
