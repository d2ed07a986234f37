"""The kinds in which people serve models and run notebooks."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..custom_objects import KSERVE, CustomKind, CustomObjects
from ..fields import Field
from ..pod import parse_pod, parse_template
from ..workload import Group, Kind, Shape, Surge, template_group
from .core import deployment_surge, replicated_group, rolling_surge

# Each of these is one container, written into a component of an InferenceService.
MODEL_KEYS = (
    *("model", "sklearn", "xgboost", "tensorflow", "pytorch", "triton", "onnx"),
    *("huggingface", "pmml", "lightgbm", "paddle", "art", "alibi"),
)
SERVING_RUNTIMES = CustomKind(KSERVE, "ServingRuntime", is_namespaced=True), CustomKind(KSERVE, "ClusterServingRuntime")
KSERVE_CURE = "Without Knative, set deploymentStrategy.type to Recreate. With it, delete the old revision first"
KNATIVE_CURE = "Delete the old revision first, or keep that much room free"


def _leader_worker_set(item: Field) -> Shape:
    spec = item.at("spec")
    templates, sets = spec.at("leaderWorkerTemplate").required(), spec.at("replicas").replicas(1)
    size = max(templates.at("size").replicas(1), 1)  # the leader is one of them
    roles = [("pod", size, templates.at("workerTemplate"))]
    if templates.at("leaderTemplate").value:
        roles = [("leader", 1, templates.at("leaderTemplate")), ("worker", size - 1, templates.at("workerTemplate"))]
    limits = spec.at("rolloutStrategy", "rollingUpdateConfiguration")
    cure = "Set rolloutStrategy.rollingUpdateConfiguration.maxUnavailable to 1"
    surge = rolling_surge(limits, sets, cure, default_surge="0", default_unavailable="1")
    groups = []
    for noun, per_set, template in roles:
        in_pods = Surge(surge.most * per_set, surge.least * per_set, cure) if surge else None
        groups.append(template_group(noun, sets * per_set, template)._replace(surge=in_pods))
    return Shape(groups, not_checked=["volume claims"] if templates.at("volumeClaimTemplates").value else [])


def _inference_service(item: Field) -> Shape:
    spec = item.at("spec")
    for part in (spec.at("predictor").required().at("workerSpec"), spec.at("canary")):
        if part.value is not None:
            raise part.error("adds pods that KServe works out by itself, and they cannot be counted")
    shape = Shape([], not_checked=["what KServe and its serving runtime add, such as CPU and memory"])
    for name in ("predictor", "transformer", "explainer"):
        component = spec.at(name)
        if not component.value:
            continue
        models = [component.at(key) for key in MODEL_KEYS if component.child(key).value]
        replicas = max(component.at("minReplicas").replicas(1), 1)  # from zero, the first request starts one
        if (most := component.at("maxReplicas").replicas(0)) > replicas:
            shape.notes.append(f"may scale its {name} up to {most} pods, and only {replicas} counted")
        surge = deployment_surge(component.at("deploymentStrategy"), replicas, KSERVE_CURE)
        shape.groups.append(Group(name, replicas, parse_pod(component, is_partial=True, inline=models), surge))
    if spec.at("predictor").child("model").value and not shape.groups[0].pod.asks_for_gpus:
        return replace(shape, with_runtime=partial(_with_serving_runtime, shape, spec.at("predictor", "model")))
    return shape


def _with_serving_runtime(shape: Shape, model: Field, objects: CustomObjects, namespace: str) -> Shape:
    """For a model that asks for no GPU itself. KServe chooses among the runtimes that can serve its format."""
    name, model_format = model.at("runtime").text(), model.at("modelFormat", "name").text()
    listings = [objects.listing(kind, namespace) for kind in SERVING_RUNTIMES]
    runtimes = {
        key: runtime.at("spec")
        for listing in reversed(listings)
        for key, runtime in listing.items.items()
        if key == name or (not name and model_format in _formats(runtime))
    }
    for key, runtime in runtimes.items():
        if parse_pod(runtime, is_partial=True).asks_for_gpus:
            cause = f"its serving runtime {key} asks for GPUs, which count only if the model's resources name them too"
            return replace(shape, unknown=[cause])
    for listing in listings:
        if listing.is_refused or (listing.unread and not runtimes):
            return replace(
                shape,
                unknown=[f"the manifest leaves its GPUs to a serving runtime, which was not read, as {listing.unread}"],
            )
    return shape


def _formats(runtime: Field) -> list[str]:
    return [entry.at("name").text() for entry in runtime.at("spec", "supportedModelFormats").elements()]


def _llm_inference_service(item: Field) -> Shape:
    spec = item.at("spec")
    spec.pass_over("router")
    shape = Shape([], not_checked=["KServe's router, and what its presets and baseRefs add"])
    for role, section in (("decode", spec), ("prefill", spec.at("prefill"))):
        if role == "prefill" and not section.value:
            continue
        if not section.at("template").value:
            raise section.at("template").error("is not set, so a preset decides what its pods ask for. Set it")
        sets = max(section.at("replicas").replicas(1), section.at("scaling", "minReplicas").replicas(0))
        if (most := section.at("scaling", "maxReplicas").replicas(0)) > sets:
            shape.notes.append(f"may scale up to {most} replicas, past the {sets} counted")
        leader = parse_pod(section.at("template"), is_partial=True)
        split = section.at("parallelism")
        data, local, stages = (split.at(key).replicas(0) for key in ("data", "dataLocal", "pipeline"))
        if section.at("worker").value:  # it then runs as a LeaderWorkerSet
            size = max(data, 1) // max(local, 1) if data or local else stages
            workers = Group(f"{role} worker", sets * max(size - 1, 0), parse_pod(section.at("worker"), is_partial=True))
            shape.groups += [Group(f"{role} leader", sets, leader), workers]
        else:
            surge = rolling_surge(section.at("rolloutStrategy"), sets, "Set rolloutStrategy.maxUnavailable to 1")
            shape.groups.append(Group(f"{role} pod", sets, leader, surge))
    return shape


def _knative_service(item: Field) -> Shape:
    """A new revision starts in full beside the old one, unless that has scaled to zero."""
    template = item.at("spec", "template")
    annotations = template.at("metadata", "annotations")

    def scale(bound: str) -> int:
        spellings = (f"autoscaling.knative.dev/{bound}-scale", f"autoscaling.knative.dev/{bound}Scale")
        return max(annotations.child(key).replicas(0) for key in spellings)

    replicas = max(scale("min"), scale("initial"), 1)
    surge = Surge(replicas, replicas if scale("min") else 0, KNATIVE_CURE)
    notes = [] if scale("max") == replicas else [f"may scale up with its traffic, past the {replicas} counted"]
    group = Group("pod", replicas, parse_template(template, is_partial=True), surge)
    return Shape([group], notes, ["the CPU and memory that Knative adds"])


def _argo_rollout(item: Field) -> Shape:
    spec = item.at("spec")
    if spec.at("workloadRef").value:
        raise spec.at("workloadRef").error("takes the pods from a Deployment. Ask about that, with these replicas")
    group = replicated_group(spec)
    strategy = spec.at("strategy")
    canary = strategy.at("canary")
    spec.pass_over("strategy")  # its steps have replicas of their own
    if strategy.at("blueGreen").value or canary.at("trafficRouting").value:
        cure = "Use a canary strategy with no trafficRouting, and with maxUnavailable 1"
        return Shape([group._replace(surge=Surge(group.replicas, group.replicas, cure))])
    surge = rolling_surge(canary, group.replicas, "Set strategy.canary.maxUnavailable to 1")
    return Shape([group._replace(surge=surge)])


def _notebook(item: Field) -> Shape:
    return Shape([template_group("pod", 1, item.at("spec", "template"))])


KINDS = (
    Kind("leaderworkerset.x-k8s.io", "LeaderWorkerSet", _leader_worker_set, label="leaderworkerset.sigs.k8s.io/name"),
    Kind("serving.kserve.io", "InferenceService", _inference_service, label="serving.kserve.io/inferenceservice"),
    Kind("serving.kserve.io", "LLMInferenceService", _llm_inference_service, label="app.kubernetes.io/name"),
    Kind("serving.knative.dev", "Service", _knative_service, label="serving.knative.dev/service"),
    Kind("argoproj.io", "Rollout", _argo_rollout, controller="ReplicaSet"),
    Kind("kubeflow.org", "Notebook", _notebook, label="notebook-name"),
)
