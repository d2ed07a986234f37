"""Jobs that pass through a queue of Kueue, Volcano or KAI, and pods that ask KAI for part of a card."""

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from support.fit_api import about_manifest, about_pod
from support.workloads import GPU, custom, deployment, node, pod, replica_of, spec, template, workload

KUEUE, VOLCANO, KAI = "kueue.x-k8s.io/v1beta2", "scheduling.volcano.sh/v1beta1", "scheduling.run.ai/v2"
IN_QUEUE = {"kueue.x-k8s.io/queue-name": "mine"}
TAINT = {"key": "kept", "effect": "NoSchedule"}
NODES = [node("a", 8, {"pool": "a"}), node("b", 8, {"pool": "b"}, taints=[TAINT])]
FLAVORS = [
    custom(KUEUE, "ResourceFlavor", "a", nodeLabels={"pool": "a"}),
    custom(KUEUE, "ResourceFlavor", "b", nodeLabels={"pool": "b"}, tolerations=[{"key": "kept", "operator": "Exists"}]),
    custom(KUEUE, "ResourceFlavor", "spot", nodeTaints=[{"key": "spot", "effect": "NoSchedule"}]),
]
LOCAL = custom(KUEUE, "LocalQueue", "mine", clusterQueue="team")


def job(pods=3, labels=IN_QUEUE, name="job", **fields):
    item = workload("Job", spec(2, **fields), parallelism=pods)
    return item | {"metadata": {"name": name, "labels": labels}}


def queue(quotas, name="team", used=0, kind="ClusterQueue", limits=None, status=None, **fields):
    """`quotas` has the GPUs of each flavor. `used` are of the flavor a."""
    flavors = [
        {"name": flavor, "resources": [{"name": GPU, "nominalQuota": count, **(limits or {})}]}
        for flavor, count in quotas.items()
    ]
    fields = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}], **fields}
    reserved = [{"name": "a", "resources": [{"name": GPU, "total": str(used)}]}]
    return custom(KUEUE, kind, name, **fields) | {"status": {"flavorsReservation": reserved, **(status or {})}}


def member(count, name="team", cohort="all", **fields):
    return queue({"a": count}, name, cohortName=cohort, **fields)


def cohort(name, parent=None, count=0):
    return queue({"a": count}, name, kind="Cohort", parentName=parent)


def answers(verdict):
    """For now, and for an empty cluster."""
    return " ".join(line.split(": ")[1].split(".")[0] for line in verdict["text"].splitlines() if line[:4] == "Fits")


def under_kueue(manifest, *objects, forbidden=()):
    return about_manifest(manifest, [*NODES, *FLAVORS, LOCAL, *objects], forbidden)


