"""A run's lines in the change log, and the Event with which each ends. A log that fails stops no turn."""

from __future__ import annotations

import getpass
import os
import socket
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from .._cluster.events import record_event
from .._cluster.fence import is_fenced
from .._cluster.node_control import NodeControl
from .._evidence import change_log
from .._evidence.change_log import FORMAT, Author, Difference, Entry, Outcome
from .._hostplan.survey import Surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.client import ApiError
from .._k8s.objects import KubeObject, full_name
from .._report.report_types import TIME_FORMAT
from .._text.redaction import without_credentials
from .run import Run


class Subject(NamedTuple):
    """A host, a Node, or both."""

    host: str | None
    node: str | None

    @property
    def key(self) -> str:
        return self.node or f"host/{self.host}"


class Heading(TypedDict):
    path: str | None  # None where gpu_change_log is off, which leaves the Events
    author: Author


class Journal:
    """Until it is opened, as in a preview, it does nothing."""

    def __init__(self, run: Run, control: Callable[[], NodeControl], warn: Callable[[str], object]) -> None:
        self._run, self._control, self._warn = run, control, warn
        self._cluster_answers = True

    @property
    def _heading(self) -> Heading | None:
        heading: Heading | None = self._run.recall("journal")
        return heading

    def open(self, settings: ClusterSettings, cluster: str | None) -> None:
        """Raise if the log cannot be written."""
        path = change_log.log_path(settings["gpu_change_log"])
        with self._run.alone("/journal"):
            if self._heading is None:
                author = Author(
                    run=str(uuid.uuid4()),
                    playbook=self._run.opening["goal"],
                    cluster=cluster,
                    user=os.environ.get("SUDO_USER") or _login(),
                    controller=socket.gethostname(),
                    reason=settings["gpu_change_reason"] or settings["gpu_maintenance_reason"],
                )
                self._run.note("journal", Heading(path=str(path) if path else None, author=author))
        if path:
            change_log.save(path, ())

    def subject(self, host: str) -> Subject:
        turn = self._run.turn(host)
        return Subject(host, turn.node or None if turn else None)

    def begin_turns(self, hosts: Iterable[str]) -> None:
        self.begin({self.subject(host): self._run.lines(host) for host in hosts})

    def begin(self, steps_of: Mapping[Subject, Sequence[str]]) -> None:
        """Before the change. A node that is changed again in the same run keeps its one line."""
        if heading := self._heading:
            entries = {subject: self._entry(subject) or self._new(subject, heading) for subject in steps_of}
            for subject, entry in entries.items():
                entry["steps"] = list(dict.fromkeys([*entry["steps"], *steps_of[subject]]))
                entry["end"], entry["outcome"], entry["error"] = None, "unfinished", None
            self._save(entries)

    def note_step(self, subject: Subject, step: str, make: Callable[[], object], evidence: Sequence[str] = ()) -> None:
        """For a change that is made at once, within a turn or outside one."""
        was_open = self.is_open(subject)
        self.begin({subject: [step]})
        self.update(subject, evidence=evidence)
        make()
        if not was_open:
            self.end({subject: ("done", None)})

    def note_evictions(self, pods: Collection[KubeObject]) -> None:
        for pod in pods:
            self.update(Subject(None, pod["spec"]["nodeName"]), evicted=[full_name(pod)], saves=False)
        self._save_again({pod["spec"]["nodeName"] for pod in pods})

    def update(
        self, subject: Subject, evicted: Sequence[str] = (), evidence: Sequence[str] = (), saves: bool = True
    ) -> None:
        """With the packages as they were last read."""
        with self._run.alone(f"change/{subject.key}"):  # one host of a job evicts for all
            if entry := self._entry(subject):
                entry["evicted"] = sorted({*entry["evicted"], *evicted})
                entry["evidence"] = list(dict.fromkeys([*entry["evidence"], *evidence]))
                entry["packages"] = self._changed_packages(entry["host"])
                self._run.note("change", entry, subject.key)
        if entry and saves:
            self._save_again([subject.key])

    def end(self, endings: Mapping[Subject, tuple[Outcome, str | None]], is_read: bool = True) -> None:
        """Of those that have begun. `is_read` says that the hosts were read after their change."""
        entries = {subject: entry for subject in endings if (entry := self._entry(subject)) and not entry["end"]}
        for subject, entry in entries.items():
            outcome, error = endings[subject]
            entry["end"], entry["error"] = _now(), error and without_credentials(error)
            node, entry["offers"]["new"] = self._ask_cluster(subject.node)
            entry["outcome"] = "fenced" if outcome == "done" and node and is_fenced(node) else outcome
            entry["packages"] = self._changed_packages(subject.host)
            if outcome == "done":
                entry["planned_packages"] = {}
            if is_read and (survey := self._survey(subject.host)):
                entry["kernel"]["new"], entry["driver"]["new"], entry["layout"]["new"] = _state_of(survey["facts"])
        self._save(entries)
        for entry in entries.values():
            self._announce(entry)

    def close(self, failures: Mapping[str, str], cut_short: Collection[str]) -> None:
        """At the run's verdict, which may still fail a node that had passed its turn."""
        entries = {Subject(each["host"], each["node"]): each for each in self._run.of_hosts("change").values()}
        cut = {subject for subject in entries if subject.host in cut_short}
        self.end({subject: ("unfinished", failures.get(subject.host or "")) for subject in cut}, is_read=False)
        failed = {subject: why for subject in entries.keys() - cut if (why := failures.get(subject.host or ""))}
        self.begin({subject: () for subject in failed if entries[subject]["outcome"] == "done"})
        self.end({subject: ("failed", failed[subject]) if subject in failed else ("done", None) for subject in entries})

    def cut_off(self, why: str) -> None:
        """For a run that exits with no verdict."""
        subjects = (Subject(entry["host"], entry["node"]) for entry in self._run.of_hosts("change").values())
        self.end(dict.fromkeys(subjects, ("unfinished", why)), is_read=False)

    def is_open(self, subject: Subject) -> bool:
        return bool((entry := self._entry(subject)) and not entry["end"])

    def _entry(self, subject: Subject) -> Entry | None:
        entry: Entry | None = self._run.recall("change", subject.key)
        return entry

    def _survey(self, host: str | None) -> Surveyed | None:
        survey = self._run.recall("survey", host) if host else None
        return survey if survey and survey["kind"] == "surveyed" else None

    def _new(self, subject: Subject, heading: Heading) -> Entry:
        survey, had = self._survey(subject.host), self._packages(subject.host)
        kernel, driver, layout = _state_of(survey["facts"]) if survey else (None, None, None)
        planned = survey["upgrade"]["packages"] if survey and "upgrade" in survey else {}
        if subject.host:
            self._run.note("had-installed", had, subject.host)
        return {
            "format": FORMAT,
            "host": subject.host,
            "node": subject.node,
            **heading["author"],
            "start": _now(),
            "end": None,
            "outcome": "unfinished",
            "error": None,
            "steps": [],
            "evicted": [],
            "kernel": Difference(old=kernel, new=None),
            "driver": Difference(old=driver, new=None),
            "layout": Difference(old=layout, new=None),
            "offers": Difference(old=self._ask_cluster(subject.node)[1], new=None),
            "packages": {},
            "planned_packages": {name: Difference(old=had.get(name), new=new) for name, new in planned.items()},
            "evidence": [],
        }

    def _packages(self, host: str | None) -> dict[str, str]:
        listing: str = (self._run.recall("installed", host) if host else None) or ""
        return dict(line.split(" ", 1) for line in listing.splitlines())

    def _changed_packages(self, host: str | None) -> dict[str, Difference]:
        old, new = (self._run.recall("had-installed", host) if host else None) or {}, self._packages(host)
        changed = (name for name in sorted(old | new) if old.get(name) != new.get(name))
        return {name: Difference(old=old.get(name), new=new.get(name)) for name in changed}

    def _ask_cluster(self, name: str | None) -> tuple[KubeObject | None, dict[str, int] | None]:
        """The Node, and what it offers."""
        if name and self._cluster_answers:
            try:
                node = self._control().read(name)
                return node, self._control().offers(node)
            except GpuError as error:
                self._cluster_answers = isinstance(error, ApiError)  # else each try would wait again
        return None, None

    def _announce(self, entry: Entry) -> None:
        # A repair has Events of its own, which lack only the reason.
        if entry["node"] and self._cluster_answers and (entry["playbook"] != "repair" or entry["reason"]):
            is_sound = entry["outcome"] in ("done", "put-off")
            with suppress(GpuError):  # the log has it all
                record_event(
                    self._control(),
                    entry["node"],
                    "Normal" if is_sound else "Warning",
                    "GpuNodeChanged" if entry["outcome"] == "done" else "GpuChangeNotFinished",
                    _summary(entry),
                )

    def _save(self, entries: Mapping[Subject, Entry]) -> None:
        for subject, entry in entries.items():
            self._run.note("change", entry, subject.key)
        self._save_again([subject.key for subject in entries])

    def _save_again(self, keys: Collection[str]) -> None:
        if keys and (heading := self._heading) and heading["path"]:
            with self._run.alone("/journal"):  # or an older state of a line could be written last
                try:
                    change_log.save(
                        Path(heading["path"]), [each for key in keys if (each := self._run.recall("change", key))]
                    )
                except GpuError as error:
                    self._warn(str(error))


