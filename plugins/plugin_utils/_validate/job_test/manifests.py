"""The objects of one round of the job test."""

from __future__ import annotations

import json
from pathlib import Path

from ....module_utils._base.values import merged
from ..._intent.setting_types import ClusterSettings
from ..._k8s.objects import KubeObject, name_of
from ..._k8s.scheduling import REQUIRED
from ..._nvidia.dra import is_dra_resource
from .script import Task
from .seats import Request, Seat

LABEL = "gpufleet.cluster/job-test"
SCRIPT, FOLDER, REPORT = Path(__file__).with_name("script.py"), "/job-test", "/dev/termination-log"
SECONDS_TO_READ_RESULTS = 30


def timer(settings: ClusterSettings) -> KubeObject:
    """A Job that starts no pod. It owns the round's objects, so Kubernetes removes them even if the run is killed."""
    container = {"name": "none", "image": settings["gpu_job_test_image"]}
    return {
        "metadata": {"generateName": "gpufleet-job-test-", "labels": {LABEL: "timer"}},
        "spec": {
            "parallelism": 0,
            "completions": 1,
            "activeDeadlineSeconds": settings["gpu_job_test_timeout"] + SECONDS_TO_READ_RESULTS,
            "ttlSecondsAfterFinished": 0,
            "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
        },
    }


def script_config(owner: KubeObject) -> KubeObject:
    return {"metadata": _metadata(owner, name=name_of(owner)), "data": {SCRIPT.name: SCRIPT.read_text()}}


def claim_template(owner: KubeObject, request: Request) -> KubeObject:
    exactly = {"deviceClassName": _device_class(request), "count": request.cards}
    return {
        "metadata": _metadata(owner, name=_template_name(owner, request)),
        "spec": {"spec": {"devices": {"requests": [{"name": "gpus", "exactly": exactly}]}}},
    }


def pod(settings: ClusterSettings, owner: KubeObject, seat: Seat, request: Request, task: Task) -> KubeObject:
    """As a user's: through the scheduler, without root, and with no access to the node."""
    limits = dict.fromkeys(seat.rdma if task["ranks"] else (), 1)
    resources: dict[str, object] = {"limits": limits}
    claims = []
    if is_dra_resource(request.resource):
        claims.append({"name": "gpus", "resourceClaimTemplateName": _template_name(owner, request)})
        resources["claims"] = [{"name": "gpus"}]
    else:
        limits[request.resource] = request.cards
    environment = {"HOME": "/tmp", "USER": "nobody", **settings["gpu_job_test_env"]}
    container = {
        "name": "test",
        "image": settings["gpu_job_test_image"],
        "imagePullPolicy": "IfNotPresent",
        "command": ["python3", f"{FOLDER}/{SCRIPT.name}", json.dumps(task)],
        "env": [{"name": name, "value": str(value)} for name, value in environment.items()],
        "resources": resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "script", "mountPath": FOLDER}, {"name": "shm", "mountPath": "/dev/shm"}],
    }
    suggested = {
        "runtimeClassName": seat.runtime_class,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsUser": 65534, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
    }
    on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [seat.node]}]}
    required = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [on_node]}}},
        "resourceClaims": claims,
        "containers": [container],
        "volumes": [
            {"name": "script", "configMap": {"name": name_of(owner)}},
            {"name": "shm", "emptyDir": {"medium": "Memory"}},  # NCCL needs more than the default 64 MiB
        ],
    }
    own = {"metadata": _metadata(owner, generateName=f"{name_of(owner)}-"), "spec": required}
    return merged(merged({"spec": suggested}, settings["gpu_job_test_pod"]), own)


def _metadata(owner: KubeObject, **naming: str) -> dict[str, object]:
    reference = {"apiVersion": "batch/v1", "kind": "Job", "name": name_of(owner), "uid": owner["metadata"]["uid"]}
    return {**naming, "labels": {LABEL: name_of(owner)}, "ownerReferences": [reference]}


def _device_class(request: Request) -> str:
    return request.resource.partition("/")[0]


def _template_name(owner: KubeObject, request: Request) -> str:
    return f"{name_of(owner)}-{_device_class(request).partition('.')[0]}-{request.cards}"
