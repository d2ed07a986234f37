"""ResourceQuotas, LimitRanges and RuntimeClasses, from the cluster or from the manifest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .._k8s.objects import KubeObject, quantity
from .._k8s.scheduling import Constraints
from .constraints import parse_constraints
from .custom_objects import Source, no_source
from .dra.objects import DraObjects, dra_objects
from .fields import Field
from .pod import check_quantities

POLICY_KINDS = ("ResourceQuota", "LimitRange", "RuntimeClass")


class Scope(NamedTuple):
    name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class Quota(NamedTuple):
    namespace: str
    name: str
    hard: dict[str, int]
    used: Counter[str]  # by its status, which a quota in the manifest lacks
    scopes: list[Scope]


class Limit(NamedTuple):
    """One entry of a LimitRange. The amounts are as they were written."""

    range_name: str
    type: str
    least: KubeObject
    most: KubeObject
    default_limit: KubeObject
    default_request: KubeObject
    most_ratio: KubeObject


class RuntimeClass(NamedTuple):
    constraints: Constraints
    overhead: KubeObject


@dataclass
class Policies:
    quotas: dict[tuple[str, str], Quota] = field(default_factory=dict)  # by namespace and name
    limits: dict[tuple[str, str], list[Limit]] = field(default_factory=dict)
    runtime_classes: dict[str, RuntimeClass] = field(default_factory=dict)
    unread: Mapping[str, str] = field(default_factory=dict)  # the kinds that the cluster did not show, and why
    dra: DraObjects = field(default_factory=DraObjects)
    custom: Source = no_source

    def with_those_of(self, manifest: Policies) -> Policies:
        """As they would be once the manifest is applied."""
        return Policies(
            self.quotas | manifest.quotas,
            self.limits | manifest.limits,
            self.runtime_classes | manifest.runtime_classes,
            self.unread,
            self.dra.with_those_of(manifest.dra),
            self.custom,
        )

    def quotas_in(self, namespace: str) -> list[Quota]:
        return [quota for quota in self.quotas.values() if quota.namespace == namespace]

    def limits_in(self, namespace: str) -> list[Limit]:
        return [limit for key, limits in self.limits.items() if key[0] == namespace for limit in limits]


def read_policies(objects: Iterable[tuple[str, Field]]) -> Policies:
    """Each object comes with its kind. Other kinds are passed over."""
    objects = list(objects)
    policies = Policies(dra=dra_objects(objects))
    for kind, item in objects:
        name, namespace = item.at("metadata", "name").text(), item.at("metadata", "namespace").text() or "default"
        if kind == "ResourceQuota":
            policies.quotas[namespace, name] = _quota(namespace, name, item)
        elif kind == "LimitRange":
            policies.limits[namespace, name] = [_limit(name, entry) for entry in item.at("spec", "limits").elements()]
        elif kind == "RuntimeClass":
            overhead = _checked(item.at("overhead", "podFixed"))
            policies.runtime_classes[name] = RuntimeClass(parse_constraints(item.at("scheduling")), overhead)
    return policies


def _quota(namespace: str, name: str, item: Field) -> Quota:
    spec = item.at("spec")
    scopes = [Scope(scope.text()) for scope in spec.at("scopes").elements()]
    for rule in spec.at("scopeSelector", "matchExpressions").elements():
        values = tuple(value.text() for value in rule.at("values").elements())
        scopes.append(Scope(rule.at("scopeName").text(), rule.at("operator").text(), values))
    return Quota(namespace, name, _totals(spec.at("hard")), Counter(_totals(item.at("status", "used"))), scopes)


def _totals(amounts: Field) -> dict[str, int]:
    """CPU is in thousandths, as everywhere."""
    return {
        key: int((quantity(str(value)) or 0) * (1000 if key.rpartition(".")[2] == "cpu" else 1))
        for key, value in _checked(amounts).items()
    }


def _limit(range_name: str, entry: Field) -> Limit:
    least, most, limit, request, ratio = (
        _checked(entry.at(key)) for key in ("min", "max", "default", "defaultRequest", "maxLimitRequestRatio")
    )
    # The API server fills these in when the LimitRange is created.
    limit = {**most, **limit}
    request = {**least, **limit, **request}
    return Limit(range_name, entry.at("type").text(), least, most, limit, request, ratio)


def _checked(amounts: Field) -> KubeObject:
    check_quantities(amounts)
    return amounts.mapping()
