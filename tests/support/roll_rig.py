"""The roll's Python on the light tier, with no Ansible and no Helm. One DaemonSet stands in for the chart."""

import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_control import NodeControl
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import wanted_marks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.roll import Roll
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client

from lab.light import NODES, PODS, Kubelets, light_cluster
from lab.light.programs import IMAGE
from support.cases import settings, survey
from support.records import add_toolkit, working_record
from support.runs import plan_of

NAMESPACE, RELEASE = "nvidia-device-plugin", "nvdp"
ROLL, RELEASE_LABEL = "gpufleet.cluster/roll", "gpufleet.cluster/release"
FENCE, REPAIR_NOTES = (
    "gpufleet.cluster/sick",
    ("gpufleet.cluster/fence", "gpufleet.cluster/cures", "gpufleet.cluster/cards"),
)
CLOSED = "gpufleet.cluster/unchanged"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
WORKLOADS = {
    "Deployment": "/apis/apps/v1/namespaces/default/deployments",
    "DaemonSet": "/apis/apps/v1/namespaces/default/daemonsets",
    "Job": "/apis/batch/v1/namespaces/default/jobs",
}
ANY_TAINT = [{"operator": "Exists"}]
CARDS = 8
OPEN = {"gpu_isolation": False, "nvidia_container_toolkit_default_runtime": False}


def soon(condition, what):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.02)
    return result


class Wire(client.Kube):
    """The real client. `intercept(method, path, body, send)` may answer in place of the server, or act around it."""

    def __init__(self, cluster, intercept=None):
        super().__init__(str(cluster.kubeconfig), None, has_answered=True)
        self.intercept, self.answers = intercept, []

    def _send(self, method, target, body):
        def send():
            return client.Kube._send(self, method, target, body)

        status, text = self.intercept(method, urlsplit(target).path, body, send) if self.intercept else send()
        self.answers.append(text)
        return status, text


def is_eviction(path, body):
    return path.endswith("/eviction") and not body["deleteOptions"]["dryRun"]


class Rig:
    def __init__(self, cluster, names):
        self.cluster, self.names, self.kubelets = cluster, names, Kubelets(cluster)
        self.facts = {name: working_record(["1eb8"] * CARDS, "580.95.05", name) for name in names}
        cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        container = {"name": "plugin", "image": IMAGE, "command": ["nvidia-device-plugin"]}
        spec = {"nodeSelector": {RELEASE_LABEL: RELEASE}, "tolerations": ANY_TAINT, "containers": [container]}
        plugin = _workload("plugin", spec)
        plugin["metadata"]["annotations"] = {"meta.helm.sh/release-name": RELEASE}
        cluster.call("POST", f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets", plugin)
        for name, facts in self.facts.items():
            add_toolkit(facts)
            self.kubelets.add_node(name, lambda facts=facts: facts, node_info={"bootID": facts["system"]["boot_id"]})
        self._marks = {name: wanted_marks(self.survey(name), RELEASE) for name in names}
        self.reset()

    def reset(self):
        """Every node offers its GPUs, and no job is left."""
        for path in (BUDGETS, *WORKLOADS.values()):
            self.cluster.call("DELETE", path, {"propagationPolicy": "Background"})
        for name, marks in self._marks.items():
            self.kubelets.set_down(name, False)
            annotations = marks["annotations"] | dict.fromkeys((ROLL, *REPAIR_NOTES))
            metadata = {"labels": marks["labels"], "annotations": annotations}
            self.patch(name, {"metadata": metadata, "spec": {"unschedulable": None, "taints": None}})

        def has_no_pods():
            return not self.cluster.call("DELETE", PODS, {"gracePeriodSeconds": 0})["items"]

        soon(has_no_pods, "the jobs to end")
        soon(lambda: all(map(offers_gpus, self.nodes().values())), "the nodes to offer their GPUs")

    def survey(self, name, **variables):
        """With gpu_isolation=True, the node has a change that needs its GPUs idle."""
        return survey(self.facts[name], name, **OPEN | variables)

    def plan(self, surveys, batch=1, kube=None, skips_unconsented=False):
        """As site.yml with the tag toolkit makes it, which asks nothing of Helm."""
        chosen = settings(gpu_roll_batch=batch, gpu_skip_unconsented=skips_unconsented)
        return plan_of("site", surveys, chosen, kube or Wire(self.cluster), tags=["toolkit"])

    def roll(self, batch=1, kube=None, say=print):
        return Roll(NodeControl(kube or Wire(self.cluster), settings()), batch, keep_claim=lambda: None, say=say)

    def node(self, name):
        return self.cluster.call("GET", f"{NODES}/{name}")

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.cluster.items(NODES)}

    def patch(self, name, patch):
        self.cluster.call("PATCH", f"{NODES}/{name}", patch)

    def cordoned(self):
        return [name for name, node in self.nodes().items() if node["spec"].get("unschedulable")]

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.cluster.items(PODS)}

    def add_pod(self, name, node, gpus=1, metadata=None, **spec):
        """A bare pod with the label job=NAME."""
        pod = {
            "metadata": {"name": name, "labels": {"job": name}, **(metadata or {})},
            "spec": {**_job(gpus), "nodeName": node, **spec},
        }
        self.cluster.call("POST", PODS, pod)

    def add_workload(self, kind, name, node, gpus=1, pod_spec=None, **spec):
        pod = {**_job(gpus), "nodeSelector": {"kubernetes.io/hostname": node} if node else {}, **(pod_spec or {})}
        workload = _workload(name, pod, **spec)
        if kind == "Job":
            del workload["spec"]["selector"]
            pod["restartPolicy"] = "Never"
        self.cluster.call("POST", WORKLOADS[kind], workload)
        self.wait_for_pods(name, spec.get("replicas", 1))

    def wait_for_pods(self, job, count=1):
        def running():
            pods = self.cluster.items(f"{PODS}?labelSelector=job%3D{job}&fieldSelector=status.phase%3DRunning")
            return len(pods) == count

        soon(running, f"the pods of {job}")

    def add_budget(self, job, least=1, name=None):
        path, spec = f"{BUDGETS}/{name or job}", {"minAvailable": least, "selector": {"matchLabels": {"job": job}}}
        self.cluster.call("POST", BUDGETS, {"metadata": {"name": name or job}, "spec": spec})
        soon(lambda: self.cluster.call("GET", path)["status"]["currentHealthy"] >= least, "the budget's count")


def offers_gpus(node):
    return node["status"]["allocatable"].get("nvidia.com/gpu", "0") != "0"


def _job(gpus):
    return {"containers": [{"name": "job", "image": IMAGE, "resources": {"limits": {"nvidia.com/gpu": gpus}}}]}


def _workload(name, pod_spec, **spec):
    template = {"metadata": {"labels": {"job": name}}, "spec": pod_spec}
    return {
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"job": name}}, "template": template, **spec},
    }


@contextmanager
def roll_rig(*names):
    with light_cluster(controllers=True) as cluster, pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "POLL_SECONDS", 0.02)
        yield Rig(cluster, names)
