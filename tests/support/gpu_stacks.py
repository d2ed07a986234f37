"""Clusters that other installs serve, written as plain objects, and what validation says of them.

The objects have the names of upstream's manifests, and are valid in a real API server. No controller has touched them.
"""

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate

from support.api import LONG_AGO, Api, variables, without_ssh
from support.cases import settings

GPU = "nvidia.com/gpu"
NAMESPACE = "gpu-system"
PLUGIN_IMAGE = "registry.example/nvidia/k8s-device-plugin:v0.17.4"
RUNNING = {"ready": True, "state": {"running": {"startedAt": LONG_AGO}}}
WORKING = {**RUNNING, "ready": False}  # it runs, and has not come to its end or its probe
DONE = {"ready": True, "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
NOT_YET = {"ready": False, "state": {"waiting": {"reason": "PodInitializing"}}}


def crashing(restarts=7, **run):
    last = {"terminated": {"exitCode": 1, "reason": "Error", **run}}
    state = {"waiting": {"reason": "CrashLoopBackOff"}}
    return {"ready": False, "restartCount": restarts, "state": state, "lastState": last}


def never_started(message):
    return crashing(exitCode=128, reason="StartError", message=message)


def container(name, image="registry.example/tool:1", env=None, **more):
    return {"name": name, "image": image, "env": variables(env), **more}


def gfd_labels(count, product="Tesla-T4", **more):
    labels = {"count": str(count), "product": product, "replicas": "1", "sharing-strategy": "none", **more}
    return {f"{GPU}.{key}": value for key, value in labels.items()}


def requires(key, operator="Exists", *values):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


class Stack(Api):
    def __init__(self):
        super().__init__()
        self.warnings = []  # those that are about no one node

    def node(self, name="node1", offers=None, labels=None, taints=(), capacity=None, annotations=None, **node_info):
        """`offers` is a count of nvidia.com/gpu, or a map of resources."""

        def resources(given):
            counts = given if isinstance(given, dict) else {} if given is None else {GPU: given}
            return {"cpu": "8", "pods": "110", **{resource: str(count) for resource, count in counts.items()}}

        status = {"allocatable": resources(offers), "capacity": resources(capacity or offers), "nodeInfo": node_info}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        spec = {"taints": [{"key": key, "value": value, "effect": "NoSchedule"} for key, value in dict(taints).items()]}
        metadata = {"name": name, "labels": dict(labels or {}), "annotations": annotations or {}}
        return self.add("nodes", {"metadata": metadata, "spec": spec, "status": status})

    def workload(self, name, *containers, init=(), kind="daemonsets", **spec):
        spec = {"containers": list(containers), "initContainers": list(map(container, init)), **spec}
        template = {"metadata": {"labels": {"app": name}}, "spec": spec}
        metadata = {"name": name, "namespace": NAMESPACE, "uid": name}
        selector = {"matchLabels": {"app": name}}
        return self.add(kind, {"metadata": metadata, "spec": {"selector": selector, "template": template}})

    def place(self, daemonset, node="node1", states=None):
        """Containers run unless `states` says otherwise. Those after an unfinished init container wait."""
        name = daemonset["metadata"]["name"]
        pod = self.bare_pod(name, daemonset["spec"]["template"]["spec"], node, states)
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": name, "controller": True}
        pod["metadata"]["ownerReferences"] = [owner]
        return pod

    def bare_pod(self, app, spec, node="node1", states=None):
        status, is_blocked = {"initContainerStatuses": [], "containerStatuses": []}, False
        for kind, usual in (("initContainer", DONE), ("container", RUNNING)):
            for entry in spec.get(f"{kind}s", ()):
                state = NOT_YET if is_blocked else (states or {}).get(entry["name"], usual)
                is_blocked = is_blocked or (kind == "initContainer" and state != DONE)
                identity = {"name": entry["name"], "image": entry["image"], "imageID": "", "restartCount": 0}
                status[f"{kind}Statuses"].append({**identity, **state})
        is_ready = all(entry["ready"] for entry in status["containerStatuses"])
        status["phase"] = "Pending" if is_blocked else "Running"
        status["conditions"] = [{"type": "Ready", "status": str(is_ready)}]
        metadata = {"name": f"{app}-{node}", "namespace": NAMESPACE, "uid": f"{app}-{node}", "labels": {"app": app}}
        return self.add("pods", {"metadata": metadata, "spec": {**spec, "nodeName": node}, "status": status})

    def says(self, pod, name, text, previous=False):
        self.logs[pod["metadata"]["name"], name, previous] = text

    def static_plugin(self, env=None, image=PLUGIN_IMAGE, **spec):
        return self.workload(
            "nvidia-device-plugin-daemonset", container("nvidia-device-plugin-ctr", image, env), **spec
        )

    def google_plugin(self, **spec):
        name = "nvidia-gpu-device-plugin"
        main = container(name, f"registry.example/gke-release/{name}:1", command=[f"/usr/bin/{name}"])
        affinity = requires("cloud.google.com/gke-accelerator")
        return self.workload(name, main, affinity=affinity, tolerations=[{"operator": "Exists"}], **spec)

    def hami(self):
        image = "registry.example/projecthami/hami:v2.7.0"
        main = container("device-plugin", image, command=["nvidia-device-plugin", "--config-file=/device-config.yaml"])
        return self.workload("hami-device-plugin", main, container("vgpu-monitor", image), nodeSelector={"gpu": "on"})

    def dra_driver(self, name="gpus"):
        main = container(name, "registry.example/dra-driver-nvidia-gpu:v0.5.0", command=["bash", "-c"])
        return self.workload("dra-kubelet-plugin", main, nodeSelector={f"{GPU}.present": "true"})

    def resource_slice(self, devices, node="node1"):
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        listed = [{"name": f"gpu-{index}"} for index in range(devices)]
        spec = {"driver": "gpu.nvidia.com", "nodeName": node, "pool": pool, "devices": listed}
        return self.add("resourceslices", {"metadata": {"name": f"{node}-gpus"}, "spec": spec})

    def operator(self, node, parts=("toolkit", "validator", "plugin", "gfd"), **states):
        """Label the Node, and place each part's pod with the states given under its name. None places no pod."""
        pods = {}
        for part in parts:
            name, label, main, init = OPERANDS[part]
            selector = {f"{GPU}.deploy.{label}": "true"}
            node["metadata"]["labels"] |= {f"{GPU}.present": "true", **selector}
            runtime = {} if part in ("driver", "toolkit") else {"runtimeClassName": "nvidia"}
            daemonset = self.workload(name, main, init=init, nodeSelector=selector, **runtime)
            if states.get(part, {}) is not None:
                pods[part] = self.place(daemonset, node["metadata"]["name"], states.get(part))
        return pods

    def operator_test(self, app, step, state):
        return self.bare_pod(
            app, {"initContainers": [container(step)], "containers": [container(app)]}, states={step: state}
        )

    def verdicts(self, *surveys):
        """By Node. With no survey, as with only a kubeconfig."""
        surveys = surveys or [without_ssh(every_gpu_node=True)]
        return {
            host.survey["host"]: host
            for host in validate(self, settings(gpu_validate_timeout=0), surveys, False, warn=self.warnings.append)
        }

    def findings(self, *surveys, node="node1"):
        found = self.verdicts(*surveys)[node].verdict.findings
        return {finding.id: finding for finding in found if finding.id != "host.not-checked"}

    def error(self, *surveys, node="node1"):
        errors = [finding for finding in self.findings(*surveys, node=node).values() if finding.severity == "error"]
        assert len(errors) <= 1
        return errors[0] if errors else None


VALIDATOR_STEPS = ("driver-validation", "toolkit-validation", "cuda-validation", "plugin-validation")
# By part: the DaemonSet, the end of its label, its main container and its init containers.
OPERANDS = {
    "driver": ("nvidia-driver-daemonset", "driver", container("nvidia-driver-ctr"), ["k8s-driver-manager"]),
    "toolkit": ("nvidia-toolkit", "container-toolkit", container("nvidia-container-toolkit-ctr"), VALIDATOR_STEPS[:1]),
    "validator": ("validator", "operator-validator", container("nvidia-operator-validator"), VALIDATOR_STEPS),
    "plugin": ("plugin", "device-plugin", container("nvidia-device-plugin", PLUGIN_IMAGE), ["toolkit-validation"]),
    "gfd": ("gfd", "gpu-feature-discovery", container("gpu-feature-discovery", PLUGIN_IMAGE), ["toolkit-validation"]),
}
