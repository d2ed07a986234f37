"""A manifest's selectors and tolerations, checked and spelt as the API server would hold them."""

from __future__ import annotations

from .._k8s.objects import KubeObject
from .._k8s.scheduling import REQUIRED, RULE_LISTS, Constraints, read_constraints
from .fields import Field


def parse_constraints(spec: Field) -> Constraints:
    affinity = spec.at("affinity", "nodeAffinity", REQUIRED)
    terms = [_term(term) for term in affinity.at("nodeSelectorTerms").elements()]
    return read_constraints(
        {
            "nodeName": spec.at("nodeName").text(),
            "nodeSelector": {key: value.text() for key, value in spec.at("nodeSelector").entries().items()},
            "affinity": {"nodeAffinity": {REQUIRED: None if affinity.value is None else {"nodeSelectorTerms": terms}}},
            "tolerations": [_toleration(toleration) for toleration in spec.at("tolerations").elements()],
        }
    )


def _term(term: Field) -> KubeObject:
    return {rule_list: [_rule(rule) for rule in term.at(rule_list).elements()] for rule_list in RULE_LISTS}


def _rule(rule: Field) -> KubeObject:
    return {
        "key": rule.at("key").text(),
        "operator": rule.at("operator").one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"),
        "values": [value.text() for value in rule.at("values").elements()],
    }


def _toleration(toleration: Field) -> KubeObject:
    return {
        "key": toleration.at("key").text(),
        "operator": toleration.at("operator").one_of("", "Equal", "Exists"),
        "value": toleration.at("value").text(),
        "effect": toleration.at("effect").one_of("", "NoSchedule", "PreferNoSchedule", "NoExecute"),
    }
