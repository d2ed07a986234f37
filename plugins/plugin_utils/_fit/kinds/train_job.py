"""Kubeflow's TrainJob, which takes its pods from a training runtime and changes a few of their fields."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..._k8s.objects import KubeObject
from ..custom_objects import TRAINER, CustomKind, CustomObjects, UnknownError
from ..fields import Field
from ..misplaced import check_places
from ..pod import parse_pod
from ..workload import Group, Kind, Shape, gpus_needed, suspension_notes
from .batch import JOB_SET_LABEL, placement_of, replicated_jobs, taken

RUNTIMES = {
    "ClusterTrainingRuntime": CustomKind(TRAINER, "ClusterTrainingRuntime"),
    "TrainingRuntime": CustomKind(TRAINER, "TrainingRuntime", is_namespaced=True),
}
NODE = "node"  # the name of both the replicated job and the container that train
STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"


def _train_job(item: Field) -> Shape:
    """As far as the TrainJob itself tells."""
    spec = item.at("spec")
    trainer, name = spec.at("trainer"), spec.at("runtimeRef", "name").required().text()
    kind = RUNTIMES[spec.at("runtimeRef", "kind").one_of("", *RUNTIMES) or "ClusterTrainingRuntime"]
    pod: dict[str, Any] = {"containers": [{"name": NODE, "resources": taken(trainer, "resourcesPerNode")}]}
    _patch(pod, NODE, spec)
    group = Group("trainer", trainer.at("numNodes").replicas(1), parse_pod(Field(pod, trainer.path), is_partial=True))
    shape = Shape([group], suspension_notes(spec.at("suspend")), [f"what the training runtime {name} adds"])
    return replace(shape, with_runtime=partial(_with_runtime, shape, spec, kind, name))


def _with_runtime(
    own: Shape, spec: Field, kind: CustomKind, name: str, objects: CustomObjects, namespace: str
) -> Shape:
    states_its_size = all(spec.at("trainer", key).value is not None for key in ("numNodes", "resourcesPerNode"))
    known = own if states_its_size else replace(own, groups=[])
    try:
        runtime = objects.find(kind, name, namespace)
    except UnknownError as error:
        if states_its_size and not objects.listing(kind, namespace).is_refused:
            return own
        return replace(known, unknown=[str(error)])
    if runtime is None:
        where = f" in the namespace {namespace}" if kind.is_namespaced else ""
        return replace(known, impossible=[f"there is no {kind.name} {name:.100}{where}"])
    jobs = runtime.at("spec", "template", "spec", "replicatedJobs").required()
    changed = Field([_changed_job(job, runtime.at("spec", "mlPolicy"), spec) for job in jobs.elements()], jobs.path)
    shape = replicated_jobs(changed)
    for job in changed.elements():
        check_places(job.at("template", "spec", "template"), asks_for_gpus=bool(gpus_needed(shape.groups)))
    groups = [group._replace(noun="trainer") if group.noun == f"{NODE} pod" else group for group in shape.groups]
    return Shape(groups, [*own.notes, *shape.notes])


def _changed_job(job: Field, policy: Field, spec: Field) -> KubeObject:
    """One of the runtime's replicated jobs, as the controller would write it into the JobSet."""
    name, trainer = job.at("name").text(), spec.at("trainer")
    is_trainer = job.at("template", "metadata", "labels").child(STEP_LABEL).text() == "trainer"
    is_mpi, launcher_trains = "mpi" in policy.mapping(), policy.at("mpi", "runLauncherAsNode").is_true()
    job.at("template", "spec", "template", "spec").required().at("containers").required()
    changed = Field(copy.deepcopy(job.value), job.path)
    job_spec = changed.at("template", "spec")
    pod = job_spec.at("template", "spec")
    nodes = policy.at("numNodes").replicas(1) if is_trainer else None
    if trainer.at("numNodes").value is not None and (name == NODE if is_mpi else is_trainer):
        nodes = trainer.at("numNodes").replicas(1)
        if launcher_trains:
            nodes = max(nodes - 1, 1)
    if nodes is not None:
        job_spec.value.update(parallelism=nodes, completions=nodes)
    if is_trainer:
        changed.value["replicas"] = 1
    if is_trainer or (launcher_trains and name == NODE):
        for container in pod.at("containers").elements():
            if container.at("name").text() == NODE:
                container.value["resources"] = _merged(container.at("resources"), trainer.at("resourcesPerNode"))
    pod.at("nodeSelector").mapping()
    _patch(pod.value, name, spec)
    return changed.mapping()


def _merged(base: Field, given: Field) -> KubeObject:
    """A resource that the TrainJob names loses both the runtime's limit and its request."""
    named = {*given.at("limits").mapping(), *given.at("requests").mapping()}
    merged = {**base.mapping(), **given.mapping()}
    for key in ("limits", "requests"):
        kept = {name: value for name, value in base.at(key).mapping().items() if name not in named}
        merged[key] = {**kept, **given.at(key).mapping()}
    return merged


def _patch(pod: dict[str, Any], job_name: str, spec: Field) -> None:
    for target, patch in _patches(spec):
        placement = placement_of(patch)
        for key in ("containers", "initContainers"):  # a patch may change their variables and mounts
            patch.at(key)
        if target == job_name:
            selector = {**(pod.get("nodeSelector") or {}), **patch.at("nodeSelector").mapping()}
            pod.update(placement, nodeSelector=selector)


def _patches(spec: Field) -> Iterator[tuple[str, Field]]:
    """The changes to each job's pods. Each of the first three releases of Kubeflow Trainer has its own form."""
    for key, inside in (("podSpecOverrides", ()), ("podTemplateOverrides", ("spec",))):
        for override in spec.at(key).elements():
            for target in override.at("targetJobs").elements():
                yield target.at("name").text(), override.at(*inside)
    for patch in spec.at("runtimePatches").elements():
        for job in patch.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs").elements():
            yield job.at("name").text(), job.at("template", "spec", "template", "spec")


KINDS = (Kind(TRAINER, "TrainJob", _train_job, label=JOB_SET_LABEL),)
