"""Which nodes a pod may run on: selectors, node affinity, taints and cordons."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .._k8s.objects import KubeObject, is_node_ready, labels_of, name_of
from .._k8s.scheduling import REQUIRED, RULE_LISTS, Requirement, Toleration
from .fields import Field

CORDON, NOT_READY = "node.kubernetes.io/unschedulable", "node.kubernetes.io/not-ready"
STATES = {CORDON: "cordoned", NOT_READY: "not Ready", "node.kubernetes.io/unreachable": "unreachable"}


class Constraints(NamedTuple):
    node_name: str
    selector: dict[str, str]
    terms: list[list[Requirement]] | None
    tolerations: list[Toleration]

    def obstacle(self, node: KubeObject) -> str | None:
        """What keeps the pod off the node, however empty it is."""
        if self.node_name not in ("", name_of(node)):
            return f"not the nodeName {self.node_name}"
        for key, value in self.selector.items():
            if labels_of(node).get(key) != value:
                return f"no label {key}={value}"
        # An empty term matches no node.
        if self.terms is not None and not any(term and all(each.holds(node) for each in term) for term in self.terms):
            return "outside the node affinity"
        # A pod that names its node skips the scheduler, and kubelet minds only NoExecute.
        effects = ("NoExecute",) if self.node_name else ("NoSchedule", "NoExecute")
        for taint in repelling_taints(node):
            if taint["effect"] in effects and not any(each.covers(taint) for each in self.tolerations):
                return describe_taint(taint)
        return None


def parse_constraints(spec: Field) -> Constraints:
    affinity = spec.at("affinity", "nodeAffinity", REQUIRED)
    terms = [_term(term) for term in affinity.at("nodeSelectorTerms").elements()]
    return Constraints(
        spec.at("nodeName").text(),
        {key: value.text() for key, value in spec.at("nodeSelector").entries().items()},
        None if affinity.value is None else terms,
        [_toleration(each) for each in spec.at("tolerations").elements()],
    )


def repelling_taints(node: KubeObject) -> list[Mapping[str, str]]:
    """With those that the node controller adds a moment after a cordon or a failure."""
    spec = node.get("spec") or {}
    taints = [taint for taint in spec.get("taints") or () if taint["effect"] != "PreferNoSchedule"]
    implied = {CORDON: spec.get("unschedulable"), NOT_READY: not is_node_ready(node)}
    return [{"key": key, "effect": "NoSchedule"} for key, applies in implied.items() if applies] + taints


def describe_taint(taint: Mapping[str, str]) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return STATES.get(taint["key"], f"taint {taint['key']}{value}:{taint['effect']}")


def _term(term: Field) -> list[Requirement]:
    return [
        Requirement(
            each.at("key").text(),
            each.at("operator").one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"),
            [value.text() for value in each.at("values").elements()],
            is_about_name=key == "matchFields",
        )
        for key in RULE_LISTS
        for each in term.at(key).elements()
    ]


def _toleration(field: Field) -> Toleration:
    takes_any_value = field.at("operator").one_of("", "Equal", "Exists") == "Exists"
    return Toleration(
        field.at("key").text(),
        None if takes_any_value else field.at("value").text(),
        field.at("effect").one_of("", "NoSchedule", "PreferNoSchedule", "NoExecute"),
    )
