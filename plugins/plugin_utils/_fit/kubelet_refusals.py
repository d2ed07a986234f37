"""What kubelet's words mean when it turns away a job's pod, or cannot give it its devices."""

from __future__ import annotations

import re

from .._cluster.nvidia_workloads import DRA
from .._k8s.objects import KubeObject, gpu_requests, pod_requests
from .nodes import Node, pod_name
from .results import Cause

VALIDATE = "Run validate.yml to check the node."
TOO_FEW = re.compile(r"requested number of devices unavailable(?: for ([\w./-]*\w))?")
UNKNOWN_DRIVER = re.compile(r"DRA driver (\S+) is not registered|plugin name (\S+) not found in the list of registered")
REJECTIONS = {
    r"maximum request size for shared resources is 1": (
        "the node's cards are shared, and the device plugin gives a container at most one share",
        "Ask for 1, or select nodes whose cards are not shared.",
    ),
    r"no healthy devices present|cannot allocate unregistered device": (
        "kubelet had no healthy GPU when it admitted the pod, as just after a reboot, before the device plugin is up",
        f"Delete the pod: it is never started again. If its replacement fails too, the node is at fault. {VALIDATE}",
    ),
    r"OutOfnvidia\.com/": (
        "kubelet had fewer free GPUs than the pod asks for",
        "Delete the pod. If it sets nodeName, use a nodeSelector, so that it waits its turn. "
        f"If not, the node may have lost a card. {VALIDATE}",
    ),
    r"Predicate NodeAffinity failed|^NodeAffinity": (
        "the node's labels no longer match the pod's selector. Sharing adds -SHARED to nvidia.com/gpu.product",
        "Compare the selector with `kubectl get node --show-labels`, correct it, and create the pod again.",
    ),
    r"Topology ?Affinity ?Error": (
        "kubelet's Topology Manager found no NUMA node with all the GPUs and CPUs that it asks for. The scheduler "
        "counts only the whole node, and may send the next pod there too",
        "Ask for no more than one socket has free, or keep smaller pods off these nodes. To let a pod span sockets, "
        "set topologyManagerPolicy to best-effort in kubelet's config.",
    ),
    r"SMTAlignmentError": (
        "kubelet's CPU Manager gives out only whole cores, and the pod's CPUs do not add up to whole cores",
        "Ask for a number of CPUs that is a multiple of the threads in a core, which is usually 2.",
    ),
}


def rejection(said: str, pod: KubeObject, node: Node | None) -> Cause | None:
    """For a pod that has failed before it started."""
    if node and (match := TOO_FEW.search(said)):
        resource = match[1] or next(iter(gpu_requests(pod)), "GPUs")
        return _too_few(resource, pod_requests(pod["spec"])[resource], node, said)
    for pattern, (cause, cure) in REJECTIONS.items():
        if re.search(pattern, said):
            return {"cause": f"{cause} ({said})", "cure": cure}
    return None


def device_failure(said: str, pod: KubeObject, node: Node | None) -> Cause | None:
    """For a pod that kubelet keeps trying to start."""
    where = pod["spec"].get("nodeName")
    if match := UNKNOWN_DRIVER.search(said):
        driver = match[1] or match[2]
        cause = f"kubelet on {where} does not know the DRA driver {driver} ({said})"
        return {"cause": cause, "cure": _dra_plugin_cure(driver, node, "so that it registers again")}
    if re.search(r"ResourceClaim.*could not find the requested resource", said):
        return {
            "cause": f"kubelet on {where} asks for claims in a version of DRA's API that is not served ({said})",
            "cure": "Upgrade kubelet on the node to the control plane's version. Until then, add "
            "resource.k8s.io/v1beta1=true to the API server's --runtime-config.",
        }
    if re.search(r"NodePrepareResources?\b|error preparing devices", said):
        named = re.search(r"(compute-domain|gpu)\.nvidia\.com", said)
        cure = _dra_plugin_cure(named[0] if named else "", node, "if it hangs")
        return {"cause": f"the DRA driver on {where} cannot prepare its devices ({said})", "cure": cure}
    if gpu_requests(pod) and re.search(r"unresolvable CDI devices management\.nvidia\.com/gpu=(?!all)", said):
        return {
            "cause": "NVIDIA's runtime looked for its card in the CDI spec of the GPU Operator's own pods, which "
            "names no single card",
            "cure": "Take runtimeClassName out of the pod's spec, and set the device plugin's DEVICE_LIST_STRATEGY "
            "to cdi-cri, so that the plugin's own CDI spec is used.",
        }
    return None


def _too_few(resource: str, asked: int, node: Node, said: str) -> Cause:
    if lost := node.lost(resource):
        cause = f"the node {node.name} has lost {lost} of its {resource} ({said})"
        return {"cause": cause, "cure": f"Create the pod again. {VALIDATE}"}
    if node.free[resource] < asked:
        return {
            "cause": f"the node {node.name} has only {node.free[resource]} {resource} free ({said})",
            "cure": "Create the pod again. If it sets nodeName, use a nodeSelector, so that it waits its turn.",
        }
    return {
        "cause": f"the node {node.name} has {node.free[resource]} {resource} free and none unhealthy, so kubelet's "
        f"own list of the devices in use may be stale ({said})",
        "cure": f"Restart kubelet on {node.name}, which leaves running pods alone, and create the pod again. "
        "If no other pod was turned away, try the pod first: an earlier one may still have been ending.",
    }


def _dra_plugin_cure(driver: str, node: Node | None, when: str) -> str:
    plugin = node.programs.get(DRA) if node and (not driver or driver.endswith(".nvidia.com")) else None
    if plugin is None:
        return (
            f"Find the DRA driver's kubelet plugin pod on that node, read its log, and delete it {when}. If there is "
            "none, check the selector and the tolerations of its DaemonSet."
        )
    namespace, name = pod_name(plugin).split("/")
    wanted = "compute-domains" if driver.startswith("compute-domain") else "gpus"
    is_there = driver and any(container["name"] == wanted for container in plugin["spec"]["containers"])
    logs = f"kubectl logs -n {namespace} {name} {f'-c {wanted}' if is_there else '--all-containers'}"
    return f"Read the log of the DRA driver's kubelet plugin with `{logs}`, and delete that pod {when}."
