"""Workloads that leave their pods to a runtime of Kubeflow Trainer or of KServe."""

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from support.fit_api import about_manifest
from support.workloads import GPU, container, custom, node, spec

TRAINER, KSERVE = "trainer.kubeflow.org/v1alpha1", "serving.kserve.io/v1alpha1"
NODES = [node("a", 8, {"zone": "a"}), node("b", 8)]
TWO_EACH = {"limits": {GPU: 2}}


def step(name="node", gpus=1, is_trainer=True, **fields):
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer" if is_trainer else name}
    main = {"name": "node", "resources": {"limits": {GPU: gpus}, "requests": {GPU: gpus}}}
    pods = {"spec": {"containers": [main], **fields}}
    return {"name": name, "template": {"metadata": {"labels": labels}, "spec": {"template": pods}}}


def runtime(*steps, kind="ClusterTrainingRuntime", **policy):
    jobs = {"spec": {"replicatedJobs": list(steps or [step()])}}
    return custom(TRAINER, kind, "torch", mlPolicy={"numNodes": 3, **policy}, template=jobs)


def train_job(kind=None, patches=None, **trainer):
    return custom(
        TRAINER, "TrainJob", runtimeRef={"name": "torch", "kind": kind}, trainer=trainer, podTemplateOverrides=patches
    )


MPI = step(is_trainer=False), step("launcher")


@pytest.mark.parametrize(
    ("job", "its_runtime", "gpus"),
    [
        (train_job(), runtime(), 3),
        (train_job(numNodes=5), runtime(), 5),
        (train_job(resourcesPerNode=TWO_EACH), runtime(), 6),
        (train_job(resourcesPerNode={"limits": {"cpu": 2}}), runtime(), 3),
        (train_job("TrainingRuntime"), runtime(kind="TrainingRuntime"), 3),
        (train_job(resourcesPerNode=TWO_EACH), runtime(step("dataset-initializer", 0, False), step()), 6),
        (
            train_job(numNodes=4, resourcesPerNode=TWO_EACH),
            runtime(*MPI, numNodes=1, mpi={"runLauncherAsNode": True}),
            8,
        ),
        (train_job(numNodes=4), runtime(*MPI, numNodes=1, mpi={}), 5),
    ],
)
def test_a_train_job_is_laid_over_its_runtime_from_the_file_or_the_cluster(job, its_runtime, gpus):
    for verdict in (gpu_fit([its_runtime, job], NODES), about_manifest(job, [*NODES, its_runtime])):
        assert (verdict["fits"], verdict["needs"]) == (True, {GPU: gpus}), verdict["reason"]


def test_the_runtime_s_selector_and_the_job_s_both_hold():
    patches = [{"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {"rack": "1"}}}]
    reason = gpu_fit([runtime(step(nodeSelector={"zone": "a"})), train_job(patches=patches)], NODES)["reason"]
    assert "a: no label rack=1; b: no label zone=a" in reason


def test_a_runtime_of_another_namespace_is_a_missing_one():
    elsewhere = runtime(kind="TrainingRuntime") | {"metadata": {"name": "torch", "namespace": "other"}}
    verdict = about_manifest(train_job("TrainingRuntime"), [*NODES, elsewhere, runtime()])
    assert verdict["text"].startswith("Fits now: no. There is no TrainingRuntime torch in the namespace default.")


@pytest.mark.parametrize("job", [train_job(), train_job(numNodes=1, resourcesPerNode=TWO_EACH)])
def test_a_runtime_that_may_not_be_read_makes_the_answer_unknown(job):
    verdict = about_manifest(job, [*NODES, runtime()], ["clustertrainingruntimes"])
    assert "permission to list clustertrainingruntimes" in verdict["unknown"][0]
    assert "asks for no GPU" not in verdict["text"]


def test_a_misplaced_request_in_the_runtime_is_an_error():
    misspelt = step(containers=[{"name": "node", "resouces": TWO_EACH}])
    with pytest.raises(AnsibleFilterError, match=r"ClusterTrainingRuntime torch: .*resouces"):
        gpu_fit([runtime(misspelt), train_job()], NODES)


@pytest.mark.parametrize(("served", "is_known"), [("sklearn", True), ("vllm", False)])
def test_a_model_that_leaves_its_gpus_to_a_serving_runtime_is_unknown(served, is_known):
    runtimes = [
        custom(KSERVE, "ClusterServingRuntime", name, supportedModelFormats=[{"name": name}], **pod)
        for name, pod in (("sklearn", {"containers": [container({"cpu": 1})]}), ("vllm", spec()))
    ]
    service = custom(
        "serving.kserve.io/v1beta1", "InferenceService", predictor={"model": {"modelFormat": {"name": served}}}
    )
    verdict = about_manifest(service, [*NODES, *runtimes])
    assert (verdict["fits"], not verdict["unknown"]) == (is_known, is_known)
