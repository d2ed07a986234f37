"""Looking at the lab through kubectl and ssh, never through the collection."""

import json
from contextlib import contextmanager

from lab import faults, fleet
from lab.cluster import kubectl
from lab.process import wait_until

T4, GTX, A100 = "gpu-t4", "gpu-1080ti", "gpu-a100"
NAMESPACE = "nvidia-device-plugin"


def on(node, command):
    return fleet.running(node).run(command).strip()


def get(*arguments):
    return json.loads(kubectl("get", *arguments, "-o", "json"))


def apply(*items):
    kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def offers(node):
    allocatable = get("node", node)["status"]["allocatable"]
    return {
        name[11:]: int(count) for name, count in allocatable.items() if name.startswith("nvidia.com/") and count != "0"
    }


def labels(node):
    return get("node", node)["metadata"]["labels"]


def cordoned():
    return [node["metadata"]["name"] for node in get("nodes")["items"] if node["spec"].get("unschedulable")]


def boot_id(node):
    return on(node, "cat /proc/sys/kernel/random/boot_id")


def reboot(node):
    before = boot_id(node)
    on(node, "systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
    wait_until(lambda: boot_id(node) != before and on(node, "systemctl is-active kubelet"), f"{node} to come back")


def plugin_pods(node):
    """Each pod's identity, with how often its main container has started over."""
    pods = get("pods", "-n", NAMESPACE, "--field-selector", f"spec.nodeName={node}")["items"]
    return {
        (pod["metadata"]["uid"], status["name"], status["restartCount"])
        for pod in pods
        for status in pod["status"]["containerStatuses"]
        if status["name"].endswith("-ctr")
    }


def job_spec(node=None, resource="gpu", count=1):
    container = {
        "name": "job",
        "image": "registry.lab/standin:1",
        "command": ["gpu-job", "3600"],
        "resources": {"limits": {f"nvidia.com/{resource}": count}},
    }
    return {
        "terminationGracePeriodSeconds": 2,
        "nodeSelector": {"kubernetes.io/hostname": node} if node else {},
        "containers": [container],
    }


def submit(name, node, resource="gpu", count=1, **spec):
    metadata = {"name": name, "labels": {"job": name}}
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": job_spec(node, resource, count) | spec})


def run_job(name, node, resource="gpu", count=1, **spec):
    """Return what nvidia-smi lists inside the pod."""
    submit(name, node, resource, count, **spec)
    wait_until(lambda: "GPU 0" in kubectl("logs", name), f"the pod {name} to see its GPU", 60)
    return kubectl("logs", name)


def why_pending(name):
    def message():
        conditions = get("pod", name)["status"].get("conditions", ())
        return "".join(each.get("message", "") for each in conditions if each["type"] == "PodScheduled")

    wait_until(message, f"the scheduler to refuse {name}", 30)
    return message()


def running_jobs():
    pods = get("pods")["items"]
    return sorted(
        pod["metadata"]["name"]
        for pod in pods
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
    )


def delete_jobs():
    kubectl("delete", "deployments,jobs,poddisruptionbudgets,pods", "--all")


def budget(job, minimum):
    spec = {"minAvailable": minimum, "selector": {"matchLabels": {"job": job}}}
    apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": job}, "spec": spec})


@contextmanager
def fault(node, name):
    faults.inject(fleet.running(node), name)
    try:
        yield
    finally:
        faults.mend(fleet.running(node), name)


def mismatch_driver(node):
    """For a run to mend."""
    faults.inject(fleet.running(node), "driver-mismatch")