def _state_of(facts: NodeRecord) -> tuple[str, str | None, dict[str, dict[str | None, int]]]:
    """The kernel, the driver, and the MIG instances of each card that has MIG on."""
    with_mig = (gpu for gpu in facts["gpus"] if gpu["mig_enabled"])
    layout = {gpu["bus_id"]: dict(Counter(device["profile"] for device in gpu["mig_devices"])) for gpu in with_mig}
    return facts["system"]["kernel"], facts["driver_version"] or facts["driver"]["loaded_version"], layout


def _summary(entry: Entry) -> str:
    reason = f" for {entry['reason']}" if entry["reason"] else ""
    versions = {"kernel": entry["kernel"], "driver": entry["driver"]}
    parts = [
        f"{name} {it['old']} -> {it['new']}" for name, it in versions.items() if it["new"] not in (None, it["old"])
    ]
    parts += [f"packages changed: {len(entry['packages'])}"] if entry["packages"] else []
    parts += [f"evicted {', '.join(entry['evicted'])}"] if entry["evicted"] else []
    return "; ".join([f"{entry['playbook']} by {entry['user']}{reason}: {entry['outcome']}", *parts, *entry["steps"]])


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return f"uid {os.getuid()}"


def _now() -> str:
    return datetime.now(UTC).strftime(TIME_FORMAT)
