"""How many pods each kind runs, and what is refused because it cannot be counted or would not be read."""

import copy
import re

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from hypothesis import given, settings
from hypothesis import strategies as st
from support.workloads import GPU, container, custom, deployment, node, pod, spec, template, workload

NODES = [node("a"), node("b")]
LIMITS = {"limits": {GPU: 8}}


def ray_cluster(*workers, **fields):
    groups = [{"groupName": f"g{number}", "template": template(4), **group} for number, group in enumerate(workers)]
    return {"headGroupSpec": {"template": template(0)}, "workerGroupSpecs": groups, **fields}


def volcano_job(**fields):
    tasks = [
        {"name": "lead", "replicas": 1, "template": template(1)},
        {"name": "work", "replicas": 2, "template": template(4)},
    ]
    return custom("batch.volcano.sh/v1alpha1", "Job", schedulerName="volcano", tasks=tasks, **fields)


def leader_worker_set(replicas, **templates):
    return custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", replicas=replicas, leaderWorkerTemplate=templates)


def inference_service(limits, **predictor):
    model = {"modelFormat": {"name": "huggingface"}, "resources": {"limits": limits}}
    return custom("serving.kserve.io/v1beta1", "InferenceService", predictor={"model": model, **predictor})


def train_job(**fields):
    trainer = {"numNodes": 3, "resourcesPerNode": {"limits": {GPU: 2}}}
    return custom("trainer.kubeflow.org/v1alpha1", "TrainJob", runtimeRef={"name": "torch"}, trainer=trainer, **fields)


def spark(**fields):
    return custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", driver={"cores": 1}, **fields)


def autoscaler(least, most):
    target = {"kind": "Deployment", "name": "job"}
    return custom(
        "autoscaling/v2", "HorizontalPodAutoscaler", scaleTargetRef=target, minReplicas=least, maxReplicas=most
    )


