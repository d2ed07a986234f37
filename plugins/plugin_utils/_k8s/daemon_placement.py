"""What keeps a DaemonSet's pod off a Node."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .objects import KubeObject, labels_of
from .scheduling import REQUIRED, RULE_LISTS, Requirement, Toleration

# The DaemonSet controller adds tolerations for these.
BUILT_IN_TAINTS = "node.kubernetes.io/"


def unmet_labels(spec: Mapping[str, Any], node: KubeObject) -> list[str]:
    """What the selector and the affinity ask for, and the Node lacks."""
    labels = labels_of(node)
    unmet = [f"{key}={value}" for key, value in spec.get("nodeSelector", {}).items() if labels.get(key) != value]
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)
    choices = [_unmet(term, node) for term in (required or {}).get("nodeSelectorTerms", ())]
    return unmet + ([" or ".join(map(" and ".join, choices))] if choices and all(choices) else [])


def untolerated_taints(spec: Mapping[str, Any], node: KubeObject) -> list[str]:
    return [
        f"{taint['key']}:{taint['effect']}"
        for taint in node.get("spec", {}).get("taints") or ()
        if taint["effect"] != "PreferNoSchedule"
        and not taint["key"].startswith(BUILT_IN_TAINTS)
        and not any(_toleration(each).covers(taint) for each in spec.get("tolerations") or ())
    ]


def _unmet(term: Mapping[str, Any], node: KubeObject) -> list[str]:
    rules = (
        Requirement(rule["key"], rule["operator"], rule.get("values", []), kind == "matchFields")
        for kind in RULE_LISTS
        for rule in term.get(kind, ())
    )
    return [
        f"{rule.key}{'=' if rule.operator == 'In' else f' {rule.operator} '}{','.join(rule.values)}".rstrip()
        for rule in rules
        if not rule.holds(node)
    ]


def _toleration(given: Mapping[str, str]) -> Toleration:
    value = None if given.get("operator") == "Exists" else given.get("value", "")
    return Toleration(given.get("key", ""), value, given.get("effect", ""))