INACTIVE = {"conditions": [{"type": "Active", "status": "False", "reason": "AdmissionCheckNotFound"}]}
BY_LABEL = {"matchLabels": {"team": "ml"}}
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"team": "ml"}}}
PREEMPTS = {"withinClusterQueue": "LowerPriority"}
SIX_GPUS = {
    "within the quota": ([queue({"a": 6})], "yes yes", "on a"),
    "others use it": ([queue({"a": 8}, used=4)], "no yes", f"has 4 {GPU} left of the flavor a, and the job needs 6"),
    "the second flavor": ([queue({"a": 4, "b": 6})], "yes yes", "on b"),
    "flavors are not added": ([queue({"a": 4, "b": 4})], "no no", "left of the flavor b"),
    "a flavor's taint": ([queue({"spot": 8})], "no no", "taint spot"),
    "a missing flavor": ([queue({"a": 8, "gone": 8})], "no no", "no ResourceFlavor gone"),
    "a missing ClusterQueue": ([], "no no", "ClusterQueue team, which does not exist"),
    "stopped": ([queue({"a": 8}, stopPolicy="Hold")], "no no", "stopPolicy Hold"),
    "inactive": ([queue({"a": 8}, status=INACTIVE)], "no no", "AdmissionCheckNotFound"),
    "no namespace": ([queue({"a": 8}, namespaceSelector=None)], "no no", "leaves out default"),
    "another namespace": ([queue({"a": 8}, namespaceSelector=BY_LABEL)], "no no", "leaves out default"),
    "its namespace": ([queue({"a": 8}, namespaceSelector=BY_LABEL), NAMESPACE], "yes yes", "on a"),
    "borrowed": ([member(2), member(4, "other")], "yes yes", "on a"),
    "the older field": ([queue({"a": 2}, cohort="all"), member(4, "other")], "yes yes", "on a"),
    "another cohort": ([member(2), member(4, "other", "theirs")], "no no", "has 2"),
    "the lender uses it": ([member(2), member(4, "other", used=1)], "no yes", "the cohort all"),
    "the lender is stopped": ([member(2), member(4, "other", stopPolicy="Hold")], "no no", "has 2"),
    "lent out": ([member(6), member(0, "other", used=3)], "no yes", "has 3"),
    "a borrowing limit": ([member(2, limits={"borrowingLimit": 3}), member(9, "other")], "no no", "has 5"),
    "a lending limit": ([member(2), member(9, "other", limits={"lendingLimit": 1})], "no no", "has 3"),
    "a cohort's parent": ([member(2), cohort("all", "top"), cohort("top", count=4)], "yes yes", "on a"),
    "a ring of cohorts": ([member(8), cohort("all", "top"), cohort("top", "all")], "unknown", "its own parents"),
    "it would rather not borrow": (
        [
            queue({"a": 2, "b": 6}, cohortName="all", flavorFungibility={"whenCanBorrow": "TryNextFlavor"}),
            member(9, "x"),
        ],
        "yes yes",
        "on b",
    ),
    "preemption": ([queue({"a": 8}, used=8, preemption=PREEMPTS), pod(spec(8, nodeName="a"))], "unknown", "preempt"),
    "too large to preempt": ([queue({"a": 4}, used=4, preemption=PREEMPTS)], "no no", "needs 6"),
    "admission checks": ([queue({"a": 8}, admissionChecks=["scale"])], "unknown", "admission checks"),
    "in order": ([queue({"a": 8}, queueingStrategy="StrictFIFO", status={"pendingWorkloads": 1})], "unknown", "order"),
    "its flavor's nodes are full": ([queue({"a": 8, "b": 8}), pod(spec(4, nodeName="a"))], "no yes", "no label pool=a"),
}


@pytest.mark.parametrize(("objects", "answer", "said"), SIX_GPUS.values(), ids=SIX_GPUS)
def test_kueue_s_quota_and_flavors_decide(objects, answer, said):
    verdict = under_kueue(job(), *objects)
    assert (answers(verdict), said in verdict["reason"]) == (answer, True), verdict["text"]


@pytest.mark.parametrize(
    ("manifest", "answer", "said"),
    [
        (job(labels={"kueue.x-k8s.io/queue-name": "mien"}), "no no", "no LocalQueue mien in the namespace default"),
        (job(1, limits={GPU: 1, "cpu": 1}), "no no", "no quota for cpu"),
        (job(1, nodeSelector={"pool": "b"}), "yes yes", "on b"),
        ([job(2, name="first"), job(2, name="second"), job(2, name="third")], "no no", "has 0"),
        ([job(), queue({"a": 6})], "yes yes", "on a"),
        ([job(1), custom(KUEUE, "LocalQueue", "mine", clusterQueue="team", stopPolicy="Hold")], "no no", "stopped"),
        (job(labels={}), "yes yes", "on a"),
        ([job(labels={}), custom(KUEUE, "LocalQueue", "default", clusterQueue="team")], "no no", "needs 6"),
        (deployment(spec(2), replicas=3) | {"metadata": {"name": "job", "labels": IN_QUEUE}}, "unknown", "spread"),
    ],
)
def test_the_manifest_s_side_of_kueue(manifest, answer, said):
    verdict = under_kueue(manifest, queue({"a": 4, "b": 4}))
    assert (answers(verdict), said in verdict["reason"]) == (answer, True), verdict["text"]


def test_an_admitted_workload_is_not_charged_twice():
    manifest = deployment(spec(2), replicas=2) | {"metadata": {"name": "job", "labels": IN_QUEUE}}
    own = replica_of("job", "x", spec(2, nodeName="a", nodeSelector={"pool": "a"}))
    assert under_kueue(manifest, queue({"a": 4}, used=2), own)["fits"]
    assert not under_kueue(manifest, queue({"a": 4}, used=2))["fits"]