KNATIVE_TEMPLATE = {"metadata": {"annotations": {"autoscaling.knative.dev/min-scale": "3"}}, **template(1)}
JOB_OF_TWO = {"spec": {"parallelism": 2, "template": template(1)}}
COUNTS = {
    "Volcano": (volcano_job(minAvailable=3), 9),
    "RayCluster": (custom("ray.io/v1", "RayCluster", **ray_cluster({"replicas": 3, "maxReplicas": 3})), 12),
    "Ray's least": (custom("ray.io/v1", "RayCluster", **ray_cluster({"minReplicas": 2, "maxReplicas": 2**31 - 1})), 8),
    "Ray's most": (custom("ray.io/v1", "RayCluster", **ray_cluster({"replicas": 5, "maxReplicas": 1})), 4),
    "Ray's hosts": (custom("ray.io/v1", "RayCluster", **ray_cluster({"replicas": 1, "numOfHosts": 3})), 12),
    "Ray from zero": (custom("ray.io/v1", "RayCluster", **ray_cluster({}, enableInTreeAutoscaling=True)), 4),
    "RayJob": (custom("ray.io/v1", "RayJob", rayClusterSpec=ray_cluster({"replicas": 1}, {"replicas": 2})), 12),
    "RayService": (custom("ray.io/v1", "RayService", rayClusterConfig=ray_cluster({"replicas": 2})), 8),
    "RayCronJob": (custom("ray.io/v1", "RayCronJob", jobTemplate={"rayClusterSpec": ray_cluster({"replicas": 1})}), 4),
    "LeaderWorkerSet": (leader_worker_set(2, size=2, leaderTemplate=template(4), workerTemplate=template(4)), 16),
    "its leader apart": (leader_worker_set(2, size=3, leaderTemplate=template(0), workerTemplate=template(1)), 4),
    "its one template": (leader_worker_set(2, size=3, workerTemplate=template(1)), 6),
    "InferenceService": (inference_service({GPU: 2}, minReplicas=3, maxReplicas=9), 6),
    "from zero": (inference_service({GPU: 2}, minReplicas=0), 2),
    "LLMInferenceService": (
        custom(
            "serving.kserve.io/v1alpha1",
            "LLMInferenceService",
            template=spec(2),
            worker=spec(2),
            parallelism={"data": 6, "dataLocal": 2},
            prefill={"replicas": 2, "template": spec(1)},
        ),
        8,
    ),
    "Knative": (custom("serving.knative.dev/v1", "Service", template=KNATIVE_TEMPLATE), 3),
    "JobSet": (
        custom("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=[{"replicas": 5, "template": JOB_OF_TWO}]),
        10,
    ),
    "TrainJob": (train_job(), 6),
    "XGBoostJob": (custom("kubeflow.org/v1", "XGBoostJob", xgbReplicaSpecs={"Worker": {"template": template(2)}}), 2),
    "Spark": (spark(executor={"instances": 3, "gpu": {"name": GPU, "quantity": 1}}), 3),
    "sparkConf": (spark(sparkConf={"spark.executor.resource.gpu.amount": "2", "spark.executor.instances": "5"}), 10),
    "Rollout": (custom("argoproj.io/v1alpha1", "Rollout", replicas=3, template=template(1)), 3),
    "Notebook": (custom("kubeflow.org/v1", "Notebook", template=template(2)), 2),
    "autoscaler": ([deployment(spec(1)), autoscaler(9, 20)], 9),
}


@pytest.mark.parametrize(("manifest", "gpus"), COUNTS.values(), ids=COUNTS)
def test_each_kind_counts_the_pods_that_run_at_once(manifest, gpus):
    verdict = gpu_fit(manifest, NODES)
    assert (verdict["needs"], verdict["fits"]) == ({GPU: gpus}, gpus <= 8)
    assert gpus <= 8 or f"needs {gpus}, the cluster has 8" in verdict["reason"]


def test_an_inference_service_may_ask_for_what_no_node_offers():
    verdict = gpu_fit(inference_service({"nvidia.com/mig-1g.12gb": "2"}), NODES)
    assert not verdict["fits"]
    assert f"No node offers nvidia.com/mig-1g.12gb. The nodes offer {GPU}." in verdict["warnings"]


SELECTOR = {"nodeSelector": {"zone": "z"}}
PATCHED_JOB = {"name": "node", "template": {"spec": {"template": {"spec": SELECTOR}}}}


@pytest.mark.parametrize(
    "manifest",
    [
        inference_service({GPU: 1}, **SELECTOR),
        train_job(podSpecOverrides=[{"targetJobs": [{"name": "node"}], **SELECTOR}]),
        train_job(podTemplateOverrides=[{"targetJobs": [{"name": "node"}], "spec": SELECTOR}]),
        train_job(runtimePatches=[{"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [PATCHED_JOB]}}}}]),
        spark(executor=SELECTOR),
        spark(**SELECTOR),
    ],
)
def test_a_selector_is_read_where_its_kind_keeps_it(manifest):
    assert "no label zone=z" in gpu_fit(manifest, NODES)["reason"]


@pytest.mark.parametrize(
    ("manifest", "owner", "labels"),
    [
        (volcano_job(), ("batch.volcano.sh/v1alpha1", "Job", "job"), {}),
        (COUNTS["RayService"][0], ("ray.io/v1", "RayCluster", "job-raycluster-x7k2p"), {}),
        (
            COUNTS["its one template"][0],
            ("apps/v1", "StatefulSet", "job-0"),
            {"leaderworkerset.sigs.k8s.io/name": "job"},
        ),
    ],
)
def test_an_applied_workload_s_own_pods_are_known(manifest, owner, labels):
    def applied(api_version, kind, name, labels):
        reference = {"apiVersion": api_version, "kind": kind, "name": name, "controller": True}
        running = pod(spec(1, nodeName="a"), labels=labels, ownerReferences=[reference])
        return "already applied" in str(gpu_fit(manifest, NODES, [running])["warnings"])

    assert applied(*owner, labels)
    assert not applied("batch/v1", "Job", "job", {})
    assert not applied("ray.io/v1", "RayCluster", "job-train", {})


def changed(manifest, path, **added):
    manifest = holder = copy.deepcopy(manifest)
    for key in filter(None, path.split(".")):
        holder = holder[int(key) if key.isdecimal() else key]
    holder.update(added)
    return manifest


BARE = deployment({"containers": [{"name": "main", "image": "job", "env": [{"name": "A"}]}]})
POD, CONTAINER = "spec.template.spec", "spec.template.spec.containers.0"
LEVELS = ["", "metadata", "spec", "spec.selector", "spec.template", "spec.template.metadata", POD, CONTAINER]
LEVELS += ["spec.template.metadata.labels", f"{CONTAINER}.env.0"]


@pytest.mark.parametrize(
    ("added", "right_level"),
    [({"resources": LIMITS}, CONTAINER), (LIMITS, None), ({GPU: 8}, None), ({"replicas": 9}, "spec"), (SELECTOR, POD)],
    ids=["resources", "limits", "gpu", "replicas", "selector"],
)
@pytest.mark.parametrize("level", LEVELS)
def test_a_deciding_key_at_any_wrong_level_is_an_error(level, added, right_level):
    manifest = changed(BARE, level, **added)
    if level == right_level:
        assert gpu_fit(manifest, NODES) != gpu_fit(BARE, NODES)
    else:
        with pytest.raises(AnsibleFilterError, match=f"{next(iter(added))}"):
            gpu_fit(manifest, NODES)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (changed(BARE, CONTAINER, resouces=LIMITS), "resouces is not a field there, so Kubernetes would not read it"),
        (changed(BARE, "spec", replcas=9), "Did you mean replicas?"),
        (changed(BARE, POD, node_selector={"zone": "z"}), "Did you mean nodeSelector?"),
        (changed(BARE, POD, nodeSelector=None, zone="z"), "zone belongs under nodeSelector"),
        (changed(BARE, POD, nodeAffinity={"a": 1}), "The order is affinity, nodeAffinity"),
        (changed(BARE, POD, affinity={"nodeAffinity": {"nodeSelectorTerms": [{}]}}), "The order is affinity"),
        (changed(BARE, "spec.selector.matchLabels", zone="z"), "a choice of nodes belongs under nodeSelector"),
        (changed(BARE, "spec.template.metadata", annotations={GPU: "1"}), "belongs under resources.limits"),
        (workload("Job", spec(), replicas=9), "a Job parallelism"),
        (workload("Deployment", spec(), parallelism=9), "a Deployment has replicas"),
        (inference_service({GPU: 1}, replicas=9), "predictor.replicas is not a field there"),
        (inference_service({GPU: 1}, workerSpec={}), "cannot be counted"),
        (changed(leader_worker_set(1, workerTemplate=template()), "spec", size=9), "spec.size is not a field"),
        (changed(volcano_job(), "spec.tasks.0", replicas=None), "Volcano then starts no pod"),
        ("kind: Pod\nspec:\n  containers:\n  - resources: {limits: {nvidia.com/gpu: 8}}\n    resources: {}", "again"),
        (changed(BARE, "", apiVersion="v1"), "It is counted in apps: check its apiVersion"),
        (custom("example.com/v1", "Job", template=template()), "The kind Job of the API group example.com is not"),
        ([BARE, {"kind": "Template", "objects": [pod(spec(8))]}], "The kind Template is not one"),
        ([BARE, custom("argoproj.io/v1alpha1", "Workflow", podSpecPatch=f'{{"{GPU}": 8}}')], "it names GPUs"),
        ([BARE, custom("example.com/v1", "Model", numGpus=8)], "it names GPUs"),
        ([BARE, custom("serving.kserve.io/v1alpha1", "ServingRuntime", **spec(8))], "it names GPUs"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_would_not_be_read_or_cannot_be_counted_is_an_error(manifest, cause):
    with pytest.raises(AnsibleFilterError, match=re.escape(cause)):
        gpu_fit(manifest, NODES)


def test_look_alikes_in_their_right_places_are_left_alone():
    claim = {"spec": {"resources": {"requests": {"storage": "1Gi"}}, "selector": {"matchLabels": {"a": "b"}}}}
    volumes = [{"csi": {"volumeAttributes": {"nodeSelector": "ssd", "replicas": "3"}}}]
    preferred = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}}
    manifest = workload("StatefulSet", spec(volumes=volumes, affinity=preferred), volumeClaimTemplates=[claim])
    manifest["spec"]["template"]["metadata"] = {"namespace": "default", "labels": {GPU: "true"}}
    manifest["status"] = {"replicas": 1}
    others = [custom("v1", "Service", selector={"app": "job"}), {"kind": "ConfigMap", "data": {"config": GPU}}]
    assert gpu_fit([manifest, *others], NODES)["fits"]


def test_a_gpu_request_with_no_limit_does_not_fit():
    verdict = gpu_fit(pod({"containers": [{"resources": {"requests": {GPU: 1}}}]}), NODES)
    assert (verdict["fits"], verdict["fits_empty"]) == (False, False)
    assert "needs a limit equal to its request" in verdict["reason"]


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (volcano_job(), "Volcano's queue default"),
        (volcano_job(minAvailable=2), "can start with 2 of its 3 pods"),
        ([BARE, custom("keda.sh/v1alpha1", "ScaledObject")], "any pods that the kind ScaledObject makes or changes"),
        ([deployment(spec(1)), autoscaler(1, 20)], "may be scaled up to 20 replicas"),
        (changed(BARE, CONTAINER, colour="red"), "colour is not a known field"),
        (pod(spec(0, initContainers=[container({GPU: 1})])), "Only an init container asks for a GPU"),
    ],
)
def test_what_could_change_the_answer_is_said(manifest, said):
    assert said in " ".join(gpu_fit(manifest, NODES)["warnings"])


def test_a_workload_with_no_name_is_called_by_its_generate_name():
    job_set = custom("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=[{"template": JOB_OF_TWO}])
    job_set["metadata"] = {"generateName": "train-"}
    assert gpu_fit(job_set, NODES)["placement"][0]["workload"] == "JobSet/train-"


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=400)
@given(st.data(), st.sampled_from([None, True, 0, -1, 1.5, "", "x", "9" * 99, [], [None], [[1]], {}, {"a": {}}]))
def test_any_damaged_field_of_any_kind_gives_an_answer_or_a_message(data, junk):
    manifest = copy.deepcopy(COUNTS[data.draw(st.sampled_from(list(COUNTS)))][0])
    holder, key = data.draw(st.sampled_from(list(places(manifest))))
    holder[key] = junk
    try:
        words = gpu_fit(manifest, NODES)["reason"]
    except AnsibleFilterError as error:
        words = str(error)
    assert re.search("room|needs|no replicas|manifest|kind|spec|metadata", words)
