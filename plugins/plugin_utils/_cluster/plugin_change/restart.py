"""Restarting the plugin on a few nodes, and seeing their GPUs come back.

From before its pods are stopped until its GPUs are back, a Node carries a note of how it last worked. If the run is
killed in between, the next one starts with that node, and knows what to go back to.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ....module_utils._base.errors import GpuError
from ..._hostplan.sharing import is_mps
from ..._k8s.client import NODES, poll
from ..._k8s.objects import KubeObject, annotations_of, condition, describe_resources, labels_of, name_of
from ..gpu_operator.operands import READERS
from ..node_control import NodeControl
from ..node_marks import (
    CHANGE_ANNOTATION,
    CONFIG_LABEL,
    FORMAT,
    HARDWARE_ANNOTATION,
    MIG_LAYOUT_LABEL,
    RELEASE_LABEL,
    ROLL_ANNOTATION,
    release_for,
    stack_of,
)
from ..nvidia_workloads import DRA, GFD, PLUGIN, program_in, program_of
from ..roll import Roll
from ..turn import Turn

NEVER_STARTS = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
CRASHES_TO_GIVE_UP = 2


class Setup(NamedTuple):
    """What the plugin runs with on a node, and what the node then offers."""

    config: str | None  # None under someone else's release that is being taken over
    hardware: str | None  # the same
    offers: dict[str, int] | None  # None where it cannot be known, so that any GPU will do
    mig_layout: str | None = None  # a name for the layout that the cards have; None leaves the Node's label as it is


class Restart(NamedTuple):
    turn: Turn
    before: Setup
    after: Setup

    @property
    def node(self) -> str:
        return self.turn.node

    @property
    def touches_mps(self) -> bool:
        """MPS clients die with their daemon, and the daemon cannot start beside other jobs."""
        return is_mps(self.before.config) or is_mps(self.after.config)

    def is_met_by(self, offered: dict[str, int]) -> bool:
        keeps_its_setup = (self.before.config, self.before.hardware) == (self.after.config, self.after.hardware)
        if keeps_its_setup and offered == self.before.offers:
            return True
        return bool(offered) and self.after.offers in (None, offered)


class LostGpusError(GpuError):
    def __init__(self, causes: dict[str, str]) -> None:
        super().__init__("\n".join(f"{node}: {cause}" for node, cause in causes.items()))
        self.nodes = list(causes)


def is_unfinished(node: KubeObject) -> bool:
    return CHANGE_ANNOTATION in annotations_of(node)


def last_working_setup(node: KubeObject, control: NodeControl) -> Setup:
    if not is_unfinished(node):
        hardware = annotations_of(node).get(HARDWARE_ANNOTATION)
        return Setup(labels_of(node).get(CONFIG_LABEL), hardware, control.offers(node) or None if hardware else None)
    with suppress(ValueError, KeyError, TypeError):
        note = json.loads(annotations_of(node)[CHANGE_ANNOTATION])
        if note["format"] == FORMAT:
            return Setup(note["config"], note["hardware"], note["offers"])
    raise GpuError(
        f"{name_of(node)}: this release cannot read the annotation {CHANGE_ANNOTATION}. Upgrade, or remove it."
    )


class Restarter:
    def __init__(self, control: NodeControl, roll: Roll, seconds: float) -> None:
        self._control = control
        self._kube = control.kube
        self._roll = roll
        self._seconds = seconds
        self._cordoned: set[str] = set()  # by this run, which must put them back

    def restart(self, batch: Sequence[Restart], is_trial: bool) -> None:
        """Raise LostGpusError with the nodes still noted, and cordoned if they were. A trial gives up early."""
        had_gfd = {
            restart.node
            for restart in batch
            if GFD in self._ready_programs(self._pods_on(self._control.read(restart.node)))
        }
        self._take_out([restart for restart in batch if restart.touches_mps], batch)
        self._stop_pods(batch)
        for restart in batch:
            self.set_up(restart.node, restart.after)

        def look() -> dict[str, _Trouble]:
            found = {restart.node: self._trouble(restart, restart.node in had_gfd) for restart in batch}
            return {node: trouble for node, trouble in found.items() if trouble}

        def is_settled(troubles: dict[str, _Trouble]) -> bool:
            return not troubles or (is_trial and any(trouble.is_hopeless for trouble in troubles.values()))

        if troubles := poll(look, is_settled, self._seconds):
            raise LostGpusError({node: self._explain(trouble) for node, trouble in troubles.items()})
        for restart in batch:
            self.drop_note(restart.node)
            if restart.node in self._cordoned:
                self._roll.put_back(restart.node)

    def set_up(self, name: str, setup: Setup) -> None:
        main = self._control.settings["nvidia_device_plugin_release"]
        release = release_for(main, setup.config, stack_of(self._control.read(name)))
        labels = {CONFIG_LABEL: setup.config, RELEASE_LABEL: release}
        if setup.mig_layout:
            labels[MIG_LAYOUT_LABEL] = setup.mig_layout
        self._control.mark(name, {"labels": labels, "annotations": {HARDWARE_ANNOTATION: setup.hardware}})

    def drop_note(self, name: str) -> None:
        self._annotate(name, None)

    def _stop_pods(self, batch: Sequence[Restart]) -> None:
        try:
            self._control.pause_plugin([self._control.read(restart.node) for restart in batch], READERS)
            for restart in batch:
                # kubelet reports every ten seconds, so what the old plugin offered could pass for the new one's work.
                if restart.is_met_by(self._offers_of(restart.node)):
                    self._control.wait_until_withdrawn(restart.node)
        except GpuError:
            for restart in batch:
                self.set_up(restart.node, restart.before)
            raise

    def _take_out(self, with_mps: Sequence[Restart], batch: Sequence[Restart]) -> None:
        """A node that a stopped roll left out stays so, for the roll to finish."""
        nodes = [self._control.read(restart.node) for restart in with_mps]
        self._cordoned |= {name_of(node) for node in nodes if ROLL_ANNOTATION not in annotations_of(node)}
        for restart in batch:
            self._annotate(restart.node, json.dumps({"format": FORMAT, **restart.before._asdict()}))
        try:
            self._roll.take_out([restart.turn for restart in with_mps])
        except GpuError as error:
            for restart in batch:
                if restart.touches_mps:
                    self._roll.stop(restart.node, str(error))
                if self._offers_of(restart.node):
                    self.drop_note(restart.node)
            raise

    def _annotate(self, name: str, note: str | None) -> None:
        self._kube.patch(f"{NODES}/{name}", {"metadata": {"annotations": {CHANGE_ANNOTATION: note}}})

    def _pods_on(self, node: KubeObject) -> list[KubeObject]:
        return self._control.stack_pods(node, READERS)

    def _offers_of(self, name: str) -> dict[str, int]:
        return self._control.offers(self._control.read(name))

    @staticmethod
    def _ready_programs(pods: Sequence[KubeObject]) -> set[str | None]:
        return {program_of(pod) for pod in pods if condition(pod, "Ready").get("status") == "True"}

    def _trouble(self, restart: Restart, needs_gfd: bool) -> _Trouble | None:
        """A GFD that was down before the change is not held against the change."""
        node = self._control.read(restart.node)
        pods, offered = self._pods_on(node), self._control.offers(node)
        allocator = DRA if stack_of(node).uses_claims else PLUGIN
        needed, ready = [allocator, GFD] if needs_gfd else [allocator], self._ready_programs(pods)
        missing = [program for program in needed if program not in ready]
        if not missing and restart.is_met_by(offered):
            return None
        summary = f"it offers {describe_resources(offered)}"
        if not restart.is_met_by(offered) and restart.after.offers:
            summary += f" in place of {describe_resources(restart.after.offers)}"
        if not missing:
            return _Trouble(f"{summary}, though the {allocator}'s pod is Ready", is_hopeless=False)
        for pod in pods:
            if program_of(pod) in missing and (waiting := _waiting_container(pod)):
                return _Trouble(f"{summary}, and the {program_of(pod)}'s {waiting.summary}", waiting.is_hopeless)
        return _Trouble(f"{summary}, and it has no Ready pod of the {missing[0]}", is_hopeless=False)

    def _explain(self, trouble: _Trouble) -> str:
        waited = "" if trouble.is_hopeless else f"after {self._seconds} s (gpu_validate_timeout) "
        return f"{waited}{trouble.summary}."


class _Trouble(NamedTuple):
    summary: str
    is_hopeless: bool


def _waiting_container(pod: KubeObject) -> _Trouble | None:
    spec = pod["spec"]
    containers = {container["name"]: container for container in (*spec.get("initContainers", ()), *spec["containers"])}
    for status in (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())):
        waiting, container = status.get("state", {}).get("waiting", {}), containers[status["name"]]
        if (reason := waiting.get("reason")) in (None, "PodInitializing"):
            continue
        said = status.get("lastState", {}).get("terminated", {}).get("message") or waiting.get("message")
        summary = f"pod {name_of(pod)} is in {reason} with the image {container['image']}"
        # NVIDIA's sidecar may exit a few times as its pod starts, and do no harm.
        keeps_crashing = bool(program_in(container, pod)) and status["restartCount"] >= CRASHES_TO_GIVE_UP
        return _Trouble(f"{summary}: {said[:500]}" if said else summary, reason in NEVER_STARTS or keeps_crashing)
    return None
