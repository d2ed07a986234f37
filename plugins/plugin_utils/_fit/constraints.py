"""A manifest's selectors and tolerations, checked and spelt as the API server would hold them."""

from __future__ import annotations

from .._k8s.objects import KubeObject
from .._k8s.scheduling import REQUIRED, RULE_LISTS, Constraints, read_constraints
from .fields import Field

POD_KEYS = """
    activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers evictionResponders hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride
    imagePullSecrets initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName
    readinessGates resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates
    schedulingGroup securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
    terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes
"""


def parse_constraints(spec: Field) -> Constraints:
    spec.at("affinity", "nodeAffinity").pass_over("preferredDuringSchedulingIgnoredDuringExecution")
    affinity = spec.at("affinity", "nodeAffinity", REQUIRED)
    _check_empty_holders(spec)
    terms = [_term(term) for term in affinity.at("nodeSelectorTerms").elements()]
    return read_constraints(
        {
            "nodeName": spec.at("nodeName").text(),
            "nodeSelector": {key: value.text() for key, value in spec.at("nodeSelector").entries().items()},
            "affinity": {"nodeAffinity": {REQUIRED: None if affinity.value is None else {"nodeSelectorTerms": terms}}},
            "tolerations": [_toleration(toleration) for toleration in spec.at("tolerations").elements()],
        }
    )


def _check_empty_holders(spec: Field) -> None:
    """An entry that is not indented leaves nodeSelector empty, and becomes a key of the pod's spec."""
    keys = list(spec.mapping())
    if "nodeSelector" not in keys or spec.at("nodeSelector").value is not None:
        return
    for following in keys[keys.index("nodeSelector") + 1 :][:1]:
        if following not in POD_KEYS.split():
            raise spec.child(following).error("belongs under nodeSelector, which is empty. Indent it further")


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
