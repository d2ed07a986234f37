"""Which nodes a pod may run on: the one reader of selectors, node affinity, tolerations and taints."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .objects import KubeObject, is_node_ready, labels_of, name_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RULE_LISTS = ("matchExpressions", "matchFields")
CORDON = "node.kubernetes.io/unschedulable"
NOT_READY = "node.kubernetes.io/not-ready"
NODE_STATES = {CORDON: "cordoned", NOT_READY: "not Ready", "node.kubernetes.io/unreachable": "unreachable"}


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def describe(self) -> str:
        value = f"={self.value}" if self.value else ""
        return NODE_STATES.get(self.key, f"taint {self.key}{value}:{self.effect}")


class Toleration(NamedTuple):
    key: str  # empty for any
    value: str | None  # None for any
    effect: str  # empty for any

    def covers(self, taint: Taint) -> bool:
        return self.key in ("", taint.key) and self.value in (None, taint.value) and self.effect in ("", taint.effect)


class Requirement(NamedTuple):
    """One entry of a node selector, or one expression of a node affinity."""

    key: str
    operator: str
    values: list[str]
    is_about_name: bool = False

    def holds(self, node: KubeObject) -> bool:
        found = name_of(node) if self.is_about_name else labels_of(node).get(self.key)
        if self.operator == "In":
            return found in self.values
        if self.operator == "NotIn":
            return found not in self.values
        if self.operator == "Exists":
            return found is not None
        if self.operator == "DoesNotExist":
            return found is None
        if found is None or not (_is_integer(found) and len(self.values) == 1 and _is_integer(self.values[0])):
            return False
        return int(found) > int(self.values[0]) if self.operator == "Gt" else int(found) < int(self.values[0])

    def describe(self) -> str:
        values = ",".join(self.values)
        return f"{self.key}={values}" if self.operator == "In" else f"{self.key} {self.operator} {values}".rstrip()


class Constraints(NamedTuple):
    """What a pod's spec says about its node."""

    node_name: str
    selector: list[Requirement]
    terms: list[list[Requirement]] | None  # of the required node affinity, of which one must hold
    tolerations: list[Toleration]

    def unmet_selector(self, node: KubeObject) -> list[Requirement]:
        return [requirement for requirement in self.selector if not requirement.holds(node)]

    def unmet_affinity(self, node: KubeObject) -> str | None:
        """What the Node lacks for each term of the affinity, or None if it meets one. An empty term matches no node."""
        if self.terms is None:
            return None
        choices = []
        for term in filter(None, self.terms):
            unmet = [requirement.describe() for requirement in term if not requirement.holds(node)]
            if not unmet:
                return None
            choices.append(" and ".join(unmet))
        return " or ".join(choices) or "of an empty affinity term, which no node has"

    def unmet_labels(self, node: KubeObject) -> list[str]:
        """What the selector and the affinity ask for, and the Node lacks."""
        unmet = [requirement.describe() for requirement in self.unmet_selector(node)]
        if affinity := self.unmet_affinity(node):
            unmet.append(affinity)
        return unmet

    def untolerated_taints(self, node: KubeObject) -> list[Taint]:
        # A pod that names its node skips the scheduler, and kubelet minds only NoExecute.
        effects = ("NoExecute",) if self.node_name else ("NoSchedule", "NoExecute")
        return [
            taint
            for taint in repelling_taints(node)
            if taint.effect in effects and not any(toleration.covers(taint) for toleration in self.tolerations)
        ]

    def obstacle(self, node: KubeObject) -> str | None:
        """The first thing that keeps the pod off the node, however empty it is."""
        if self.node_name not in ("", name_of(node)):
            return f"not the nodeName {self.node_name}"
        if unmet := self.unmet_selector(node):
            return f"no label {unmet[0].describe()}"
        if self.unmet_affinity(node):
            return "outside the node affinity"
        if taints := self.untolerated_taints(node):
            return taints[0].describe()
        return None


def read_constraints(spec: KubeObject) -> Constraints:
    """From a pod's spec as the API server holds it."""
    required = ((spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED)
    return Constraints(
        node_name=spec.get("nodeName") or "",
        selector=[Requirement(key, "In", [value]) for key, value in (spec.get("nodeSelector") or {}).items()],
        terms=None if required is None else [_read_term(term) for term in required.get("nodeSelectorTerms") or ()],
        tolerations=[_read_toleration(toleration) for toleration in spec.get("tolerations") or ()],
    )


def repelling_taints(node: KubeObject) -> list[Taint]:
    """The taints that keep pods off, with those that the node controller adds a moment after a cordon or a failure."""
    spec = node.get("spec") or {}
    taints = []
    if spec.get("unschedulable"):
        taints.append(Taint(CORDON, "", "NoSchedule"))
    if not is_node_ready(node):
        taints.append(Taint(NOT_READY, "", "NoSchedule"))
    for taint in spec.get("taints") or ():
        if taint["effect"] != "PreferNoSchedule":
            taints.append(Taint(taint["key"], taint.get("value") or "", taint["effect"]))
    return taints


def _read_term(term: KubeObject) -> list[Requirement]:
    return [
        Requirement(rule["key"], rule["operator"], rule.get("values") or [], is_about_name=rule_list == "matchFields")
        for rule_list in RULE_LISTS
        for rule in term.get(rule_list) or ()
    ]


def _read_toleration(toleration: Mapping[str, str]) -> Toleration:
    value = None if toleration.get("operator") == "Exists" else toleration.get("value") or ""
    return Toleration(toleration.get("key") or "", value, toleration.get("effect") or "")


def _is_integer(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9]{1,18}", text))
