"""Why one pod of the cluster waits, does not start, or sees no GPU."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from .._k8s.objects import KubeObject, condition, gpu_requests, is_active, labels_of, name_of, owner
from .admission import as_counted
from .custom_objects import NONE_GIVEN, CustomObjects, Source, no_source
from .dra.objects import DraObjects
from .dra.resources import add_gpu_devices, count_claims
from .fields import Field
from .kai_shares import DEFAULT_SCHEDULER, MEMORY_LABEL, SET_SCHEDULER
from .kinds.core import POD, RECREATE
from .lost_devices import losses_in_the_way
from .nodes import Cluster, pod_name, read_cluster
from .placed_pod import Evidence, explain_placed, quoted
from .pod import Pod, parse_pod
from .queues.kueue import Kueue, is_gated
from .queues.ruling import Applicant, Ruling, Setting
from .queues.schedulers import SchedulerQueues
from .reasons import what_would_fit
from .results import Cause, PodExplanation
from .verdict import demand_of, find_room, holders
from .warnings import warnings_for
from .words import listed
from .workload import Group, Shape, Workload

QUEUE_CURE = "Wait for the queue's other jobs, choose another queue, or ask the cluster's administrator to change it."


def explain_pod(
    pod: KubeObject,
    nodes: Iterable[KubeObject],
    pods: Iterable[KubeObject],
    evidence: Evidence,
    dra: DraObjects | None = None,
    custom: Source = no_source,
) -> tuple[PodExplanation, Cluster]:
    siblings: list[KubeObject] = []

    def others() -> Iterator[KubeObject]:
        for other in pods:
            if pod_name(other) == pod_name(pod) and not pod["spec"].get("nodeName"):
                continue
            if _maker(pod) and _maker(other) == _maker(pod):
                siblings.append(other)
            yield other

    cluster, dra = read_cluster(nodes, others()), dra or DraObjects(unread=NONE_GIVEN)
    add_gpu_devices(cluster, dra)
    if pod["spec"].get("nodeName") or not is_active(pod):
        node = next((node for node in cluster.nodes if node.name == pod["spec"].get("nodeName")), None)
        return explain_placed(pod, node, evidence), cluster
    return _explain_waiting(pod, siblings, cluster, dra, CustomObjects(custom)), cluster


def _explain_waiting(
    pod: KubeObject, siblings: Sequence[KubeObject], cluster: Cluster, dra: DraObjects, objects: CustomObjects
) -> PodExplanation:
    """Admission is behind this pod, so quotas and defaults need no second look."""
    group = Group(
        "pod", 1, as_counted(parse_pod(Field(pod["spec"], "spec"), Field(pod["metadata"], "metadata")), cluster)
    )
    claimed = count_claims([(pod_name(pod).partition("/")[0], group)], cluster, dra)
    ruling = _ruling(pod, claimed.groups[0], Setting(objects, cluster.nodes, is_empty=False))
    group = ruling.groups[0]
    not_checked = [*group.pod.not_checked, *(f"resource claims ({reason})" for reason in claimed.unknown)]
    not_checked += [*ruling.not_checked, *(f"its queue ({doubt})" for doubt in ruling.doubts)]
    demand, free = demand_of(group, cluster.nodes), [node.free for node in cluster.nodes]
    answer = find_room([group], [demand], cluster.nodes, free)
    said = quoted(condition(pod, "PodScheduled").get("message", ""))
    causes: list[Cause] = [{"cause": refusal, "cure": QUEUE_CURE} for refusal in ruling.refusals]
    causes += [*_gates(pod), *_share_faults(group.pod, cluster)]
    causes += [{"cause": cause, "cure": "Create it, or correct the pod's claim."} for cause in claimed.impossible]
    if answer.placement is None:
        causes += losses_in_the_way(demand, cluster.nodes)
        empty = find_room([group], [demand], cluster.nodes, [node.allocatable for node in cluster.nodes])
        if empty.placement is None:
            cure = "It would not fit on an empty cluster either. Change what it asks for, or the nodes."
        else:
            held_by = holders([demand], cluster.nodes)
            causes += _own_holders(pod, [other for other in siblings if pod_name(other) in held_by])
            cure = "Wait for other pods to end, or stop one."
            if held_by:
                cure += f" The GPUs that it could use are held by {listed(held_by, 5)}."
        if smaller := what_would_fit([group], [demand], free):
            cure += f" Now, {smaller[0]} would fit."
        causes.append({"cause": answer.reason, "cure": cure})
    elif not causes:
        causes.append(_despite_room(pod, answer.reason, not_checked, has_been_refused=bool(said)))
    cures = tuple(cause["cure"] for cause in causes)
    summary = f"the pod {pod_name(pod)} is Pending, and has no node"
    return {
        "name": pod_name(pod),
        "state": "waiting",
        "node": None,
        "summary": f"{summary}. The scheduler says: {said}" if said else summary,
        "causes": causes,
        "warnings": [each for each in warnings_for([group], [demand], cluster) if not each.endswith(cures)],
        "not_checked": not_checked,
    }


def _ruling(pod: KubeObject, group: Group, setting: Setting) -> Ruling:
    """Kueue has admitted a pod that does not have its gate."""
    namespace, name = pod_name(pod).split("/")
    applicant = Applicant(Workload(POD, namespace, name, "", Shape([group]), labels_of(pod)), [])
    return Kueue(setting).rule(applicant) if is_gated(pod) else SchedulerQueues(setting).rule(applicant)


def _share_faults(pod: Pod, cluster: Cluster) -> Iterator[Cause]:
    if pod.share is None:
        return
    if unread := pod.share.unread_by(pod.scheduler):
        yield {"cause": unread, "cure": SET_SCHEDULER}
    nodes = [node.source for node in cluster.nodes if node.allocatable[pod.share.resource]]
    if unsized := [name_of(node) for node in nodes if pod.share.obstacle(node) and MEMORY_LABEL not in labels_of(node)]:
        yield {
            "cause": f"it asks for {pod.share.title}, and KAI does not know the cards' size on {listed(unsized)}",
            "cure": f"Ask by the annotation gpu-fraction, or label the nodes with {MEMORY_LABEL}, a card's MiB.",
        }


def _gates(pod: KubeObject) -> Iterator[Cause]:
    if gates := [gate["name"] for gate in pod["spec"].get("schedulingGates") or ()]:
        cure = "The controller that set the gate must remove it."
        if any(gate.startswith("kueue.x-k8s.io/") for gate in gates):
            cure = "Kueue removes it once the queue admits the job. See `kubectl describe workloads` in the namespace."
        yield {"cause": f"the scheduling gate {listed(gates)} keeps it from the scheduler", "cure": cure}


def _own_holders(pod: KubeObject, holding: Sequence[KubeObject]) -> Iterator[Cause]:
    """`holding` are the pods of the same workload that have the GPUs which this one needs."""
    names = listed([pod_name(other) for other in holding])
    template = labels_of(pod).get("pod-template-hash")
    if old := [pod_name(other) for other in holding if labels_of(other).get("pod-template-hash") != template]:
        yield {
            "cause": f"a rolling update keeps the GPUs with the old pod {listed(old)} until a new one is ready",
            "cure": f"{RECREATE}, in the Deployment.",
        }
    elif holding and gpu_requests(pod):
        yield {
            "cause": f"other pods of the same workload hold GPUs that it could use: {names}",
            "cure": "If they wait for this pod, none will finish. Give the whole manifest to gpu_fit_manifest.",
        }


def _despite_room(pod: KubeObject, room: str, not_checked: Sequence[str], has_been_refused: bool) -> Cause:
    scheduler = pod["spec"].get("schedulerName") or DEFAULT_SCHEDULER
    if not has_been_refused:
        return {
            "cause": f"{room}, but the scheduler {scheduler} has not answered for it",
            "cure": "If the pod is not new, check that a scheduler of that name runs, and that its queue is open.",
        }
    suspects = (
        f"Look at what was not checked: {listed(not_checked, 8)}"
        if not_checked
        else "If room has only just come free, ask again"
    )
    return {
        "cause": f"{room}, so something that is not counted here keeps it waiting",
        "cure": f"{suspects}. The scheduler's words above say which rule failed.",
    }


def _maker(pod: KubeObject) -> tuple[str, str, str] | None:
    """Its namespace, and its controller's kind and name. All ReplicaSets of one Deployment count as one."""
    if not (controller := owner(pod)):
        return None
    name = controller["name"].removesuffix(f"-{labels_of(pod).get('pod-template-hash')}")
    return pod_name(pod).partition("/")[0], controller["kind"], name
