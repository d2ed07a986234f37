"""A run: one playbook's work on one cluster. Every task is a process of its own, so the run lives in a folder.

Each playbook, and each role that is used alone, opens a new one. Nothing else carries state from task to task.
"""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict
from urllib.parse import quote, unquote

from ...module_utils._base.errors import GpuError
from .._cluster.turn import Step, Turn
from .._hostplan.survey import Survey, Surveyed, Unreachable
from .._hostplan.work import Part
from .._k8s.gc_pause import uncollected
from .._text.printable import printable

DROPPED = "a task failed on this host, as shown above"
NOT_READ = "its tasks were skipped, or one failed, as shown above"
NOT_OPENED = (
    "The first task of the playbook or role has not run. Run it from its start. "
    "Choose hosts with --limit: a `when` on an imported playbook must be the same for all hosts."
)
Fact = Literal[
    "opening",
    "scope",
    "schedule",
    "verdict",
    "cluster",
    "no-cluster",
    "claim",
    "repair",
    "result",
    "excused",
    "rounds",
    "closed",
    "journal",
    "formed",
    "unused",
    "reported",
    "untold",
    "job-test",
    "rails",
]
Flag = Literal["stopped", "rolled"]  # a turn of the roll has failed; no round is left
# By host, but for `in-hand` and `change` by Node, `proven` by kind of hardware and `interrupted` by job.
HostFact = Literal[
    "survey",
    "turn",
    "progress",
    "failure",
    "trial",
    "remedy",
    "place",
    "in-hand",
    "proven",
    "interrupted",
    "lines",
    "change",
    "installed",
    "had-installed",
    "raw",
    "bug-report",
    "intent",
    "address",
    "departure",
    "rail-readings",
]


class Surveying(TypedDict):
    """How the goal has each host read."""

    parts: list[Part]
    adds_needed_parts: NotRequired[bool]
    keeps_releases: NotRequired[bool]
    probes: NotRequired[Literal["change", "upgrade", "removal"]]  # what is tried out, so as to be refused early
    must_answer: NotRequired[bool]  # else a host that cannot be read stays in the play, to be reported
    without_ssh: NotRequired[Literal["where asked", "every GPU node"]]  # the first is by gpu_validate_ssh
    only_others: NotRequired[bool]  # no host is read but those of the run's scope
    keeps_raw: NotRequired[Literal["first", "again"]]  # for a bundle: in the first reading, or in each later one


class Opening(TypedDict):
    goal: str
    hosts: list[str]
    is_preview: bool
    shows_diff: NotRequired[bool]
    tags: list[str]  # the parts that a role or site.yml is to work on, and `validate`
    surveying: Surveying
    began: NotRequired[float]  # when the first run of this ansible-playbook opened


class Scope(TypedDict, total=False):
    """For work on the cluster itself, which goes beyond the GPUs."""

    others: list[str]  # the hosts to read beside gpu_nodes, as far as --limit allows
    kubernetes: str  # the version that the inventory names
    reads_members: bool


class Schedule(TypedDict):
    """What the later steps need of the plan, beside the turns."""

    has_work: bool
    in_service: list[str]
    rolling: list[str]
    batch: int
    kinds: dict[str, str | None]
    out: dict[str, str]
    together: dict[str, list[str]]
    card_users: list[str]
    installs: bool
    cluster: list[str]  # the plan's steps for the cluster as a whole
    planned: list[str]  # every host with work
    undone: dict[str, str]  # the hosts that the plan leaves as they are, and why
    drift: dict[str, str]  # those that gpu_fail_on_drift fails, and why


class Progress(TypedDict):
    taken: int  # of the turn's steps
    may_take: int | None  # so far; None for all
    put_off: str | None


class Place(TypedDict):
    """A host's place in gpu_roll_batch."""

    name: str | None
    crew: list[str]  # the hosts that take their turn with it
    since: float | None  # it has waited for jobs
    failure: NotRequired[str]  # why another host of the crew could not evict their jobs


