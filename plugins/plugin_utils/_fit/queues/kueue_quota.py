"""The quota that a ClusterQueue of Kueue can use: its own, and what its cohorts lend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._k8s.objects import amounts
from ..custom_objects import UnknownError
from ..fields import Field
from ..pod import check_quantities

Key = tuple[str, str]  # a flavor and a resource


class Allowance(NamedTuple):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


@dataclass(eq=False)
class Holder:
    """A ClusterQueue or a cohort."""

    name: str
    allowances: Mapping[Key, Allowance] = field(default_factory=dict)
    reserved: Counter[Key] = field(default_factory=Counter)
    parent: Holder | None = None
    members: list[Holder] = field(default_factory=list)

    def available(self, key: Key) -> int:
        unused = self.unused(key)
        if self.parent is None:
            return unused
        reach = max(self._kept(key) - self._used(key), 0) + self.parent.available(key)
        limit = self.allowances.get(key, Allowance()).borrowing_limit
        return reach if limit is None else min(reach, unused + limit)

    def unused(self, key: Key) -> int:
        """Without borrowing. It is below 0 for one that has borrowed."""
        return self._pooled(key) - self._used(key)

    def _pooled(self, key: Key) -> int:
        lent = sum(member._pooled(key) - member._kept(key) for member in self.members)
        return self.allowances.get(key, Allowance()).nominal + lent

    def _kept(self, key: Key) -> int:
        """What it never lends."""
        limit = self.allowances.get(key, Allowance()).lending_limit
        return 0 if limit is None else max(self._pooled(key) - limit, 0)

    def _used(self, key: Key) -> int:
        return self.reserved[key] + sum(max(member._used(key) - member._kept(key), 0) for member in self.members)


def cohort_of(item: Field) -> str:
    """Each version of the API has its own name for the field."""
    return next(filter(None, (item.at("spec").child(key).text() for key in ("cohortName", "cohort", "parentName"))), "")


def read_holders(queues: Mapping[str, Field], cohorts: Mapping[str, Field], is_empty: bool) -> dict[str, Holder]:
    """The ClusterQueues by name. A cohort needs no object of its own."""
    of_cohorts = {name: Holder(name, dict(_allowances(item))) for name, item in cohorts.items()}
    of_queues = {
        name: Holder(name, dict(_allowances(item)), Counter() if is_empty else _reserved(item))
        for name, item in queues.items()
    }
    lending = {name: item for name, item in queues.items() if not hindrance(item)}
    for holders, items in ((of_cohorts, cohorts), (of_queues, lending)):
        for name, item in items.items():
            if parent := cohort_of(item):
                _join(holders[name], of_cohorts.setdefault(parent, Holder(parent)))
    return of_queues


def hindrance(queue: Field) -> str | None:
    """Why a LocalQueue or a ClusterQueue admits nothing."""
    if (policy := queue.at("spec", "stopPolicy").text()) not in ("", "None"):
        return f"is stopped by its stopPolicy {policy:.60}"
    for entry in queue.at("status", "conditions").elements():
        if (entry.at("type").text(), entry.at("status").text().lower()) == ("Active", "false"):
            return f"is not active ({entry.at('reason').text():.100})"
    return None


def _join(member: Holder, cohort: Holder) -> None:
    above: Holder | None = cohort
    while above:
        if above is member:
            raise UnknownError(f"Kueue's cohort {cohort.name:.100} is among its own parents")
        above = above.parent
    member.parent = cohort
    cohort.members.append(member)


def _allowances(item: Field) -> Iterator[tuple[Key, Allowance]]:
    for group in item.at("spec", "resourceGroups").elements():
        for key, entry in _entries(group.at("flavors")):
            nominal, borrowing, lending = (
                _amount(entry, of) for of in ("nominalQuota", "borrowingLimit", "lendingLimit")
            )
            yield key, Allowance(nominal or 0, borrowing, lending)


def _reserved(item: Field) -> Counter[Key]:
    entries = _entries(item.at("status", "flavorsReservation"))
    return Counter({key: _amount(entry, "total") or 0 for key, entry in entries})


def _entries(flavors: Field) -> Iterator[tuple[Key, Field]]:
    for flavor in flavors.elements():
        for entry in flavor.at("resources").elements():
            yield (flavor.at("name").text(), entry.at("name").text()), entry


def _amount(entry: Field, key: str) -> int | None:
    if (value := entry.at(key).value) is None:
        return None
    check_quantities(Field({key: value}, entry.path))
    return amounts({entry.at("name").text(): value}).total()
