"""Every mark on a Node, read in one place, and which of them decides."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Literal

from ...module_utils._base.errors import GpuError
from .._k8s.objects import KubeObject, annotations_of, is_node_ready, labels_of, name_of
from .fence import is_fenced
from .node_marks import CHANGE_ANNOTATION, RELEASE_LABEL, ROLL_ANNOTATION, RollNote, roll_of, runs_plugin

# In their order of precedence. A goal says which of them it may work past.
Holder = Literal["maintenance", "fence", "roll"]


class NodeState:
    def __init__(self, node: KubeObject) -> None:
        self.node = node
        self.name = name_of(node)
        self.is_cordoned = bool(node.get("spec", {}).get("unschedulable"))
        self.is_fenced = is_fenced(node)
        self.is_in_roll = ROLL_ANNOTATION in annotations_of(node)
        self.is_in_plugin_change = CHANGE_ANNOTATION in annotations_of(node)

    @cached_property
    def roll(self) -> RollNote | None:
        return roll_of(self.node)

    @property
    def maintenance(self) -> str | None:
        """Its reason."""
        return self.roll["maintenance"] if self.roll else None

    @property
    def holder(self) -> Holder | None:
        if self.maintenance:
            return "maintenance"
        return "fence" if self.is_fenced else "roll" if self.roll else None

    @property
    def why_held(self) -> str:
        if self.maintenance:
            return f"it is in maintenance ({self.maintenance}), until maintain.yml brings it in."
        return "it is fenced for a sick card, until repair.yml or maintain.yml brings it back."

    @property
    def is_left_out(self) -> bool:
        """By a run that stopped in its turn."""
        return self.roll is not None and not self.maintenance

    @property
    def has_anothers_cordon(self) -> bool:
        return self.is_cordoned and not (self.roll and self.roll["cordoned"])

    @property
    def why_out(self) -> str | None:
        """A node that its administrator has cordoned is theirs to answer for, so a dead one need not stop all rolls."""
        if self.is_in_roll:
            # A note that cannot be read still counts, and stops only a run on that node.
            with suppress(GpuError):
                return "in maintenance" if self.maintenance else "in a roll"
            return "in a roll"
        if RELEASE_LABEL not in labels_of(self.node) or self.is_cordoned:
            return None
        if not is_node_ready(self.node):
            return "not Ready"
        return None if runs_plugin(self.node) else "its plugin is paused"

    @property
    def place(self) -> str:
        """In gpu_roll_batch, while it is out."""
        with suppress(GpuError):
            return (self.roll and self.roll["place"]) or self.name
        return self.name

    @property
    def is_out_already(self) -> bool:
        """Whether taking it out costs nothing. Someone may have uncordoned the node of a stopped roll."""
        takes_jobs = not self.is_cordoned and is_node_ready(self.node) and runs_plugin(self.node)
        return self.why_out is not None and not takes_jobs
