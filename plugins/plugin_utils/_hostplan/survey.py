"""The survey: what a run knows of one host. It is stored between tasks, so it is plain JSON.

There are five kinds, told apart by `kind`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal, NotRequired, TypedDict

from ...module_utils._base.record import NodeRecord
from ...module_utils._base.values import Document
from ...module_utils._facts.kubeadm import Membership
from ...module_utils._packages.job import Upgrade
from .._intent.intent import DrainMode, Hooks
from .._nvidia.plugin_config import ConfigDocument
from .._nvidia.stacks import Stack
from .handover import Access
from .work import HostWork, Part

FailureCause = Literal["connection", "facts", "task"]


class BadInput(TypedDict):
    """The host's variables cannot be used, which stops every playbook."""

    kind: Literal["bad-input"]
    host: str
    reason: str


class Unreachable(TypedDict):
    """The host's facts could not be read, or a task has since failed on it."""

    kind: Literal["unreachable"]
    host: str
    cause: NotRequired[FailureCause]
    reason: str


class DeclaredOut(TypedDict):
    """The host has gpu_out_of_service, so nothing else was read."""

    kind: Literal["out-of-service"]
    host: str
    reason: str
    node_name: str | None
    address: str | None
    of: int  # how many hosts gpu_nodes has


class Departure(TypedDict):
    """A host has gpu_uninstall_leave_cluster. This is all that is known of one whose machine is down."""

    host: str
    node_name: str | None
    address: str | None
    has_consent: bool


class MemberSurvey(TypedDict):
    """A host as a node of a kubeadm cluster, for work on that cluster itself."""

    facts: Membership
    offered: str  # the version that an upgrade would install; empty without one
    obstacles: list[str]


class StatedSharing(TypedDict):
    """The fields of a SharingIntent."""

    replicas: Mapping[str, int]
    method: str
    strategy: str | None
    rename: bool
    one_per_request: bool | None
    own_config: ConfigDocument | None


class WithoutSsh(TypedDict):
    """Only the host's variables were read."""

    kind: Literal["without-ssh"]
    host: str
    every_gpu_node: bool  # it stands for every GPU node of the cluster
    node_name: str | None
    address: str | None
    count: int | None
    sharing: StatedSharing | None  # None where the inventory says nothing of it
    allowed_access: Access
    fleet_wide: dict[str, str]  # digests of the cluster's settings, as this host has them


class MigManagerConfig(TypedDict):
    """The node's layout, in the words of the GPU Operator's MIG manager."""

    name: str
    entries: list[Document]


class RdmaOffer(TypedDict):
    selectors: dict[str, list[str]]  # of the cards that pods are to get; empty while no card has a port
    warnings: list[str]
    is_left_alone: bool  # the plan has found that the Network Operator, or another plugin, serves the node


class Surveyed(TypedDict):
    """The host's facts were read, and its work was planned from them."""

    kind: Literal["surveyed"]
    host: str
    facts: NodeRecord
    is_controller: bool
    fleet_wide: dict[str, str]

    # The host's own settings. Code that runs once for all hosts must take them from here.
    stack: str  # see wanted_stack
    node_name: str | None
    count: int | None
    allow_disruption: bool
    gate: bool
    drain: DrainMode
    drain_timeout: int
    hooks: Hooks
    reboot_timeout: int
    remove_packages: bool
    allowed_access: Access

    parts: list[Part]  # those that were planned
    keeps_releases: bool  # the run changes no Helm release, whatever its parts
    refusals: dict[Part, str]  # they stop a change, and are findings in a validation
    work: HostWork
    upgrade: NotRequired[Upgrade]  # what a patch would do
    member: NotRequired[MemberSurvey]
    steps: list[str]  # of all parts
    disrupts: list[str]
    needs_idle_gpus: bool
    config: ConfigDocument | None  # the plugin's; empty under DRA, and None where it cannot be known yet
    access: Access | None  # as it is with that config and the toolkit of now
    mig_config: MigManagerConfig | None  # only under the GPU Operator, and where gpu_mig is set
    rdma: RdmaOffer | None  # None without gpu_rdma, and where that part was not planned
    capacity: dict[str, int] | None
    labels: list[dict[str, str]]  # GFD's, once the work is done: one set for each model that it may describe


Survey = Surveyed | WithoutSsh | Unreachable | BadInput | DeclaredOut


def surveyed(surveys: Iterable[Survey]) -> list[Surveyed]:
    return [survey for survey in surveys if survey["kind"] == "surveyed"]


def wanted_stack(survey: Surveyed) -> Stack:
    return Stack(survey["stack"])


def facts_of(survey: Survey) -> NodeRecord | None:
    return survey["facts"] if survey["kind"] == "surveyed" else None


def stated_count(survey: Survey) -> int | None:
    """The host's gpu_count."""
    if survey["kind"] == "surveyed" or survey["kind"] == "without-ssh":
        return survey["count"]
    return None