@pytest.mark.parametrize("plural", ["localqueues", "clusterqueues", "resourceflavors", "cohorts", "namespaces"])
def test_a_missing_permission_makes_the_answer_unknown(plural):
    objects = member(8, namespaceSelector=BY_LABEL), NAMESPACE
    verdict = under_kueue(job(), *objects, forbidden=[plural])
    assert (answers(verdict), f"permission to list {plural}" in verdict["reason"]) == ("unknown", True)


def test_a_job_with_no_queue_needs_no_permission_for_kueue():
    verdict = under_kueue(job(labels={}), forbidden=["localqueues"])
    assert (verdict["fits"], "a default queue" in verdict["text"]) == (True, True)
    assert "Kueue" not in about_manifest(job(labels={}), NODES, ["localqueues"])["text"]


def test_the_filter_takes_queues_as_policies_and_without_them_is_sure_only_of_a_lack_of_room():
    assert gpu_fit(job(), NODES, [], [*FLAVORS, LOCAL, queue({"a": 6})])["fits"]
    assert "none were given" in gpu_fit(job(8), NODES)["unknown"][0]  # a flavor may tolerate the taint of b
    assert (gpu_fit(job(9), NODES)["unknown"], gpu_fit(job(9), NODES)["fits"]) == ([], False)


def test_a_gated_pod_is_told_what_its_queue_lacks():
    gated = pod(spec(6, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]), labels=IN_QUEUE)
    assert (
        "ClusterQueue team has 4"
        in about_pod("default/job", [*NODES, *FLAVORS, LOCAL, queue({"a": 4}), gated])["reason"]
    )


def volcano(name="night", status=None, **fields):
    return custom(VOLCANO, "Queue", name, **fields) | {"status": {"state": "Open", **(status or {})}}


def kai(name="night", limit=-1, quota=-1, **fields):
    return custom(KAI, "Queue", name, resources={"gpu": {"limit": limit, "quota": quota}}, **fields)


VOLCANO_JOB = custom(
    "batch.volcano.sh/v1alpha1", "Job", queue="night", tasks=[{"replicas": 3, "template": template(2)}]
)
GROUPED = pod(spec(6, schedulerName="volcano"), annotations={"scheduling.k8s.io/group-name": "gang"})
TORCH = custom(
    "kubeflow.org/v1",
    "PyTorchJob",
    runPolicy={"schedulingPolicy": {"queue": "night"}},
    pytorchReplicaSpecs={"Master": {"template": template(6)}},
)
KAI_JOB = job(labels={"kai.scheduler/queue": "night"}, schedulerName="kai-scheduler")
KAI_SERVICE = deployment(spec(6, schedulerName="kai-scheduler")) | {"metadata": KAI_JOB["metadata"]}


@pytest.mark.parametrize(
    ("manifest", "objects", "answer", "said"),
    [
        (VOLCANO_JOB, [volcano(capability={GPU: 6})], "yes yes", "on a"),
        (VOLCANO_JOB, [volcano(capability={GPU: 8}, status={"allocated": {GPU: "4"}})], "no yes", "of which 4 in use"),
        (VOLCANO_JOB, [volcano(status={"state": "Closed"})], "no no", "night is Closed"),
        (VOLCANO_JOB, [volcano("day")], "no no", "no queue night (it has day)"),
        (VOLCANO_JOB, [volcano(parent="top"), volcano("top", capability={GPU: 4})], "no no", "queue top allows 4"),
        (VOLCANO_JOB, [volcano(), volcano("late", parent="night")], "no no", "the parent of late"),
        (VOLCANO_JOB, [volcano(), volcano("day", guarantee={"resource": {GPU: 12}})], "no no", "allows 4"),
        (VOLCANO_JOB, [], "unknown", "the cluster has no queues.scheduling.volcano.sh"),
        (TORCH, [volcano(capability={GPU: 4})], "no no", "allows 4"),
        (
            GROUPED,
            [volcano(capability={GPU: 4}), custom(VOLCANO, "PodGroup", "gang", queue="night")],
            "no no",
            "allows 4",
        ),
        (GROUPED, [volcano()], "no no", "no PodGroup gang"),
        (KAI_JOB, [kai(quota=0)], "yes yes", "on a"),
        (KAI_JOB, [kai(parentQueue="top"), kai("top", limit=4)], "no no", "KAI's queue top allows 4"),
        (KAI_SERVICE, [kai(quota=4)], "unknown", "may be preempted"),
        (pod(spec(schedulerName="yunikorn")), [], "unknown", "yunikorn"),
    ],
)
def test_a_scheduler_s_queue_caps_its_jobs(manifest, objects, answer, said):
    verdict = about_manifest(manifest, [*NODES, *objects])
    assert (answers(verdict), said in verdict["reason"]) == (answer, True), verdict["text"]


