"""Whether Kueue admits a job, and to which flavors of node it then ties the pods."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._k8s.objects import KubeObject, pod_requests
from ..._k8s.scheduling import NODE_STATES, Constraints, Requirement, Toleration, repelling_taints
from ..constraints import parse_constraints
from ..custom_objects import KUEUE, NAMESPACE, CustomKind, CustomObjects, UnknownError
from ..fields import Field
from ..words import amount, listed
from ..workload import Group
from .kueue_quota import Holder, Key, cohort_of, hindrance, read_holders
from .ruling import Applicant, RefusedError, Ruling, Setting

LOCAL_QUEUE = CustomKind(KUEUE, "LocalQueue", is_namespaced=True)
CLUSTER_QUEUE, COHORT, FLAVOR = (CustomKind(KUEUE, name) for name in ("ClusterQueue", "Cohort", "ResourceFlavor"))
QUEUE_LABEL, GATE = f"{KUEUE}/queue-name", f"{KUEUE}/admission"
NAME_LABEL = "kubernetes.io/metadata.name"
# Kueue admits these a pod or a replica at a time, so one workload may get several flavors.
SERVING_KINDS = ("Deployment", "Rollout", "ReplicaSet", "LeaderWorkerSet", "InferenceService", "LLMInferenceService")


class Flavor(NamedTuple):
    name: str
    labels: Mapping[str, str]
    taints: Sequence[KubeObject]
    added: Constraints  # to a pod that gets it

    def obstacle(self, pod: Constraints) -> str | None:
        """Kueue minds only the rules on labels that the flavor has."""
        terms = [[rule for rule in term if rule.key in self.labels] for term in pod.terms or ()]
        rules = Constraints(
            node_name="",
            selector=[rule for rule in pod.selector if rule.key in self.labels],
            terms=terms if terms and all(terms) else None,
            tolerations=[*pod.tolerations, *self.added.tolerations],
        )
        return rules.obstacle({"metadata": {"name": "", "labels": self.labels}, "spec": {"taints": self.taints}})


class ResourceGroup(NamedTuple):
    covered: list[str]
    flavors: list[Flavor]


class Kueue:
    """It keeps what earlier workloads of the manifest took."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._objects = setting, setting.objects
        self._holders: dict[str, Holder] = {}

    def rule(self, applicant: Applicant) -> Ruling:
        namespace, name = applicant.workload.namespace, _queue_name(applicant)
        if not name:
            listing = self._objects.listing(LOCAL_QUEUE, namespace)
            if "default" not in listing.items:
                unread = (f"whether Kueue has a default queue for it, as {listing.unread}",)
                return Ruling(applicant.groups, not_checked=unread if listing.is_refused else ())
        try:
            queue = self._cluster_queue(name or "default", namespace)
            return _Admission(applicant, queue, self._holder(queue), self._setting).ruling()
        except RefusedError as error:
            return Ruling(self._with_any_flavor(applicant.groups), refusals=(str(error),))
        except UnknownError as error:
            doubt = f"Kueue's queue {name or 'default':.100} decides, and {error}"
            return Ruling(self._with_any_flavor(applicant.groups), doubts=(doubt,))

    def _with_any_flavor(self, groups: Sequence[Group]) -> list[Group]:
        """A flavor may add a toleration, so a taint is not blamed while the flavor is not known."""
        keys = {taint.key for node in self._setting.nodes for taint in repelling_taints(node.source)}
        tolerations = [Toleration(key, None, "") for key in sorted(keys - NODE_STATES.keys())]
        return [_with_rules(group, [], tolerations) for group in groups]

    def _cluster_queue(self, name: str, namespace: str) -> Field:
        if (local := self._objects.find(LOCAL_QUEUE, name, namespace)) is None:
            present = listed(sorted(self._objects.every(LOCAL_QUEUE, namespace))) or "none"
            raise RefusedError(f"Kueue has no LocalQueue {name:.100} in the namespace {namespace} (it has {present})")
        target = local.at("spec", "clusterQueue").required().text()
        if (queue := self._objects.find(CLUSTER_QUEUE, target)) is None:
            raise RefusedError(f"the LocalQueue {name} leads to the ClusterQueue {target:.100}, which does not exist")
        for title, item in ((f"ClusterQueue {target}", queue), (f"LocalQueue {name}", local)):
            if why := hindrance(item):
                raise RefusedError(f"Kueue's {title} {why}")
        if not _is_open_to(queue.at("spec", "namespaceSelector"), namespace, self._objects):
            raise RefusedError(f"the namespaceSelector of Kueue's ClusterQueue {target} leaves out {namespace}")
        return queue

    def _holder(self, queue: Field) -> Holder:
        cohorts = self._objects.every(COHORT) if cohort_of(queue) else self._objects.listing(COHORT).items
        if not self._holders:
            self._holders = read_holders(self._objects.every(CLUSTER_QUEUE), cohorts, self._setting.is_empty)
        return self._holders[queue.at("metadata", "name").text()]


