"""The kinds in which people run training and batch jobs: Kubeflow's, Volcano's, JobSet and Spark."""

from __future__ import annotations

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
    queue = spec.at("runPolicy").child("schedulingPolicy").child("queue").text()
    return Shape(groups, suspension_notes(spec.at("runPolicy", "suspend")), volcano_queue=queue)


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
    shape.volcano_queue = spec.at("queue").text() or "default"
    return shape


def _job_set(item: Field) -> Shape:
    shape = replicated_jobs(item.at("spec", "replicatedJobs").required())
    shape.notes += suspension_notes(item.at("spec", "suspend"))
    return shape


def replicated_jobs(jobs: Field) -> Shape:
    shape = Shape([])
    for job in jobs.elements():
        group = job_group(job.at("template", "spec"))
        replicas = job.at("replicas").replicas(1) * group.replicas
        if replicas > MAX_REPLICAS:
            raise job.error(f"would make {replicas} pods, and the limit is {MAX_REPLICAS}")
        shape.groups.append(Group(f"{job.at('name').text() or 'job'} pod", replicas, group.pod))
        if any(earlier.at("status").text() == "Complete" for earlier in job.at("dependsOn").elements()):
            shape.notes.append("runs some jobs after others (dependsOn), but all were counted together")
    return shape


def _spark_application(item: Field) -> Shape:
    spec = item.at("spec")
    conf, dynamic = spec.at("sparkConf"), spec.at("dynamicAllocation")
    executors = spec.at("executor", "instances").replicas(conf.child("spark.executor.instances").replicas(1))
    notes = suspension_notes(spec.at("suspend"))
    if dynamic.at("enabled").is_true() or conf.child("spark.dynamicAllocation.enabled").is_true():
        executors = max(executors, *(dynamic.at(key).replicas(0) for key in ("initialExecutors", "minExecutors")))
        notes.append("may add executors as it runs, and only the first ones were counted")
    groups = [_spark_group("driver", 1, spec), _spark_group("executor", executors, spec)]
    queue = spec.at("batchSchedulerOptions", "queue").text() or "default"
    is_volcano = spec.at("batchScheduler").text() == "volcano"
    return Shape(groups, notes, ["the memory of Spark's pods"], volcano_queue=queue if is_volcano else "")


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
        pod["initContainers"] = taken(section, "initContainers")
    section.pass_over("sidecars", "initContainers")
    prefix = "spark.kubernetes.node.selector."
    selector = {key.removeprefix(prefix): value for key, value in conf.mapping().items() if key.startswith(prefix)}
    for holder in (Field(pod, section.path), spec, section):
        selector.update({key: value.text() for key, value in holder.at("nodeSelector").entries().items()})
    pod.update(placement_of(section), nodeSelector=selector)
    return Group(role, replicas, parse_pod(Field(pod, section.path), is_partial=True))


def placement_of(holder: Field) -> KubeObject:
    return {key: taken(holder, key) for key in PLACEMENT_KEYS if holder.at(key).value}


def taken(holder: Field, key: str) -> object:
    """A part that moves into a pod which is put together here, and is checked there."""
    holder.pass_over(key)
    return holder.at(key).value


KINDS = (
    *(Kind("kubeflow.org", name, partial(_kubeflow_job, name)) for name in REPLICA_SPECS),
    Kind("batch.volcano.sh", "Job", _volcano_job),
    Kind("jobset.x-k8s.io", "JobSet", _job_set, label=JOB_SET_LABEL),
    Kind("sparkoperator.k8s.io", "SparkApplication", _spark_application, label="sparkoperator.k8s.io/app-name"),
)
