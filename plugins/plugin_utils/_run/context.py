"""What a step works with: its run, that run's one cluster, and the host whose task it is."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from .._cluster.disruption import card_use
from .._cluster.installation import Installation
from .._cluster.node_control import NodeControl
from .._cluster.node_marks import CLOSED_TAINT
from .._cluster.roll import Roll
from .._hostplan.survey import DeclaredOut, Surveyed
from .._intent.setting_types import ClusterSettings
from .._intent.window import Window, read_window
from .._k8s import claim
from .._k8s.client import NODES, Kube
from .._k8s.kubeconfig import chosen_cluster, describe_source
from .._kubeadm.machine import Machine
from .journal import Journal
from .run import Run

Result = dict[str, Any]
BORROWED = "borrowed"
CUT_SHORT = "its host stopped answering during the change, or a signal or a hook cut its turn short"
# What it takes to give the nodes and the claim back. Other settings may hold credentials.
FOR_TIDYING = ("nvidia_device_plugin_namespace", "nvidia_device_plugin_release", "gpu_claim_timeout")


class Host(Machine, Protocol):
    """Each method raises GpuError if the host fails or does not answer."""

    @property
    def host_name(self) -> str: ...

    def read_facts(self) -> NodeRecord: ...

    def survey_again(self) -> Surveyed: ...

    def run_module(self, name: str, **arguments: object) -> Result: ...


@dataclass
class Context:
    run: Run
    settings: ClusterSettings
    show: Callable[[list[str]], object]
    warn: Callable[[str], object]
    read_other_declarations: Callable[[], list[DeclaredOut]] = list  # of the hosts outside the run
    failures_are_plain: bool = False  # a failed task's message is printed as readable text

    @property
    def is_preview(self) -> bool:
        return self.run.opening["is_preview"]

    @property
    def window(self) -> Window | None:
        """A time of day means the same to all the playbooks of one command."""
        return read_window(self.settings["gpu_roll_until"], self.run.opening["began"])

    @cached_property
    def kube(self) -> Kube:
        """The first step that needs the cluster chooses it. No later edit of a kubeconfig reaches the run."""
        pinned = self.run.secrets / "kubeconfig"
        if (source := self.run.recall("cluster")) is None:
            if why_not := self.run.recall("no-cluster"):
                raise GpuError(why_not)
            borrowed, context = self.run.secrets / BORROWED, self.settings["gpu_kube_context"]
            given = self.settings["gpu_kubeconfig"] or (str(borrowed) if borrowed.exists() else None)
            path = os.path.abspath(os.path.expanduser(given)) if given else None
            source = "the control plane's kubeconfig" if borrowed.exists() else describe_source(path, context)
            pinned.touch(0o600)
            pinned.write_text(json.dumps(chosen_cluster(path, context, source), default=str))
            self.run.note("cluster", source)
        return Kube(str(pinned), None, self.run.schedule is not None, str(self.run.secrets), source)

    @cached_property
    def control(self) -> NodeControl:
        return NodeControl(self.kube, self.settings)

    @cached_property
    def installation(self) -> Installation:
        return Installation(self.kube, self.settings)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.run, lambda: self.control, self.warn)

    def open_journal(self, has_cluster: bool = True) -> None:
        self.journal.open(self.settings, self.kube.address if has_cluster else None)

    def say(self, line: str) -> None:
        self.show([line])

    def roll(self, host: Host | None = None) -> Roll:
        excused = self.run.recall("excused") or ()
        roll = Roll(self.control, self.settings["gpu_roll_batch"], self.keep_claim, self.say, excused, self.window)
        roll.note_evictions = self.journal.note_evictions
        if host:
            roll.read_use = lambda: card_use(host.read_facts())
        return roll

    def take_claim(self) -> None:
        """It ends with the run at the latest."""
        if self.run.recall("claim") is None:
            claim.take(self.kube, self.settings["gpu_claim_timeout"])
            settings: Mapping[str, object] = self.settings
            self.run.note("claim", {name: settings[name] for name in FOR_TIDYING})
        else:
            self.keep_claim()

    def keep_claim(self) -> None:
        claim.take(self.kube, self.settings["gpu_claim_timeout"], is_held=True)

    def take_in_hand(self, node: str) -> None:
        """If the run is cut short before `let_go`, the node's plugin is started again, and the Node says why."""
        self.run.note("in-hand", True, node)

    def let_go(self, node: str) -> None:
        self.run.forget("in-hand", node)

    def keep_jobs_off(self, is_needed: bool) -> None:
        """Close the nodes whose turn is still to evict, or open them all. Noted first, so that none is forgotten."""
        run, schedule = self.run, self.run.schedule
        with run.alone():
            turns = (
                run.turn(host)
                for host in (schedule["rolling"] if schedule and is_needed else ())
                if "free" in run.steps_left(host)
            )
            wanted = {turn.node for turn in turns if turn and turn.evicts != "no pod"}
            if wanted == (closed := set(run.recall("closed") or ())):
                return
            self.keep_claim()
            run.note("closed", sorted(closed | wanted))
            for node in sorted(closed ^ wanted):
                if self.kube.get(f"{NODES}/{node}"):
                    self.control.set_taint(node, CLOSED_TAINT, node in wanted)
            run.note("closed", sorted(wanted))

    def tidy_up(self) -> list[str]:
        """End the run's claim. Return what became of the nodes that it still had in hand."""
        if self.run.recall("claim") is None:
            return []
        try:
            self.keep_jobs_off(False)
            staying, turns = [], filter(None, map(self.run.turn, self.run.names_with("place")))
            hooked = {turn.node for turn in turns if any(step.id == "after" for step in turn.steps)}
            for node in self.run.names_with("in-hand"):
                self.keep_claim()
                if self.roll().stop(node, CUT_SHORT):
                    staying.append(f"{node} stays cordoned, as {CUT_SHORT}. Run the playbook again to finish it.")
                elif node in hooked:
                    staying.append(f"{node} is back in service, unchanged. gpu_roll_after has not run for it.")
                self.let_go(node)
            return staying
        finally:
            claim.give_up(self.kube)
            self.run.forget("claim")
