"""What a bundle keeps of the cluster's objects: the fields that validation reads, and no other.

A check that reads another field adds it here. The tests of validation judge each case from a bundle too.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping

from ...module_utils._base.errors import GpuError
from .._intent.documents import load_yaml
from .._k8s.objects import KubeObject, annotations_of, gpu_requests, is_active, only
from .._k8s.runtime_class import SET_AS_DEFAULT
from .._k8s.trimmed_pods import STATIC_POD_HASH, VARIABLES, name_only, trimmed
from .._nvidia.hami import REGISTER_ANNOTATION
from .._text.redaction import may_be_credential
from .._validate.checks.access import OPERATOR_ACCEPTS_VARIABLE
from .._validate.checks.jobs import NOT_REGISTERED
from .._validate.node_jobs import is_gpu_pod, is_rejected, start_error

METADATA = ("name", "namespace", "uid", "generation", "labels", "ownerReferences", "deletionTimestamp")
ANNOTATIONS = ("gpufleet.cluster/", REGISTER_ANNOTATION, "deprecated.daemonset.template.generation")
# Of NVIDIA's own programs. None of them can be a credential.
SETTINGS = (
    *(*VARIABLES, *SET_AS_DEFAULT, OPERATOR_ACCEPTS_VARIABLE, "MIG_STRATEGY", "NODE_LABEL"),
    *("CONFIG_FILE", "CONFIG_FILE_SRCDIR", "DEFAULT_CONFIG", "FALLBACK_STRATEGIES"),
)
FLAG = re.compile(r"(?<!\S)--?(?:mig-strategy|config-file|device-list-strategy)[= ]\S+")
PLUGIN_CONFIG = ("version", "flags", "resources", "sharing", "imex")
CONTAINERS = ("initContainers", "containers")


def of_node(node: KubeObject) -> KubeObject:
    spec = only(node.get("spec", {}), "unschedulable", "taints")
    if provider := node.get("spec", {}).get("providerID"):  # the rest names the machine and its account
        spec["providerID"] = f"{provider.partition('://')[0]}://"
    status = only(node.get("status", {}), "capacity", "allocatable", "conditions", "nodeInfo", "addresses")
    return {"metadata": _metadata(node), "spec": spec, "status": status}


def of_workload(item: KubeObject) -> KubeObject:
    whole = item["spec"]["template"]["spec"]
    spec = only(whole, "nodeSelector", "affinity", "tolerations", "runtimeClassName")
    spec["volumes"] = [only(volume, "name", "configMap") for volume in whole.get("volumes") or ()]
    for kind in CONTAINERS:
        spec[kind] = [_of_container(container) for container in whole.get(kind) or ()]
    return {
        "metadata": _metadata(item),
        "spec": {**only(item["spec"], "selector"), "template": {"spec": spec}},
        "status": {name: count for name, count in item.get("status", {}).items() if isinstance(count, int)},
    }


def of_pod(pod: KubeObject, is_nvidia_s: bool, card_users: Collection[str]) -> KubeObject | None:
    """None for one that has nothing to do with GPUs."""
    if is_nvidia_s or is_gpu_pod(pod) or (is_active(pod) and gpu_requests(pod)):
        kept = trimmed(pod)
        for container in (container for kind in CONTAINERS for container in kept["spec"][kind]):
            container["env"] = _settings(container)
        spec = {**kept["spec"], "volumes": []}
        if is_nvidia_s:
            return {**kept, "spec": spec}
        spec = {key: value for key, value in spec.items() if key not in ("affinity", "nodeSelector")}
        metadata = {**name_only(pod)["metadata"], **only(pod["metadata"], "creationTimestamp")}
        return {"metadata": metadata, "spec": spec, "status": _of_job_status(pod)}
    if (annotations_of(pod).get(STATIC_POD_HASH) or pod["metadata"].get("uid")) in card_users:
        return {**name_only(pod), "spec": {**only(pod["spec"], "nodeName"), "containers": []}}
    return None


def of_config_map(item: KubeObject) -> KubeObject:
    data = {key: _plugin_config(text) for key, text in item.get("data", {}).items()}
    return {"metadata": only(item["metadata"], "name", "namespace"), "data": data}


def of_event(event: KubeObject, is_of_job: bool) -> KubeObject:
    """One about a user's pod may quote its command."""
    kept = {"metadata": {}, "involvedObject": only(event["involvedObject"], "name", "uid")}
    is_read = not is_of_job or NOT_REGISTERED.search(event.get("message", ""))
    return {**kept, **only(event, "lastTimestamp", "eventTime"), "message": event.get("message", "") if is_read else ""}


def of_claim(claim: KubeObject) -> KubeObject:
    status = claim.get("status") or {}
    devices = only((status.get("allocation") or {}).get("devices") or {}, "results")
    kept = {**only(status, "reservedFor"), "allocation": {"devices": devices}}
    return {"metadata": only(claim["metadata"], "name", "namespace"), "status": kept}


def with_fields(item: KubeObject, *fields: str) -> KubeObject:
    return {"metadata": _metadata(item), **only(item, *fields)}


def credentials_in(spec: KubeObject) -> Iterator[str]:
    """The variables of a pod that its own logs and messages may repeat."""
    for container in (container for kind in CONTAINERS for container in spec.get(kind) or ()):
        for variable in container.get("env") or ():
            if variable["name"] not in SETTINGS and may_be_credential(variable["name"], variable.get("value") or ""):
                yield variable["value"]


def _metadata(item: KubeObject) -> KubeObject:
    annotations = {key: value for key, value in annotations_of(item).items() if key.startswith(ANNOTATIONS)}
    return {**only(item["metadata"], *METADATA), "annotations": annotations}


def _of_job_status(pod: KubeObject) -> KubeObject:
    """Without what the job itself wrote as it ended."""
    whole = pod.get("status") or {}
    status = only(whole, "phase", "startTime", "extendedResourceClaimStatus")
    if is_rejected(pod):
        status |= only(whole, "reason", "message")
    for kind in ("initContainerStatuses", "containerStatuses"):
        status[kind] = [{"state": _of_job_state(container)} for container in whole.get(kind) or ()]
    return status


def _of_job_state(container: KubeObject) -> KubeObject:
    if words := start_error(container):
        return {"waiting": {"reason": "RunContainerError", "message": words}}
    return {name: only(details, "finishedAt") for name, details in (container.get("state") or {}).items()}


def _of_container(container: KubeObject) -> KubeObject:
    command = list(container.get("command") or ())
    return {
        **only(container, "name", "image", "securityContext"),
        "command": [word if len(word.split()) == 1 else "sh" for word in command[:1]],
        "args": FLAG.findall(" ".join([*command, *(container.get("args") or ())])),
        "env": _settings(container),
        "volumeMounts": [only(mount, "name", "mountPath", "subPath") for mount in container.get("volumeMounts") or ()],
    }


def _settings(container: KubeObject) -> list[KubeObject]:
    kept = (variable for variable in container.get("env") or () if variable["name"] in SETTINGS)
    return [{"name": each["name"], "valueFrom": {}} if "valueFrom" in each else each for each in kept]


def _plugin_config(text: str) -> str:
    """Without its comments. Any other text keeps only its shape, and so fails as it did."""
    try:
        document = load_yaml(text)
    except GpuError:
        return re.sub(r"\w", "x", text)
    if isinstance(document, Mapping):
        return json.dumps({key: value if key in PLUGIN_CONFIG else None for key, value in document.items()})
    return "" if document is None else "x"
