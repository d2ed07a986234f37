"""The kinds in which people run training and batch jobs: Kubeflow's, Volcano's, JobSet and Spark."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..._k8s.objects import KubeObject
from ..fields import MAX_REPLICAS, Field
from ..pod import parse_pod, parse_template
from ..workload import Group, Kind, Shape, suspension_notes, template_group
from .core import job_group

REPLICA_SPECS = {
    "PyTorchJob": "pytorchReplicaSpecs",
    "TFJob": "tfReplicaSpecs",
    "MPIJob": "mpiReplicaSpecs",
    "XGBoostJob": "xgbReplicaSpecs",
    "PaddleJob": "paddleReplicaSpecs",
    "JAXJob": "jaxReplicaSpecs",
}
PLACEMENT_KEYS = ("nodeSelector", "affinity", "tolerations")
JOB_SET_LABEL = "jobset.sigs.k8s.io/jobset-name"


def _kubeflow_job(kind: str, item: Field) -> Shape:
    spec, groups = item.at("spec"), []
    spec.at("runPolicy").pass_over("schedulingPolicy")  # its minResources only repeats the pods' requests
    for role, field in spec.at(REPLICA_SPECS[kind]).required().entries().items():
        # The MPI operator alone starts no worker unless told how many.
        replicas = field.at("replicas").replicas(0 if (kind, role.lower()) == ("MPIJob", "worker") else 1)
        noun = "parameter server" if role.lower() == "ps" else role.lower()
        groups.append(template_group(noun, replicas, field.at("template")))
    return Shape(groups, suspension_notes(spec.at("runPolicy", "suspend")))


def _volcano_job(item: Field) -> Shape:
    spec, shape = item.at("spec"), Shape([])
    for task in spec.at("tasks").required().elements():
        name = task.at("name").text() or "task"
        if task.at("replicas").value is None:
            raise task.at("replicas").error("is missing, and Volcano then starts no pod for the task. Set it")
        shape.groups.append(template_group(f"{name} pod", task.at("replicas").replicas(0), task.at("template")))
    total = sum(group.replicas for group in shape.groups)
    if 0 < (least := spec.at("minAvailable").replicas(total)) < total:
        shape.notes.append(f"can start with {least} of its {total} pods (minAvailable), but all were counted")
    shape.not_checked.append(f"Volcano's queue {spec.at('queue').text() or 'default'}")
    return shape


def _job_set(item: Field) -> Shape:
    spec = item.at("spec")
    shape = Shape([], suspension_notes(spec.at("suspend")))
    for job in spec.at("replicatedJobs").required().elements():
        group = job_group(job.at("template", "spec"))
        replicas = job.at("replicas").replicas(1) * group.replicas
        if replicas > MAX_REPLICAS:
            raise job.error(f"would make {replicas} pods, and the limit is {MAX_REPLICAS}")
        shape.groups.append(Group(f"{job.at('name').text() or 'job'} pod", replicas, group.pod))
        if any(earlier.at("status").text() == "Complete" for earlier in job.at("dependsOn").elements()):
            shape.notes.append("runs some jobs after others (dependsOn), but all were counted together")
    return shape


def _train_job(item: Field) -> Shape:
    """Its pod comes from a training runtime. Only what the TrainJob sets over that is known."""
    spec = item.at("spec")
    trainer, runtime = spec.at("trainer"), spec.at("runtimeRef", "name").text()
    for key in ("numNodes", "resourcesPerNode"):
        if trainer.at(key).value is None:
            raise trainer.at(key).error("is not set, so the training runtime decides it, and that is not read. Set it")
    pod: dict[str, object] = {"containers": [{"name": "node", "resources": _taken(trainer, "resourcesPerNode")}]}
    for patch in _trainer_patches(spec):
        pod.update(_placement(patch))
        for key in ("containers", "initContainers"):  # a patch may change their variables and mounts
            patch.at(key)
    replicas = trainer.at("numNodes").replicas(1)
    group = Group("trainer", replicas, parse_pod(Field(pod, trainer.path), is_partial=True))
    return Shape([group], suspension_notes(spec.at("suspend")), [f"what the training runtime {runtime} adds"])


def _trainer_patches(spec: Field) -> Iterator[Field]:
    """The changes to the trainer's pod. Each of the first three releases of Kubeflow Trainer has its own form."""
    for key, inside in (("podSpecOverrides", ()), ("podTemplateOverrides", ("spec",))):
        for override in spec.at(key).elements():
            if any(target.at("name").text() == "node" for target in override.at("targetJobs").elements()):
                yield override.at(*inside)
            else:
                spec.trail.passed_over.add(override.path)
    for patch in spec.at("runtimePatches").elements():
        for job in patch.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs").elements():
            if job.at("name").text() == "node":
                yield job.at("template", "spec", "template", "spec")
            else:
                job.pass_over("template")


