"""What a queue is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._k8s.objects import KubeObject
from ..custom_objects import CustomObjects
from ..nodes import Node
from ..workload import Group, Workload


class RefusedError(Exception):
    """The queue takes no such job. The text says why."""


class Applicant(NamedTuple):
    workload: Workload
    own_pods: Sequence[KubeObject]  # what these hold is in the queue's usage already

    @property
    def groups(self) -> list[Group]:
        return self.workload.shape.groups

    def label(self, key: str) -> str:
        """The workload's own, or else that of its pods."""
        holders = (self.workload.labels, *(group.pod.labels for group in self.groups))
        return next((str(labels[key]).strip() for labels in holders if labels.get(key)), "")

    def annotation(self, key: str) -> str:
        return next((str(group.pod.annotations[key]) for group in self.groups if group.pod.annotations.get(key)), "")

    @property
    def schedulers(self) -> set[str]:
        return {group.pod.scheduler for group in self.groups}


class Setting(NamedTuple):
    objects: CustomObjects
    nodes: Sequence[Node]
    is_empty: bool  # whether the question is about a cluster with no other job


class Ruling(NamedTuple):
    groups: list[Group]  # as the scheduler would get them
    refusals: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # why room on the nodes is not yet a yes
    not_checked: tuple[str, ...] = ()
    may_find_room: bool = False  # by preemption, in new nodes or in another cluster
