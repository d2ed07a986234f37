"""The queues of Volcano and of the KAI scheduler. Both form a tree, in which each queue caps those below it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..._k8s.objects import amounts, only_gpus, pod_requests
from ..._nvidia.plugin_config import GPU
from ..custom_objects import KAI, VOLCANO, CustomKind, UnknownError
from ..fields import Field
from ..pod import check_quantities
from ..words import amount, listed
from .ruling import Applicant, RefusedError, Ruling, Setting

VOLCANO_GROUP = CustomKind(VOLCANO, "PodGroup", is_namespaced=True)
# By the name that KAI's queues have for each: the resource, and the size of their unit.
KAI_UNITS = {"gpu": (GPU, 1), "cpu": ("cpu", 1), "memory": ("memory", 10**6)}
WITH_UNREAD_QUEUES = ("yunikorn", "runai-scheduler")


class Tree(NamedTuple):
    owner: str
    kind: CustomKind
    parent_key: str
    default: str  # the queue that comes with the scheduler, and has no cap


VOLCANO_TREE = Tree("Volcano", CustomKind(VOLCANO, "Queue"), "parent", "default")
KAI_TREE = Tree("KAI", CustomKind(KAI, "Queue"), "parentQueue", "default-queue")


class SchedulerQueues:
    """It keeps what earlier workloads of the manifest took."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._objects = setting, setting.objects
        self._taken: dict[tuple[str, str], Counter[str]] = {}

    def rule(self, applicant: Applicant) -> Ruling:
        try:
            if name := self._volcano_queue(applicant):
                return self._rule(VOLCANO_TREE, name, applicant)
            if "kai-scheduler" in applicant.schedulers:
                return self._rule(KAI_TREE, applicant.label("kai.scheduler/queue") or KAI_TREE.default, applicant)
        except RefusedError as error:
            return Ruling(applicant.groups, refusals=(str(error),))
        except UnknownError as error:
            return Ruling(applicant.groups, doubts=(str(error),))
        others = sorted(applicant.schedulers.intersection(WITH_UNREAD_QUEUES))
        return Ruling(
            applicant.groups, doubts=tuple(f"the queues of the scheduler {name} are not read" for name in others)
        )

    def _volcano_queue(self, applicant: Applicant) -> str:
        if named := applicant.workload.shape.volcano_queue or applicant.label("volcano.sh/queue-name"):
            return named
        if "volcano" not in applicant.schedulers:
            return ""
        if named := applicant.annotation(f"{VOLCANO}/queue-name") or applicant.annotation("volcano.sh/queue-name"):
            return named
        if name := applicant.annotation("scheduling.k8s.io/group-name"):
            if (group := self._objects.find(VOLCANO_GROUP, name, applicant.workload.namespace)) is None:
                raise RefusedError(
                    f"Volcano has no PodGroup {name:.100} in the namespace {applicant.workload.namespace}"
                )
            named = group.at("spec", "queue").text()
        return named or VOLCANO_TREE.default

    def _rule(self, tree: Tree, name: str, applicant: Applicant) -> Ruling:
        listing = self._objects.listing(tree.kind)
        if listing.is_refused or (listing.unread and name not in (*listing.items, tree.default)):
            raise UnknownError(f"{tree.owner}'s queue {name:.100} decides, and could not be read, as {listing.unread}")
        if listing.unread and name not in listing.items:
            return Ruling(applicant.groups, not_checked=(f"{tree.owner}'s queue {name}, as {listing.unread}",))
        chain, needed = _chain(tree, name, listing.items), _needed(applicant)
        doubts: list[str] = []
        for queue in chain:
            title, used = f"{tree.owner}'s queue {_name(queue)}", self._used(tree, queue, applicant)
            if (state := queue.at("status", "state").text()) not in ("", "Open"):
                raise RefusedError(f"{title} is {state:.60}")
            caps = self._volcano_caps(queue, listing.items) if tree is VOLCANO_TREE else _kai_caps(queue, "limit")
            if excess := next(_excesses(caps, used, needed), None):
                raise RefusedError(f"{title} allows {excess}")
            if tree is KAI_TREE and not _may_be_preempted(applicant):
                excesses = _excesses(_kai_caps(queue, "quota"), used, only_gpus(needed))
                doubts += [
                    f"{title} has a quota of {each}, and only a job that may be preempted can pass it"
                    for each in excesses
                ]
        for queue in chain:
            self._taken.setdefault((tree.owner, _name(queue)), Counter()).update(needed)
        return Ruling(applicant.groups, doubts=tuple(doubts[:1]))

    def _used(self, tree: Tree, queue: Field, applicant: Applicant) -> Counter[str]:
        used = Counter() if self._setting.is_empty else _amounts(queue.at("status", "allocated"))
        for pod in applicant.own_pods:
            if pod["spec"].get("nodeName"):
                used -= pod_requests(pod["spec"])
        return used + self._taken.get((tree.owner, _name(queue)), Counter())

    def _volcano_caps(self, queue: Field, queues: Mapping[str, Field]) -> dict[str, int]:
        """What is guaranteed to the other top queues stays free for them, even while they are idle."""
        check_quantities(queue.at("spec", "capability"))
        capability = _amounts(queue.at("spec", "capability"))
        caps = {name: cap for name, cap in capability.items() if cap or name not in ("cpu", "memory")}
        top = [
            name for name, each in queues.items() if name != "root" and each.at("spec", "parent").text() in ("", "root")
        ]
        if _name(queue) in top:
            others = (queues[name].at("spec", "guarantee", "resource") for name in top if name != _name(queue))
            for name, kept in sum(map(_amounts, others), Counter[str]()).items():
                rest = max(sum(node.allocatable[name] for node in self._setting.nodes) - kept, 0)
                caps[name] = min(caps.get(name, rest), rest)
        return caps