def test_a_scheduler_s_queue_that_may_not_be_read_makes_the_answer_unknown():
    verdict = about_manifest(pod(spec(schedulerName="volcano")), [*NODES, volcano("default")], ["queues"])
    assert "permission to list queues.scheduling.volcano.sh" in verdict["unknown"][0]


def test_a_pod_that_is_larger_than_its_volcano_queue():
    """github.com/volcano-sh/volcano/issues/1331: the pods waited beside free cards."""
    waiting = pod(spec(5, schedulerName="volcano"), annotations={"volcano.sh/queue-name": "night"})
    verdict = about_pod("default/job", [*NODES, volcano(capability={GPU: 3}), waiting])
    assert verdict["reason"] == f"Volcano's queue night allows 3 {GPU}, and it needs 5"


def sharing(annotations, gpus=0, scheduler="kai-scheduler", **fields):
    return pod(spec(gpus, schedulerName=scheduler, **fields), annotations=annotations)


CARD, HALF = node("a", 1, {f"{GPU}.memory": "16000"}), {"gpu-fraction": "0.5"}
RESERVED = pod(spec(nodeName="a"), "gpu-reservation-a-x", namespace="kai-resource-reservation")


@pytest.mark.parametrize(
    ("manifest", "objects", "answer", "said"),
    [
        (sharing(HALF), [CARD], "unknown", "gpu-fraction=0.5"),
        (sharing(HALF), [CARD, RESERVED], "unknown", "gpu-fraction=0.5"),
        (sharing(HALF), [CARD, pod(spec(nodeName="a"), "whole")], "no unknown", "0 of 2"),
        (sharing(HALF), [node("a", 0)], "no no", "no node has such devices"),
        (sharing({"gpu-memory": "20000"}), [CARD], "no no", "cards of only 16000 MiB"),
        (sharing(HALF, scheduler=None), [CARD], "no no", "Set schedulerName to kai-scheduler"),
        (sharing(HALF, gpus=1), [CARD], "no no", "both a whole GPU and gpu-fraction"),
        (sharing({"gpu-memory": "a lot"}, gpus=1, scheduler=None), [CARD], "yes yes", "on a"),
        (
            pod(spec(limits={"volcano.sh/vgpu-number": 1})),
            [node(offers={"volcano.sh/vgpu-number": "9"})],
            "yes yes",
            "on",
        ),
    ],
)
def test_part_of_a_card_is_a_request_for_a_gpu(manifest, objects, answer, said):
    verdict = about_manifest(manifest, objects)
    assert (answers(verdict), said in verdict["reason"]) == (answer, True), verdict["text"]
    assert "asks for no GPU" not in verdict["text"]


@pytest.mark.parametrize("wrong", [{"gpu-fraction": "1.5"}, {"gpu-fraction": "0.0"}, {"gpu-memory": "8Gi"}])
def test_a_share_that_kai_would_refuse_is_an_error(wrong):
    with pytest.raises(AnsibleFilterError, match=f"{next(iter(wrong))} is .* Set it to"):
        gpu_fit(sharing(wrong), [CARD])


@pytest.mark.parametrize(("scheduler", "is_sound"), [("kai-scheduler", True), ("default-scheduler", False)])
def test_a_running_pod_has_its_share_only_from_kai(scheduler, is_sound):
    running = sharing(HALF, scheduler=scheduler, nodeName="a") | {"status": {"phase": "Running"}}
    verdict = about_pod("default/job", [CARD, running])
    assert (verdict["fits"], "asks for no GPU" in verdict["text"]) == (is_sound, False)