class Verdict(TypedDict):
    failures: dict[str, str]  # by host
    ends_playbook: bool  # no later play may run, for any host


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.secrets = folder / "secrets"

    @classmethod
    def open(cls, root: Path, opening: Opening) -> Run:
        earlier = cls.all_in(root)
        run = cls(root / f"gpufleet-run-{len(earlier):06}")
        run.secrets.mkdir(0o700, parents=True)
        run.note("opening", {**opening, "began": earlier[0].opening["began"] if earlier else time.time()})
        return run

    @classmethod
    def all_in(cls, root: Path) -> list[Run]:
        folders = root.iterdir() if root.is_dir() else ()  # a glob would be compiled anew in each host's process
        return [cls(folder) for folder in sorted(folders) if folder.name.startswith("gpufleet-run-")]

    @classmethod
    def latest(cls, root: Path) -> Run:
        if not (runs := cls.all_in(root)):
            raise GpuError(NOT_OPENED)
        return runs[-1]

    @cached_property
    def opening(self) -> Opening:
        opening: Opening = self.recall("opening")
        return opening

    @property
    def scope(self) -> Scope:
        return self.recall("scope") or Scope()

    @property
    def others(self) -> list[str]:
        """The hosts of the run that are outside gpu_nodes. They take turns, and are not validated."""
        outside = (host for host in self.scope.get("others", ()) if host not in self.opening["hosts"])
        return [host for host in outside if self._path("survey", host).exists()]

    @property
    def schedule(self) -> Schedule | None:
        schedule: Schedule | None = self.recall("schedule")
        return schedule

    @property
    def verdict(self) -> Verdict | None:
        """None until the run is over."""
        verdict: Verdict | None = self.recall("verdict")
        return verdict

    def close(self, failures: Mapping[str, str], ends_playbook: bool = False) -> None:
        self.note(
            "verdict",
            Verdict(failures={host: printable(why) for host, why in failures.items()}, ends_playbook=ends_playbook),
        )
        shutil.rmtree(self.secrets)

    def surveys(self) -> list[Survey]:
        return self._surveys_of(self.opening["hosts"])

    def all_surveys(self) -> list[Survey]:
        return self._surveys_of([*self.opening["hosts"], *self.others])

    @uncollected()
    def _surveys_of(self, hosts: list[str]) -> list[Survey]:
        """A host on which a task has failed counts as unreachable: its facts are stale."""
        failures = self.of_hosts("failure")
        return [
            (host not in failures and self.recall("survey", host))
            or Unreachable(kind="unreachable", host=host, cause="task", reason=failures.get(host, NOT_READ))
            for host in hosts
        ]

    def survey(self, host: str) -> Surveyed:
        """With its Node's name if the plan has found that, which spares a list of all Nodes."""
        survey: Survey | None = self.recall("survey", host)
        if survey is None or survey["kind"] != "surveyed":
            raise GpuError("The host's facts have not been read in this run.")
        turn = self.turn(host)
        return {**survey, "node_name": turn.node} if turn and turn.node else survey

    def turn(self, host: str) -> Turn | None:
        if (fields := self.recall("turn", host)) is None:
            return None
        return Turn(**{**fields, "steps": [Step(*step) for step in fields["steps"]]})

    def give_turn(self, host: str, turn: Turn, put_off: str | None = None, may_take: int | None = None) -> None:
        self.note("lines", list(dict.fromkeys([*self.lines(host), *turn.lines])), host)
        self.note("turn", turn._replace(steps=[step for step in turn.steps if step.id])._asdict(), host)
        self.note("progress", Progress(taken=0, may_take=may_take, put_off=put_off), host)

    def lines(self, host: str) -> list[str]:
        """Of all the turns that it was given, with the steps that the cluster's own step takes."""
        return self.recall("lines", host) or []

    def let_take(self, host: str, steps: int | None) -> None:
        self.note("progress", {**self.progress(host), "may_take": steps}, host)

    def place(self, host: str) -> Place:
        return self.recall("place", host) or Place(name=None, crew=[host], since=None)

    def progress(self, host: str) -> Progress:
        progress: Progress = self.recall("progress", host)
        return progress

    def steps_left(self, host: str) -> list[str]:
        turn = self.turn(host)
        if turn is None or self.recall("failure", host) is not None:
            return []
        return [str(step.id) for step in turn.steps[self.progress(host)["taken"] :]]

    def next_steps(self, host: str) -> list[str]:
        """Those that it may take now, as far as the first after which the turn may take another course."""
        steps = self.steps_left(host)
        if steps and (limit := (progress := self.progress(host))["may_take"]) is not None:
            del steps[limit - progress["taken"] :]
        ends = [number for number, step in enumerate(steps, 1) if step in ("diagnose", "cordon", "free")]
        return steps[: min(ends, default=None)]

    def note(self, name: Fact | Flag | HostFact, value: object, about: str | None = None) -> None:
        path = self._path(name, about)
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")  # the hosts of a round read each other's notes
        draft.write_text(json.dumps(value))
        draft.replace(path)

    def recall(self, name: Fact | Flag | HostFact, about: str | None = None) -> Any:
        try:
            return json.loads(self._path(name, about).read_text())
        except FileNotFoundError:
            return None

    def forget(self, name: Fact | HostFact, about: str | None = None) -> None:
        self._path(name, about).unlink(missing_ok=True)

    def names_with(self, name: HostFact) -> list[str]:
        return sorted(unquote(path.stem) for path in (self.folder / name).glob("*.json"))

    def of_hosts(self, name: HostFact) -> dict[str, Any]:
        return {host: self.recall(name, host) for host in self.names_with(name)}

    @contextmanager
    def alone(self, among: str = "") -> Iterator[None]:
        """For what two hosts of a batch must not do at once."""
        with (self.folder / f"lock-{quote(among, safe='')}").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _path(self, name: str, about: str | None) -> Path:
        return self.folder / (f"{name}.json" if about is None else f"{name}/{quote(about, safe='')}.json")
