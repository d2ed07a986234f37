"""Which pods make one job, so that to lose one of them interrupts them all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..._k8s.client import ACTIVE, Kube
from ..._k8s.objects import KubeObject, annotations_of, labels_of, name_of, only, owner
from ..._k8s.trimmed_pods import POD_GROUP, trimmed
from ..disruption import NO_USE, CardUse, belongs_to_node, uses_gpus
from .groups import groups_of

# All pods of a job have one value of its label, whoever owns them.
JOB_LABELS = {
    "jobset.sigs.k8s.io/jobset-name": "JobSet",
    "training.kubeflow.org/job-name": "Kubeflow job",
    "volcano.sh/job-name": "Volcano job",
    "ray.io/cluster": "Ray cluster",
    "leaderworkerset.sigs.k8s.io/group-key": "LeaderWorkerSet group",
    "spark-app-selector": "Spark application",
    POD_GROUP: "pod group",
    "scheduling.x-k8s.io/pod-group": "pod group",
}
REPLICA_SETS = ("ReplicaSet", "ReplicationController")
BUILT_IN = ("apps", "batch", "v1")  # what comes before the slash of an apiVersion


class Job(NamedTuple):
    name: str  # for people, such as "Job team/train"
    keys: frozenset[str]  # its pods have one of these again when it restarts
    pods: list[KubeObject]  # also those that wait for a node

    @property
    def namespace(self) -> str:
        return str(self.pods[0]["metadata"]["namespace"])

    @property
    def nodes(self) -> list[str]:
        return sorted({node for pod in self.pods if (node := pod["spec"].get("nodeName"))})


class Jobs:
    """Reads a namespace once, and only for a pod that may belong to a job."""

    def __init__(self, kube: Kube, use: CardUse = NO_USE) -> None:
        self._kube, self._use = kube, use
        self._job_of: dict[str, dict[str, Job]] = {}  # by namespace, and by the pod's uid
        self._batch_jobs: dict[str, dict[str, KubeObject]] = {}  # by namespace, and by name

    def of(self, pod: KubeObject) -> Job | None:
        """Only one of which some pod uses a GPU."""
        if not self._keys(pod):
            return None
        return self._in(pod["metadata"]["namespace"]).get(pod["metadata"]["uid"])

    def among(self, pods: Iterable[KubeObject]) -> list[Job]:
        return list({job.keys: job for pod in pods if (job := self.of(pod))}.values())

    def find(self, namespace: str, keys: Collection[str]) -> Job | None:
        return next((job for job in self._in(namespace).values() if not job.keys.isdisjoint(keys)), None)

    def with_companions(self, use: CardUse, pods: Collection[KubeObject]) -> CardUse:
        """Also counts the pods that hold no GPU and whose eviction would end a job, such as a launcher."""
        others = [pod for pod in pods if not belongs_to_node(pod) and not uses_gpus(pod, use)]
        companions = [*filter(self.of, others), *(pod for lost in self.failed_by(others).values() for pod in lost)]
        return use._replace(pod_uids=use.pod_uids | {pod["metadata"]["uid"] for pod in companions})

    def failed_by(self, evicted: Collection[KubeObject]) -> dict[str, list[KubeObject]]:
        """The batch Jobs that have no retry left for all of these pods: each one's name, and its pods."""
        pods_of = defaultdict(list)
        for pod in filter(self._batch_job, evicted):
            pods_of[f"{pod['metadata']['namespace']}/{owner(pod)['name']}"].append(pod)
        return {name: pods for name, pods in pods_of.items() if _fails_at(self._batch_job(pods[0]) or {}, len(pods))}

    def _in(self, namespace: str) -> dict[str, Job]:
        if namespace not in self._job_of:
            listed = self._kube.items(f"/api/v1/namespaces/{namespace}/pods", fieldSelector=ACTIVE)
            keyed = {pod["metadata"]["uid"]: (trimmed(pod), keys) for pod in listed if (keys := self._keys(pod))}
            self._job_of[namespace] = {}
            for uids in groups_of({uid: keys for uid, (_pod, keys) in keyed.items()}):
                pods = [keyed[uid][0] for uid in uids]
                names = {key: name for uid in uids for key, name in keyed[uid][1].items()}
                if any(uses_gpus(pod, self._use) for pod in pods):
                    job = Job(next(iter(names.values())), frozenset(names), pods)
                    self._job_of[namespace] |= dict.fromkeys(uids, job)
        return self._job_of[namespace]

    def _keys(self, pod: KubeObject) -> dict[str, str]:
        """Each with the name that it gives the job."""
        if belongs_to_node(pod) or owner(pod).get("kind") in REPLICA_SETS:
            return {}
        namespace = pod["metadata"]["namespace"]
        keys = {
            f"{namespace}/{each['kind']}/{each['uid']}": f"{each['kind']} {namespace}/{each['name']}"
            for each in self._controllers(pod)
        }
        marks = {**annotations_of(pod), **labels_of(pod)}  # Kueue's may be either
        for label in (label for label in JOB_LABELS if marks.get(label)):
            keys[f"{namespace}/{label}={marks[label]}"] = f"{JOB_LABELS[label]} {namespace}/{marks[label]}"
        return keys

    def _controllers(self, pod: KubeObject) -> Iterator[Mapping[str, Any]]:
        """Those whose pods work together. The pods of a Job that has no indexes do not."""
        if _is_custom(owner(pod)):
            yield owner(pod)
        elif job := self._batch_job(pod):
            if _is_custom(owner(job)):
                yield owner(job)
            if job["spec"].get("completionMode") == "Indexed" or job["spec"].get("parallelism", 1) == 1:
                yield owner(pod)

    def _batch_job(self, pod: KubeObject) -> KubeObject | None:
        namespace, controller = pod["metadata"]["namespace"], owner(pod)
        if controller.get("kind") != "Job" or _is_custom(controller):  # Volcano's kind is Job too
            return None
        if namespace not in self._batch_jobs:
            listed = self._kube.items(f"/apis/batch/v1/namespaces/{namespace}/jobs")
            self._batch_jobs[namespace] = {name_of(job): _without_template(job) for job in listed}
        return self._batch_jobs[namespace].get(controller["name"])


def _is_custom(controller: Mapping[str, Any]) -> bool:
    return controller.get("apiVersion", "v1").partition("/")[0] not in BUILT_IN


def _without_template(job: KubeObject) -> KubeObject:
    spec = {key: value for key, value in job["spec"].items() if key != "template"}
    return {"metadata": only(job["metadata"], "name", "ownerReferences"), "spec": spec, "status": job["status"]}


def _fails_at(job: KubeObject, evictions: int) -> bool:
    """Each eviction counts as a failure of a pod, unless the Job's policy says otherwise."""
    spec = job["spec"]
    for rule in spec.get("podFailurePolicy", {}).get("rules", ()):
        conditions = [condition["type"] for condition in rule.get("onPodConditions") or ()]
        if "DisruptionTarget" in conditions and rule["action"] != "Count":
            return bool(rule["action"] != "Ignore")
    failures = job["status"].get("failed", 0) + evictions
    return bool(spec.get("backoffLimitPerIndex") == 0 or failures > spec["backoffLimit"])
