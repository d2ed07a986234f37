"""What the filter gpu_fit returns, and what the role registers. All of it is plain JSON."""

from __future__ import annotations

from typing import Literal, TypedDict

from .._nvidia.gfd_labels import SharingMethod


class GroupPlacement(TypedDict):
    workload: str
    role: str
    nodes: dict[str, int]  # the pods on each


class RollingUpdate(TypedDict):
    workload: str
    needs: dict[str, int]  # the GPUs that it asks for beyond the steady state
    can_finish: bool
    reason: str


class Verdict(TypedDict):
    fits: bool
    unknown: list[str]  # why the answer cannot be known; `fits` is then false
    reason: str
    depends_on_order: bool
    fits_empty: bool
    reason_empty: str
    depends_on_order_empty: bool
    needs: dict[str, int]
    would_fit: list[str]
    held_by: list[str]
    placement: list[GroupPlacement]
    rolling_updates: list[RollingUpdate]
    warnings: list[str]
    not_checked: list[str]


class Sharing(TypedDict):
    method: SharingMethod
    replicas: int | None
    memory_mib: int | None


class FreeRow(TypedDict):
    node: str
    resource: str
    allocatable: int
    free: int
    held_by: list[str]
    sharing: Sharing | None
    obstacles: list[str]


class LargestPod(TypedDict):
    resource: str
    is_shared: bool
    count: int
    node: str | None


PodState = Literal["waiting", "starting", "running", "failed", "finished"]


class Cause(TypedDict):
    cause: str
    cure: str


class PodExplanation(TypedDict):
    name: str
    state: PodState
    node: str | None
    summary: str
    causes: list[Cause]
    warnings: list[str]
    not_checked: list[str]


class PodVerdict(TypedDict):
    fits: bool  # whether nothing is found wrong with it
    reason: str
    pod: PodExplanation


class FitResult(TypedDict):
    """The role registers this, with the keys of a Verdict or a PodVerdict if it was asked for one."""

    free: list[FreeRow]
    largest: list[LargestPod]
    is_refused: bool