class _Admission:
    def __init__(self, applicant: Applicant, queue: Field, holder: Holder, setting: Setting) -> None:
        self.applicant, self.queue, self.holder, self.setting = applicant, queue, holder, setting
        self.spec, self.title = queue.at("spec"), f"Kueue's ClusterQueue {holder.name}"
        self.resource_groups = list(map(self._resource_group, self.spec.at("resourceGroups").elements()))
        self.taken: Counter[Key] = Counter()
        self.refusals: list[str] = []
        self.doubts: list[str] = []
        self.may_find_room = False

    def ruling(self) -> Ruling:
        self.holder.reserved -= self._held_by_own_pods()
        groups = [self._assigned(group) if group.replicas else group for group in self.applicant.groups]
        if not self.refusals:
            self.holder.reserved += self.taken
        if self.spec.at("admissionChecks").value or self.spec.at("admissionChecksStrategy").value:
            self.may_find_room = True
            self.doubts.append(f"{self.title} has admission checks, which other controllers answer")
        is_strict = self.spec.at("queueingStrategy").text() == "StrictFIFO" and not self.setting.is_empty
        if is_strict and self.queue.at("status", "pendingWorkloads").replicas(0):
            self.doubts.append(f"{self.title} admits jobs strictly in order, and some wait in it")
        if any(group.pod.spec.get("resourceClaims") for group in groups):
            self.doubts.append(f"Kueue's own config decides how claims count in the ClusterQueue {self.holder.name}")
        if level := self.applicant.annotation(f"{KUEUE}/podset-required-topology"):
            self.doubts.append(f"Kueue must find room for the pods within one {level:.100}, which is not counted")
        return Ruling(groups, tuple(self.refusals), tuple(self.doubts), may_find_room=self.may_find_room)

    def _resource_group(self, group: Field) -> ResourceGroup:
        flavors = []
        for entry in group.at("flavors").required().elements():
            name = entry.at("name").text()
            if (item := self.setting.objects.find(FLAVOR, name)) is None:
                raise RefusedError(f"{self.title} is not active, as there is no ResourceFlavor {name:.100}")
            flavors.append(_flavor(name, item.at("spec")))
        return ResourceGroup([name.text() for name in group.at("coveredResources").elements()], flavors)

    def _held_by_own_pods(self) -> Counter[Key]:
        """An admitted pod has its flavor's labels in its selector."""
        held: Counter[Key] = Counter()
        for pod in () if self.setting.is_empty else self.applicant.own_pods:
            if is_gated(pod):
                continue
            selector, requests = pod["spec"].get("nodeSelector") or {}, pod_requests(pod["spec"]) + Counter(pods=1)
            for covered, flavors in self.resource_groups:
                matching = [flavor for flavor in flavors if flavor.labels.items() <= selector.items()]
                if flavor := max(matching, key=lambda flavor: len(flavor.labels), default=None):
                    held.update({(flavor.name, name): requests[name] for name in covered})
        return held

    def _assigned(self, group: Group) -> Group:
        requests, assigned = pod_requests(group.pod.spec), group
        if missing := sorted(requests.keys() - {name for each in self.resource_groups for name in each.covered}):
            self.refusals.append(
                f"{self.title} has no quota for {listed(missing)}, and by default Kueue admits no job that asks for "
                "what is not among coveredResources"
            )
        for covered, flavors in self.resource_groups:
            if one_pod := {name: count for name, count in (requests + Counter(pods=1)).items() if name in covered}:
                chosen = self._choose(flavors, group, one_pod)
                for flavor in [chosen] if chosen else flavors:  # with none chosen, no taint of theirs is blamed
                    assigned = _with_rules(assigned, flavor.added.selector if chosen else [], flavor.added.tolerations)
        return assigned

    def _choose(self, flavors: Sequence[Flavor], group: Group, one_pod: Mapping[str, int]) -> Flavor | None:
        """The first with enough quota, whether or not its nodes have room."""
        needed = {name: count * group.replicas for name, count in one_pod.items()}
        allowed = [flavor for flavor in flavors if not flavor.obstacle(group.pod.constraints)]
        fitting = [flavor for flavor in allowed if not any(self._shortages(flavor, needed))]
        if self.spec.at("flavorFungibility", "whenCanBorrow").text() == "TryNextFlavor":
            fitting.sort(key=lambda flavor: self._must_borrow(flavor, needed))
        if fitting:
            self.taken.update({(fitting[0].name, name): count for name, count in needed.items()})
            return fitting[0]
        causes = (
            next(self._shortages(flavor, needed))
            if flavor in allowed
            else f"keeps it from the flavor {flavor.name} ({flavor.obstacle(group.pod.constraints)})"
            for flavor in flavors
        )
        said = f"{self.title} {'; it '.join(causes)}"
        room_for = sum(min(self._left(flavor, name) // count for name, count in one_pod.items()) for flavor in allowed)
        if self.applicant.workload.kind.name in SERVING_KINDS and room_for >= group.replicas:
            self.doubts.append(f"{said}. Kueue may spread its pods over the flavors, which is not counted")
        elif any(self._may_preempt(flavor, needed) for flavor in allowed):
            self.may_find_room = True
            self.doubts.append(f"{said}. Kueue may preempt other jobs for it")
        else:
            self.refusals.append(said)
        return None

    def _left(self, flavor: Flavor, resource: str) -> int:
        return max(self.holder.available((flavor.name, resource)) - self.taken[flavor.name, resource], 0)

    def _must_borrow(self, flavor: Flavor, needed: Mapping[str, int]) -> bool:
        keys = {(flavor.name, name): count for name, count in needed.items()}
        return any(self.taken[key] + count > self.holder.unused(key) for key, count in keys.items())

    def _shortages(self, flavor: Flavor, needed: Mapping[str, int]) -> Iterator[str]:
        lent = f", with what the cohort {self.holder.parent.name} lends" if self.holder.parent else ""
        for name, count in needed.items():
            if count > (left := self._left(flavor, name)):
                has = f"has {amount(name, left)} {name} left of the flavor {flavor.name}{lent}"
                yield f"{has}, and the job needs {amount(name, count)}"

    def _may_preempt(self, flavor: Flavor, needed: Mapping[str, int]) -> bool:
        policies = (self.spec.at("preemption", key).text() for key in ("withinClusterQueue", "reclaimWithinCohort"))
        if all(policy in ("", "Never") for policy in policies):
            return False
        objects = self.setting.objects
        idle = read_holders(objects.every(CLUSTER_QUEUE), objects.listing(COHORT).items, True)[self.holder.name]
        keys = {(flavor.name, name): count for name, count in needed.items()}
        return not self.setting.is_empty and all(self.taken[key] + n <= idle.available(key) for key, n in keys.items())


def is_gated(pod: KubeObject) -> bool:
    return any(gate["name"] == GATE for gate in pod["spec"].get("schedulingGates") or ())


def _queue_name(applicant: Applicant) -> str:
    """Kueue takes a job whole, and does not look at the labels of its pods."""
    if applicant.workload.kind.name.endswith(("Job", "JobSet")):
        return str(applicant.workload.labels.get(QUEUE_LABEL) or "").strip()
    return applicant.label(QUEUE_LABEL)


def _with_rules(group: Group, selector: Sequence[Requirement], tolerations: Sequence[Toleration]) -> Group:
    own = group.pod.constraints
    rules = own._replace(selector=[*own.selector, *selector], tolerations=[*own.tolerations, *tolerations])
    return group._replace(pod=replace(group.pod, constraints=rules))


def _flavor(name: str, spec: Field) -> Flavor:
    labels = {key: value.text() for key, value in spec.at("nodeLabels").entries().items()}
    taints = [
        {key: taint.at(key).text() for key in ("key", "value", "effect")} for taint in spec.at("nodeTaints").elements()
    ]
    added = parse_constraints(Field({"nodeSelector": labels, "tolerations": spec.at("tolerations").value}, spec.path))
    return Flavor(name, labels, taints, added)


def _is_open_to(selector: Field, namespace: str, objects: CustomObjects) -> bool:
    """With no selector at all, a ClusterQueue takes no namespace."""
    rules = [Requirement(key, "In", [value.text()]) for key, value in selector.at("matchLabels").entries().items()]
    for rule in selector.at("matchExpressions").elements():
        values = [value.text() for value in rule.at("values").elements()]
        rules.append(Requirement(rule.at("key").text(), rule.at("operator").text(), values))
    labels = {NAME_LABEL: namespace}
    if any(rule.key != NAME_LABEL for rule in rules) and (item := objects.find(NAMESPACE, namespace)):
        labels |= {key: value.text() for key, value in item.at("metadata", "labels").entries().items()}
    return selector.value is not None and all(rule.holds({"metadata": {"labels": labels}}) for rule in rules)
