"""Whether a manifest's pods fit a cluster, now and when it is empty."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from .._k8s.objects import KubeObject, is_active, only_gpus, pod_requests
from .admission import admitted
from .custom_objects import NONE_GIVEN, CustomObjects
from .dra.objects import DraObjects
from .dra.resources import Claimed, add_gpu_devices, count_claims, resources_from_claims
from .kai_shares import SET_SCHEDULER
from .manifest import Manifest
from .nodes import Cluster, Node, pod_name, read_cluster
from .packing import Demand, Placement, Room, SearchLimitError, first_at_risk, pack, pack_greedily
from .policies import POLICY_KINDS, Policies, Quota
from .queues.ruling import Applicant, Ruling, Setting
from .queues.rulings import rulings_on
from .quota import idle_gpu_entries, quota_not_checked, quota_refusals, used_by, used_by_others
from .reasons import what_would_fit, why_not
from .results import GroupPlacement, Verdict
from .rollout import Update, rolling_update
from .warnings import ASKS_FOR_NO_GPU, NOT_CHECKED, warnings_for
from .words import NOT_KNOWN, counted, listed, sentence
from .workload import Group, Workload, gpus_needed

CHOICE = "but the scheduler may give one pod the very device that another needs"
SHARE_DOUBT = (
    "the nodes may have room for {}, but only the KAI scheduler knows whether it shares cards, and which are full"
)
WEBHOOKS = "what admission webhooks and policies change or refuse"


class Answer(NamedTuple):
    placement: Placement | None
    reason: str
    depends_on_order: bool = False


class _Entry(NamedTuple):
    workload: Workload
    group: Group
    demand: Demand


def judge(
    manifest: Manifest, nodes: Iterable[KubeObject], pods: Iterable[KubeObject], policies: Policies | None = None
) -> tuple[Verdict, Cluster]:
    """The workloads are judged together, as they would be applied."""
    policies = policies or Policies(unread=dict.fromkeys(POLICY_KINDS, NONE_GIVEN), dra=DraObjects(unread=NONE_GIVEN))
    objects = CustomObjects(policies.custom, manifest.others)
    manifest = manifest._replace(workloads=[_with_runtime(workload, objects) for workload in manifest.workloads])
    question = _Question(manifest, nodes, pods, policies.with_those_of(manifest.policies), objects)
    return question.verdict(), question.cluster


def _with_runtime(workload: Workload, objects: CustomObjects) -> Workload:
    complete = workload.shape.with_runtime
    return workload._replace(shape=complete(objects, workload.namespace)) if complete else workload


def demand_of(group: Group, nodes: Sequence[Node]) -> Demand:
    allowed = frozenset(index for index, node in enumerate(nodes) if not group.pod.obstacle(node.source))
    return Demand(group.replicas, group.pod.requests, allowed)


def find_room(
    groups: Sequence[Group], demands: Sequence[Demand], nodes: Sequence[Node], rooms: Sequence[Room]
) -> Answer:
    try:
        placement = pack(demands, rooms)
    except SearchLimitError:
        return Answer(None, "no placement was found within the search's limit, though some order may give one", True)
    if placement is None:
        return Answer(None, why_not(groups, demands, nodes, rooms))
    if not groups:
        return Answer(placement, "it has no replicas")
    names = sorted({nodes[index].name for where in placement for index in where})
    room = f"there is room for {listed([counted(group.replicas, group.noun) for group in groups])} on {listed(names)}"
    try:
        at_risk = first_at_risk(demands, rooms)
    except SearchLimitError:
        return Answer(placement, f"{room}, but it may depend on the order of placement", True)
    if at_risk is None:
        return Answer(placement, room)
    risk = f"if the others go first, {counted(1, groups[at_risk].noun)} may be left waiting"
    return Answer(placement, f"{room}, but it depends on the order of placement: {risk}", True)


def holders(demands: Sequence[Demand], nodes: Sequence[Node]) -> list[str]:
    """The pods that hold GPUs which the job could use."""
    found = (
        (index, name)
        for index, node in enumerate(nodes)
        for name, gpus in node.holders
        if any(index in demand.allowed and gpus.keys() & demand.requests.keys() for demand in demands)
    )
    return [name for _index, name in dict.fromkeys(found)]


class _Question:
    """One manifest, put to one cluster."""

    def __init__(
        self,
        manifest: Manifest,
        nodes: Iterable[KubeObject],
        pods: Iterable[KubeObject],
        policies: Policies,
        objects: CustomObjects,
    ) -> None:
        self.manifest, self.policies = manifest, policies
        self.namespaces = sorted({workload.namespace for workload in manifest.workloads})
        self.quotas = [quota for namespace in self.namespaces for quota in policies.quotas_in(namespace)]
        self.own_pods: list[KubeObject] = []
        self.neighbours: list[KubeObject] = []  # the other pods under those quotas
        self.cluster = read_cluster(nodes, self._pods_of_others(pods))
        self.in_use = [used_by_others(quota, self.own_pods, self.neighbours) for quota in self.quotas]
        self.workloads, self.claimed = self._with_claims([self._admitted(workload) for workload in manifest.workloads])
        self.free = [node.free for node in self.cluster.nodes]
        applicants = [Applicant(workload, list(filter(workload.owns, self.own_pods))) for workload in self.workloads]
        self.rulings = rulings_on(applicants, Setting(objects, self.cluster.nodes, is_empty=False))
        self.rulings_empty = rulings_on(applicants, Setting(objects, self.cluster.nodes, is_empty=True))
        self.entries_empty = self._all_entries(self.rulings_empty)
        self.workloads = [
            workload.with_groups(ruling.groups) for workload, ruling in zip(self.workloads, self.rulings, strict=True)
        ]
        self.entries = self._all_entries(self.rulings)
        self.groups = [entry.group for entry in self.entries]
        self.demands = [entry.demand for entry in self.entries]

    def verdict(self) -> Verdict:
        nodes = self.cluster.nodes
        room_now = find_room(self.groups, self.demands, nodes, self.free)
        groups, demands = [entry.group for entry in self.entries_empty], [entry.demand for entry in self.entries_empty]
        room_empty = find_room(groups, demands, nodes, [node.allocatable for node in nodes])
        if room_empty.depends_on_order and room_empty.placement is None and room_now.placement:  # the search's limit
            room_empty = room_now
        refusals = self._refusals(self.in_use, self.rulings)
        now = _unless_refused(room_now, refusals)
        refusals_empty = self._refusals([Counter() for _quota in self.quotas], self.rulings_empty)
        empty = _unless_refused(room_empty, refusals_empty)
        held_by = holders(self.demands, nodes) if room_now.placement is None else []
        updates = [] if now.placement is None else self._updates()
        for update in updates:
            if update.blockers:
                now, held_by = Answer(None, update.result["reason"]), update.blockers
        unknown = [] if refusals else self._unknown(now, self.rulings)
        if self.claimed.depends_on_choice:
            now, empty = _depending_on_choice(now), _depending_on_choice(empty)
        if unknown:
            now = Answer(None, "; ".join(unknown))
        unknown_empty = [] if refusals_empty else self._unknown(empty, self.rulings_empty)
        if unknown_empty:
            empty = Answer(None, f"{NOT_KNOWN}{'; '.join(unknown_empty)}")
        would_fit = []
        if room_now.placement is None and not refusals and not unknown:
            would_fit = what_would_fit(self.groups, self.demands, self.free)
        advice = f"; {would_fit[0]} would fit" if would_fit else ""
        return {
            "fits": now.placement is not None,
            "unknown": unknown,
            "reason": now.reason + ", or ".join([advice, *would_fit[1:]]),
            "depends_on_order": now.depends_on_order,
            "fits_empty": empty.placement is not None,
            "reason_empty": empty.reason,
            "depends_on_order_empty": empty.depends_on_order,
            "needs": dict(gpus_needed(self.groups)),
            "would_fit": would_fit,
            "held_by": held_by,
            "placement": self._placement(now.placement or []),
            "rolling_updates": [update.result for update in updates],
            "warnings": list(dict.fromkeys(self._warnings(updates))),
            "not_checked": list(dict.fromkeys(self._not_checked(has_room=room_now.placement is not None))),
        }

    def _pods_of_others(self, pods: Iterable[KubeObject]) -> Iterator[KubeObject]:
        """People ask about a job that is stuck half placed. Its own pods must not count twice."""
        limited = {quota.namespace for quota in self.quotas}
        for pod in filter(is_active, pods):
            if any(workload.owns(pod) for workload in self.manifest.workloads):
                self.own_pods.append(pod)
                continue
            if pod_name(pod).partition("/")[0] in limited:
                self.neighbours.append(pod)
            yield pod

    def _admitted(self, workload: Workload) -> Workload:
        groups = [
            group._replace(pod=admitted(group.pod, workload.namespace, self.policies, self.cluster))
            for group in workload.shape.groups
        ]
        return workload.with_groups(groups)

    def _with_claims(self, workloads: Sequence[Workload]) -> tuple[list[Workload], Claimed]:
        own_pods = list(map(pod_name, self.own_pods))
        add_gpu_devices(self.cluster, self.policies.dra, own_pods)
        groups = [(workload.namespace, group) for workload in workloads for group in workload.shape.groups]
        claimed = count_claims(groups, self.cluster, self.policies.dra, own_pods)
        counted_groups = iter(claimed.groups)
        return [each.with_groups(list(islice(counted_groups, len(each.shape.groups)))) for each in workloads], claimed

    def _unknown(self, answer: Answer, rulings: Sequence[Ruling]) -> list[str]:
        """A job for which the nodes have no room needs no doubt, unless more room could come."""
        if answer.placement is None:
            names = sorted(resources_from_claims(self.policies.dra) & gpus_needed(self.groups).keys())
            doubts = [f"Kubernetes may serve {name} from DRA's devices too, which is not counted" for name in names]
            return doubts + [doubt for ruling in rulings if ruling.may_find_room for doubt in ruling.doubts]
        doubts = [doubt for workload in self.workloads for doubt in workload.shape.unknown]
        doubts += [doubt for ruling in rulings for doubt in ruling.doubts]
        doubts += [SHARE_DOUBT.format(group.pod.share.title) for group in self.groups if group.pod.share]
        return list(dict.fromkeys([*self.claimed.unknown, *doubts]))

    def _all_entries(self, rulings: Sequence[Ruling]) -> list[_Entry]:
        pairs = zip(self.workloads, rulings, strict=True)
        return [entry for workload, ruling in pairs for entry in self._entries(workload, ruling.groups)]

    def _entries(self, workload: Workload, groups: Sequence[Group]) -> list[_Entry]:
        prefix = f"{workload.name or workload.kind.name} " if len(self.manifest.workloads) > 1 else ""
        return [
            _Entry(workload, group._replace(noun=prefix + group.noun), demand_of(group, self.cluster.nodes))
            for group in groups
            if group.replicas
        ]

    def _refusals(self, in_use: Sequence[Counter[str]], rulings: Sequence[Ruling]) -> list[str]:
        found = [f"the API server will refuse {refusal}" for group in self.groups for refusal in group.pod.refusals]
        for pod in (group.pod for group in self.groups):
            if pod.share and (unread := pod.share.unread_by(pod.scheduler)):
                found.append(f"{unread}. {SET_SCHEDULER.rstrip('.')}")
        found += [cause for workload in self.workloads for cause in workload.shape.impossible]
        found += [*self.claimed.impossible, *self._over_quota(self.entries, in_use)]
        return list(dict.fromkeys([*found, *(refusal for ruling in rulings for refusal in ruling.refusals)]))

    def _over_quota(self, entries: Sequence[_Entry], in_use: Sequence[Counter[str]]) -> Iterator[str]:
        for quota, used in zip(self.quotas, in_use, strict=True):
            yield from quota_refusals(quota, _groups_under(quota, entries), used)

    def _updates(self) -> list[Update]:
        updates = []
        for workload in self.workloads:
            own_pods = [pod for pod in self.own_pods if workload.owns(pod)]
            if update := rolling_update(workload, own_pods, partial(self._obstacle_to_update, workload)):
                updates.append(update)
        return updates

    def _obstacle_to_update(
        self, workload: Workload, groups: Sequence[Group], old_pods: Sequence[KubeObject]
    ) -> str | None:
        entries = [entry for entry in self.entries if entry.workload is not workload] + self._entries(workload, groups)
        rooms = {node.name: free for node, free in zip(self.cluster.nodes, self.free, strict=True)}
        for pod in old_pods:
            if (name := pod["spec"]["nodeName"]) in rooms:
                rooms[name] = rooms[name] - pod_requests(pod["spec"]) - Counter(pods=1)
        if pack_greedily([entry.demand for entry in entries], list(rooms.values())) is None:
            return "no node has room for that"
        in_use = [used + used_by(quota, old_pods) for quota, used in zip(self.quotas, self.in_use, strict=True)]
        return next(self._over_quota(entries, in_use), None)

    def _placement(self, placement: Placement) -> list[GroupPlacement]:
        nouns = [group.noun for workload in self.workloads for group in workload.shape.groups if group.replicas]
        return [
            {
                "workload": f"{entry.workload.kind.name}/{entry.workload.name}".rstrip("/"),
                "role": noun,
                "nodes": {self.cluster.nodes[index].name: count for index, count in sorted(where.items())},
            }
            for entry, noun, where in zip(self.entries, nouns, placement, strict=False)
        ]

    def _warnings(self, updates: Sequence[Update]) -> Iterator[str]:
        is_partial = any(workload.shape.unknown or workload.shape.impossible for workload in self.workloads)
        for warning in warnings_for(self.groups, self.demands, self.cluster) if self.groups else ():
            if warning != ASKS_FOR_NO_GPU or not is_partial:
                yield warning
        for update in updates:
            if not update.result["can_finish"] and not update.blockers:
                yield sentence(update.result["reason"])
        for group in self.groups:
            yield from (f"The API server will refuse {refusal}." for refusal in group.pod.refusals)
        for written, workload in zip(self.manifest.workloads, self.workloads, strict=True):
            yield from (f"{workload.title} {note}." for note in workload.shape.notes)
            if added := gpus_needed(workload.shape.groups) - gpus_needed(written.shape.groups):
                yield (
                    f"A LimitRange in {workload.namespace} gives {listed(sorted(only_gpus(added)))} to each container "
                    "that sets no limit for it, and that was counted. Set the limit to 0 where none is wanted."
                )
        for quota in self.quotas:
            for key in idle_gpu_entries(quota):
                right = f"requests.{key.removeprefix('limits.')}"
                yield f"The ResourceQuota {quota.name} sets {key}, which limits nothing. Kubernetes enforces {right}."
        yield from self.manifest.warnings
        if features := self._features_not_checked():
            yield f"{NOT_CHECKED}: {', '.join(features)}."
        if self.own_pods:
            yield f"It is already applied, with {counted(len(self.own_pods), 'pod')}. What it holds is counted as free."

    def _features_not_checked(self) -> list[str]:
        """What this manifest uses, as against what might be true of any."""
        features = [feature for group in self.groups for feature in group.pod.not_checked]
        features += [feature for workload in self.workloads for feature in workload.shape.not_checked]
        features += [feature for ruling in self.rulings for feature in ruling.not_checked]
        return list(dict.fromkeys([*features, *self.manifest.not_checked]))

    def _not_checked(self, has_room: bool) -> Iterator[str]:
        yield from self._features_not_checked()
        for kind, why in self.policies.unread.items():
            if kind != "RuntimeClass" or any(group.pod.runtime_class for group in self.groups):
                yield f"the cluster's {kind}{'es' if kind.endswith('s') else 's'}, as {why}"
        for quota in self.quotas:
            yield from quota_not_checked(quota, _groups_under(quota, self.entries))
        usable = {index for demand in self.demands for index in demand.allowed}
        if any(self.cluster.nodes[index].repelling_namespaces.intersection(self.namespaces) for index in usable):
            yield "the anti-affinity of other pods"
        yield WEBHOOKS
        if not has_room:
            yield "room that preemption or a node autoscaler could make"


def _groups_under(quota: Quota, entries: Sequence[_Entry]) -> list[Group]:
    return [entry.group for entry in entries if entry.workload.namespace == quota.namespace]


def _depending_on_choice(answer: Answer) -> Answer:
    if answer.placement is None or answer.depends_on_order:
        return answer
    return Answer(answer.placement, f"{answer.reason}, {CHOICE}", True)


def _unless_refused(answer: Answer, refusals: Sequence[str]) -> Answer:
    """Room is of no use to pods that are never created."""
    if not refusals:
        return answer
    lack_of_room = [answer.reason] if answer.placement is None else []
    return Answer(None, "; also ".join([*lack_of_room, *refusals[:3]]))
