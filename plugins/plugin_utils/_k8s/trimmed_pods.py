"""The one place where pods are cut down. Whole, the pods of a large cluster would take gigabytes.

A check that needs another field of a listed pod adds it here.
"""

from __future__ import annotations

from .objects import KubeObject, annotations_of, only

STATIC_POD_HASH = "kubernetes.io/config.mirror"
POD_GROUP = "kueue.x-k8s.io/pod-group-name"
METADATA = ("name", "namespace", "uid", "labels", "ownerReferences", "deletionTimestamp")
SPEC = ("nodeName", "runtimeClassName", "resources", "resourceClaims", "overhead", "nodeSelector", "affinity")
CONTAINER = ("name", "image", "resources", "restartPolicy", "securityContext")
LOCAL = ("emptyDir", "ephemeral")  # the volumes that end with their pod
VOLUME = ("name", *LOCAL)
# Any other variable may hold credentials.
VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "DEVICE_LIST_STRATEGY")
CONDITIONS = ("Ready", "PodScheduled")
CONTAINER_STATUS = ("name", "ready", "restartCount", "state", "lastState")


def trimmed(pod: KubeObject) -> KubeObject:
    spec, status = only(pod["spec"], *SPEC), pod.get("status") or {}
    for kind in ("initContainers", "containers"):
        spec[kind] = [_container(container) for container in pod["spec"].get(kind) or ()]
    spec["volumes"] = [only(volume, *VOLUME) for volume in pod["spec"].get("volumes") or () if volume.keys() & LOCAL]
    kept_status = only(status, "phase", "reason", "message", "extendedResourceClaimStatus")
    kept_status["conditions"] = [entry for entry in status.get("conditions") or () if entry["type"] in CONDITIONS]
    for kind in ("initContainerStatuses", "containerStatuses"):
        kept_status[kind] = [{"state": {}, **only(entry, *CONTAINER_STATUS)} for entry in status.get(kind) or ()]
    return {"metadata": _metadata(pod, *METADATA), "spec": spec, "status": kept_status}


def name_only(pod: KubeObject) -> KubeObject:
    """For the many pods that hold no GPU: enough to say whose a process is."""
    return {"metadata": _metadata(pod, "name", "namespace", "uid"), "spec": {"containers": []}, "status": {}}


def _metadata(pod: KubeObject, *keys: str) -> KubeObject:
    return {**only(pod["metadata"], *keys), "annotations": only(annotations_of(pod), STATIC_POD_HASH, POD_GROUP)}


def _container(container: KubeObject) -> KubeObject:
    variables = [variable for variable in container.get("env") or () if variable["name"] in VARIABLES]
    return {**only(container, *CONTAINER), "env": variables}