def _chain(tree: Tree, name: str, queues: Mapping[str, Field]) -> list[Field]:
    """The queue, and those above it."""
    if name not in queues:
        raise RefusedError(f"{tree.owner} has no queue {name:.100} (it has {listed(sorted(queues)) or 'none'})")
    parents = {child: queue.at("spec", tree.parent_key).text() for child, queue in queues.items()}
    if children := sorted(child for child, parent in parents.items() if parent == name):
        raise RefusedError(f"{tree.owner}'s queue {name} takes no jobs, as it is the parent of {listed(children)}")
    names = [name]
    while parents[names[-1]] in queues and parents[names[-1]] not in names:
        names.append(parents[names[-1]])
    return [queues[each] for each in names]


def _needed(applicant: Applicant) -> Counter[str]:
    needed: Counter[str] = Counter()
    for group in applicant.groups:
        needed.update({name: count * group.replicas for name, count in pod_requests(group.pod.spec).items()})
    return +needed


def _excesses(caps: Mapping[str, int], used: Counter[str], needed: Mapping[str, int]) -> Iterator[str]:
    for name in sorted(needed.keys() & caps.keys(), reverse=True):
        if used[name] + needed[name] > caps[name]:
            in_use = f", of which {amount(name, used[name])} in use," if used[name] else ","
            yield f"{amount(name, caps[name])} {name}{in_use} and it needs {amount(name, needed[name])}"


def _kai_caps(queue: Field, key: str) -> dict[str, int]:
    """There -1 means no cap, and one that is left out is 0."""
    caps = {}
    for name, (resource, unit) in KAI_UNITS.items():
        section = queue.at("spec", "resources", name)
        if not isinstance(cap := section.at(key).value or 0, (int, float)) or not abs(cap) < 1e18:
            raise section.at(key).error(f"is {cap!r:.60}. Set it to a number, or to -1 for no cap")
        if section.value is not None and cap >= 0:
            caps[resource] = int(cap * unit)
    return caps


def _may_be_preempted(applicant: Applicant) -> bool:
    """With no class of its own, KAI gives a job the class train, and a service a higher one."""
    kind = applicant.workload.kind.name
    usual = applicant.label("priorityClassName") or ("train" if kind.endswith("Job") or kind == "Pod" else "")
    classes = (group.pod.spec.get("priorityClassName") or usual for group in applicant.groups)
    return all(name == "train" for name in classes) and not applicant.label("kai.scheduler/preemptibility")


def _amounts(field: Field) -> Counter[str]:
    return amounts({name: entry.text() for name, entry in field.entries().items()})


def _name(queue: Field) -> str:
    return queue.at("metadata", "name").text()
