"""A plan: what a run will change, and what stands in its way."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from .._hostplan.extra_work import ExtraWork
from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject, full_name, name_of
from .fleet import refuse, some
from .node_marks import roll_of
from .out_of_service import describe_full_budget, is_out_already

CONSENT = "Set gpu_allow_disruption: true for these hosts, or leave them out with --limit. "
CONSENT_OR_SKIP = f"{CONSENT}To do only the work that needs no consent, set gpu_skip_unconsented: true. "


class PlannedHost(TypedDict):
    """The roles' tasks read it, so it is plain JSON."""

    steps: list[str]
    node: str | None  # None where a host role runs on its own
    rolls: bool
    has_plugin: bool  # false where the tags leave out the plugin, and the node has none yet
    uses_mig_manager: bool  # the GPU Operator's applies the layout, in place of the host
    extra: ExtraWork | None
    is_busy: bool  # it has GPU pods
    evictions: list[str]
    before: dict[str, int] | None
    after: dict[str, int] | None


def host_alone(steps: list[str]) -> PlannedHost:
    return PlannedHost(
        steps=steps,
        node=None,
        rolls=False,
        has_plugin=False,
        uses_mig_manager=False,
        extra=None,
        is_busy=False,
        evictions=[],
        before=None,
        after=None,
    )


@dataclass
class Plan:
    skips_unconsented: bool = False
    batch: int = 1  # the nodes that may roll at a time, beside those that stay out
    lines: list[str] = field(default_factory=list)
    hosts: dict[str, PlannedHost] = field(default_factory=dict)  # those with work
    rolling: list[str] = field(default_factory=list)  # in order
    in_service: list[str] = field(default_factory=list)  # the hosts that are changed without a roll
    first_batches: list[int] = field(default_factory=list)  # the sizes of those that hold only the trial nodes
    held: list[str] = field(default_factory=list)  # left as they are, for a later run
    left_out: dict[str, str] = field(default_factory=dict)  # the hosts that the run could not reach or place, and why
    gated: list[str] = field(default_factory=list)  # take no jobs until they have passed validation
    cluster: list[str] = field(default_factory=list)
    unconsented: list[tuple[str, str]] = field(default_factory=list)  # host and reason
    obstacles: list[tuple[str, str]] = field(default_factory=list)  # what no consent would get past

    @property
    def has_work(self) -> bool:
        return bool(self.hosts or self.cluster)

    def require_consent(self, advice: str = CONSENT) -> None:
        refuse(self.unconsented, advice)
        refuse(self.obstacles)

    def what_would_stop_it(self) -> list[str]:
        """A preview prints these in place of failing."""
        return [
            *(f"{host}: needs gpu_allow_disruption, as {reason}" for host, reason in self.unconsented),
            *(f"{host}: would be refused, as {reason}" for host, reason in self.obstacles),
        ]

    def hold(self, host: str, reason: str) -> None:
        self.held.append(host)
        self.lines.append(f"{host}: left as it is: {reason}")

    def hold_if_busy(self, survey: Surveyed, node: KubeObject, jobs: Sequence[KubeObject]) -> bool:
        """A node that a stopped roll left cordoned is not held: its turn gives it back."""
        is_held = survey["drain"] == "idle-only" and bool(jobs) and roll_of(node) is None
        if is_held:
            self.hold(survey["host"], f"gpu_drain is idle-only, and it runs {some([full_name(pod) for pod in jobs])}.")
        return is_held

    def add_host(self, survey: Surveyed, planned: PlannedHost, reasons: list[str], notes: Sequence[str] = ()) -> bool:
        """`reasons` need consent. Return whether the host is part of the run."""
        host = survey["host"]
        if reasons and not survey["allow_disruption"]:
            reason = f"the run would {'; '.join(reasons)}."
            if self.skips_unconsented:
                self.hold(host, f"it needs gpu_allow_disruption, as {reason}")
                return False
            self.unconsented.append((host, reason))
        self.hosts[host] = planned
        if survey["steps"] and not planned["rolls"]:
            self.in_service.append(host)
        self.lines += [f"{host}:", *(f"  - {step}" for step in planned["steps"]), *(f"  {note}" for note in notes)]
        return True

    def line_up(
        self, rolling: Mapping[str, KubeObject], staying_out: Mapping[str, str], trials: Collection[str] = ()
    ) -> None:
        """Order the hosts that roll, and shrink the batch by the other nodes that are out."""
        # A node that is out already goes first, so that no other joins it. Idle nodes go before busy ones.
        self.rolling = sorted(
            rolling,
            key=lambda host: (not is_out_already(rolling[host]), host not in trials, self.hosts[host]["is_busy"]),
        )
        own_nodes = {name_of(node) for node in rolling.values()}
        others = {name: why for name, why in staying_out.items() if name not in own_nodes}
        if len(others) >= self.batch:
            full = describe_full_budget(others, self.batch)
            self.obstacles += [(host, full) for host, node in rolling.items() if not is_out_already(node)]
        self.batch = max(1, self.batch - len(others))
        if trials:
            leading = sum(host in trials or is_out_already(node) for host, node in rolling.items())
            self.first_batches = [min(self.batch, leading - start) for start in range(0, leading, self.batch)]
