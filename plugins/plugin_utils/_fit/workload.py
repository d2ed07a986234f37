"""A job or a service, as the pods that it runs at the same time."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._k8s.objects import KubeObject, labels_of, only_gpus, owner
from .custom_objects import CustomObjects
from .fields import MAX_REPLICAS, Field, api_group_of
from .pod import Pod, parse_template


class Surge(NamedTuple):
    """The pods that a rolling update starts before it stops any."""

    most: int
    least: int  # without room for these, the update waits for ever
    cure: str


class Group(NamedTuple):
    """Pods that are alike, such as a job's workers."""

    noun: str
    replicas: int
    pod: Pod
    surge: Surge | None = None


@dataclass
class Shape:
    """What a kind's reader makes of an object's spec."""

    groups: list[Group]
    notes: list[str] = field(default_factory=list)  # sentences on how it was counted
    not_checked: list[str] = field(default_factory=list)
    volcano_queue: str = ""
    with_runtime: Callable[[CustomObjects, str], Shape] | None = None  # completes it, in a namespace
    unknown: list[str] = field(default_factory=list)  # why its pods may be other than `groups`
    impossible: list[str] = field(default_factory=list)  # why its pods are never made


class Kind(NamedTuple):
    api_group: str
    name: str
    read: Callable[[Field], Shape]  # from the whole object
    label: str = ""  # with the workload's name, on pods that it owns only through other objects
    controller: str = ""  # else the kind that it makes, and names after itself with a random suffix


class Workload(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str
    shape: Shape
    labels: KubeObject

    @property
    def title(self) -> str:
        return f"{self.kind.name} {self.name}".strip()

    def with_groups(self, groups: list[Group]) -> Workload:
        return self._replace(shape=replace(self.shape, groups=groups))

    def owns(self, pod: KubeObject) -> bool:
        metadata = pod.get("metadata") or {}
        if not metadata or metadata.get("namespace", "default") != self.namespace:
            return False
        if self.kind.name == "Pod":
            is_waiting = metadata.get("name") == self.name and not pod["spec"].get("nodeName")
            return is_waiting or metadata.get("uid") == self.uid
        if self.kind.label:
            return labels_of(pod).get(self.kind.label) == self.name
        controller = owner(pod)
        if self.kind.controller:
            return controller.get("kind") == self.kind.controller and self._named(controller.get("name", ""), pod)
        api_group = api_group_of(controller["apiVersion"]) if "apiVersion" in controller else self.kind.api_group
        return (api_group, controller.get("kind"), controller.get("name")) == (*self.kind[:2], self.name)

    def _named(self, child: str, pod: KubeObject) -> bool:
        if self.kind.controller == "ReplicaSet":
            hash_label = "rollouts-pod-template-hash" if self.kind.name == "Rollout" else "pod-template-hash"
            return child == f"{self.name}-{labels_of(pod).get(hash_label)}"
        # Kubernetes's random suffixes have no vowels.
        return bool(re.fullmatch(re.escape(self.name) + r"(-raycluster)?-[b-df-hj-np-tv-xz24-9]{5}", child))


def template_group(noun: str, replicas: int, template: Field) -> Group:
    if replicas > MAX_REPLICAS:
        raise template.error(f"would make {replicas} pods, and the limit is {MAX_REPLICAS}")
    return Group(noun, replicas, parse_template(template))


def gpus_needed(groups: Iterable[Group]) -> Counter[str]:
    needed: Counter[str] = Counter()
    for group in groups:
        needed.update({name: count * group.replicas for name, count in only_gpus(group.pod.requests).items()})
    return needed


def suspension_notes(*switches: Field) -> list[str]:
    if any(switch.is_true() for switch in switches):
        return ["is suspended, and was counted as it would run once resumed"]
    return []