def _spark_application(item: Field) -> Shape:
    spec = item.at("spec")
    conf, dynamic = spec.at("sparkConf"), spec.at("dynamicAllocation")
    executors = spec.at("executor", "instances").replicas(conf.child("spark.executor.instances").replicas(1))
    notes = suspension_notes(spec.at("suspend"))
    if dynamic.at("enabled").is_true() or conf.child("spark.dynamicAllocation.enabled").is_true():
        executors = max(executors, *(dynamic.at(key).replicas(0) for key in ("initialExecutors", "minExecutors")))
        notes.append("may add executors as it runs, and only the first ones were counted")
    groups = [_spark_group("driver", 1, spec), _spark_group("executor", executors, spec)]
    return Shape(groups, notes, ["the memory of Spark's pods"])


def _spark_group(role: str, replicas: int, spec: Field) -> Group:
    section, conf = spec.at(role), spec.at("sparkConf")
    limits = {}
    if amount := conf.child(f"spark.{role}.resource.gpu.amount").text():
        limits[f"{conf.child(f'spark.{role}.resource.gpu.vendor').text() or 'nvidia.com'}/gpu"] = amount
    if section.at("gpu").value:
        limits[section.at("gpu", "name").required().text()] = section.at("gpu", "quantity").text()
    cpu = section.at("coreRequest").text() or section.at("cores").text() or "1"
    pod: dict[str, object] = {}
    if section.at("template").value:
        pod.update(parse_template(section.at("template"), is_partial=True).spec)
    main = {"name": role, "resources": {"limits": limits, "requests": {"cpu": cpu}}}
    others = [*Field(pod, section.path).at("containers").elements(), *section.at("sidecars").elements()]
    pod["containers"] = [main, *(container.value for container in others)]
    if section.at("initContainers").value:
        pod["initContainers"] = _taken(section, "initContainers")
    section.pass_over("sidecars", "initContainers")
    prefix = "spark.kubernetes.node.selector."
    selector = {key.removeprefix(prefix): value for key, value in conf.mapping().items() if key.startswith(prefix)}
    for holder in (Field(pod, section.path), spec, section):
        selector.update({key: value.text() for key, value in holder.at("nodeSelector").entries().items()})
    pod.update(_placement(section), nodeSelector=selector)
    return Group(role, replicas, parse_pod(Field(pod, section.path), is_partial=True))


def _placement(holder: Field) -> KubeObject:
    return {key: _taken(holder, key) for key in PLACEMENT_KEYS if holder.at(key).value}


def _taken(holder: Field, key: str) -> object:
    """A part that moves into a pod which is put together here, and is checked there."""
    holder.pass_over(key)
    return holder.at(key).value


KINDS = (
    *(Kind("kubeflow.org", name, partial(_kubeflow_job, name)) for name in REPLICA_SPECS),
    Kind("trainer.kubeflow.org", "TrainJob", _train_job, label=JOB_SET_LABEL),
    Kind("batch.volcano.sh", "Job", _volcano_job),
    Kind("jobset.x-k8s.io", "JobSet", _job_set, label=JOB_SET_LABEL),
    Kind("sparkoperator.k8s.io", "SparkApplication", _spark_application, label="sparkoperator.k8s.io/app-name"),
)
