"""The questions of fit.yml, put to an API server."""

from __future__ import annotations

from functools import partial

from .._k8s.client import ACTIVE, NODES, PODS, Kube
from .cluster_reader import ClusterEvidence, find_pod, read_cluster_policies, read_custom_objects, read_dra_objects
from .dra.resources import add_gpu_devices
from .live_pod import explain_pod
from .manifest import Manifest
from .nodes import Cluster, read_cluster
from .results import PodVerdict, Verdict
from .verdict import judge


def ask_what_is_free(kube: Kube) -> Cluster:
    cluster = read_cluster(kube.items(NODES), kube.items(PODS, fieldSelector=ACTIVE))
    add_gpu_devices(cluster, read_dra_objects(kube, for_claims=False))
    return cluster


def ask_about_manifest(kube: Kube, manifest: Manifest) -> tuple[Verdict, Cluster]:
    nodes = list(kube.items(NODES))  # first, so that bad credentials fail the run at once
    policies = read_cluster_policies(kube, {workload.namespace for workload in manifest.workloads})
    shapes = [workload.shape for workload in manifest.workloads]
    has_claims = any(group.pod.spec.get("resourceClaims") for shape in shapes for group in shape.groups)
    policies.dra = read_dra_objects(kube, for_claims=has_claims or any(shape.with_runtime for shape in shapes))
    return judge(manifest, nodes, kube.items(PODS, fieldSelector=ACTIVE), policies)


def ask_about_pod(kube: Kube, namespace: str, name: str) -> tuple[PodVerdict, Cluster]:
    pod = find_pod(kube, namespace, name)
    nodes, pods = kube.items(NODES), kube.items(PODS, fieldSelector=ACTIVE)
    dra = read_dra_objects(kube, for_claims=bool(pod["spec"].get("resourceClaims")))
    explanation, cluster = explain_pod(pod, nodes, pods, ClusterEvidence(kube), dra, partial(read_custom_objects, kube))
    causes = "; also ".join(cause["cause"] for cause in explanation["causes"])
    return {"fits": not causes, "reason": causes or explanation["summary"], "pod": explanation}, cluster
