"""The smoke test, against an API server that plays out a list of pod statuses."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import access_annotation
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.smoke import smoke_test
from support.api import Api
from support.cases import settings

GPU = "nvidia.com/gpu"
CARD = "GPU 0: NVIDIA A100 (UUID: GPU-1)\n"
INSTANCE = "  MIG 1g.5gb      Device  0: (UUID: MIG-1)\n"
PASSED = {"phase": "Succeeded"}
NOT_ADMITTED = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy devices present"}
NO_ROOM = {
    "phase": "Pending",
    "conditions": [{"type": "PodScheduled", "status": "False", "message": f"0/1 nodes: 1 Insufficient {GPU}."}],
}


class Cluster(Api):
    """Each list of the smoke pods gives the next status, and the last one stays. A function may change the cluster."""

    def __init__(self, *statuses, labels=None, listing=CARD):
        super().__init__()
        self.listing = listing
        self.statuses, self.created, self.smoke_pods = list(statuses), [], {}
        node = {"metadata": {"name": "node1", "labels": labels}, "spec": {}, "status": {"allocatable": {GPU: "1"}}}
        self.node = self.add("nodes", node)

    def _send(self, method, target, body):
        if method == "POST":
            self.created.append(body["spec"])
            pod = {**body, "metadata": {"name": f"smoke-{len(self.created)}"}}
            self.smoke_pods[pod["metadata"]["name"]] = pod
            return 201, json.dumps(pod)
        if method == "DELETE":
            return 200, json.dumps(self.smoke_pods.pop(target.partition("?")[0].rpartition("/")[2]))
        if "/log?container=cards" in target:
            return (200, self.listing) if self.listing else (403, "{}")
        if "smoke-test" not in target:
            return super()._send(method, target, body)
        status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
        status = status(self) if callable(status) else status
        return 200, json.dumps(
            {"metadata": {}, "items": [{**pod, "status": status} for pod in self.smoke_pods.values()]}
        )

    def run_pod(self, container, **spec):
        self.add(
            "pods", {"metadata": {"name": "pod"}, "spec": {"nodeName": "node1", "containers": [container], **spec}}
        )

    def outcome(self, **variables):
        (outcome,) = smoke_test(self, settings(gpu_validate_timeout=300, **variables), [self.node]).values()
        assert not self.smoke_pods
        return outcome


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    slept = []
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))


@pytest.mark.parametrize("runtime_class", [None, "nvidia", "nvidia-cdi"])
def test_on_another_s_node_the_pod_has_the_plugin_s_runtime_class(runtime_class):
    cluster = Cluster(PASSED)
    cluster.run_pod({"name": "nvidia-device-plugin-ctr"}, runtimeClassName=runtime_class)
    assert (cluster.outcome().summary, cluster.created[0]["runtimeClassName"]) == ("passed", runtime_class)


@pytest.mark.parametrize(
    ("driver", "asked", "tag"),
    [("580", None, "cuda12.5.0"), ("470", None, "cuda11.7.1"), ("", None, "cuda12.5.0"), ("470", "own:1", "own:1")],
)
def test_the_default_image_suits_the_driver(driver, asked, tag):
    cluster = Cluster(PASSED, labels={"nvidia.com/cuda.driver.major": driver})
    cluster.outcome(gpu_validate_smoke_image=asked)
    assert tag in cluster.created[0]["containers"][0]["image"]


@pytest.mark.parametrize("refusal", [NOT_ADMITTED, {"phase": "Failed", "reason": f"OutOf{GPU}"}])
def test_a_pod_that_arrives_while_the_plugin_registers_is_tried_again(refusal):
    cluster = Cluster(refusal, {"phase": "Pending"}, PASSED)
    assert (cluster.outcome().summary, len(cluster.created)) == ("passed", 2)


@pytest.mark.parametrize("statuses", [[NOT_ADMITTED], [NOT_ADMITTED, {"phase": "Pending"}]])
def test_one_that_is_never_admitted_points_to_the_plugin_and_not_to_the_image(statuses):
    cluster = Cluster(*statuses)
    finding = cluster.outcome().finding
    assert len(cluster.created) <= 6
    assert "no healthy devices" in finding.message
    assert "device plugin" in finding.next


def test_a_pod_that_ran_and_failed_is_not_tried_again():
    ended = {"state": {"terminated": {"reason": "Error", "message": "no CUDA"}}}
    cluster = Cluster({"phase": "Failed", "containerStatuses": [ended]}, PASSED)
    assert (cluster.outcome().finding.message, len(cluster.created)) == ("the CUDA pod is Failed: Error no CUDA", 1)


def test_a_node_is_busy_when_a_waiting_pod_took_the_gpu():
    def taken(cluster):
        cluster.run_pod({"name": "job", "resources": {"limits": {GPU: "1"}, "requests": {GPU: "1"}}})
        return NO_ROOM

    assert Cluster(taken, PASSED).outcome() == ("busy, not run", None)


def test_a_node_that_offers_nothing_for_a_moment_is_waited_for_and_not_called_busy():
    def withdrawn(cluster):
        cluster.node["status"]["allocatable"][GPU] = "0"
        return NO_ROOM

    assert Cluster(withdrawn, PASSED).outcome().summary == "passed"
    assert Cluster(withdrawn).outcome().summary == "failed"


@pytest.mark.parametrize(("needs_class", "runtime_class"), [(False, None), (True, "nvidia")])
def test_the_pod_is_an_ordinary_one_that_tries_for_every_card(needs_class, runtime_class):
    cluster = Cluster(PASSED)
    cluster.node["metadata"]["annotations"] = access_annotation({"needs_class": needs_class, "is_open": False})
    cluster.run_pod({"name": "nvidia-device-plugin-ctr"}, runtimeClassName="nvidia")
    cluster.outcome()
    (spec,) = cluster.created
    assert spec["runtimeClassName"] == runtime_class
    assert spec["initContainers"][0]["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]


@pytest.mark.parametrize(
    ("listing", "finding"),
    [
        (CARD + INSTANCE, None),
        (CARD * 4, "workload.wrong-cards"),
        (CARD + INSTANCE * 2, "workload.wrong-cards"),
        ("No devices found.\n", "workload.wrong-cards"),
        (None, "workload.failed"),
    ],
)
def test_a_pod_passes_only_if_it_is_seen_to_have_exactly_its_card(listing, finding):
    found = Cluster(PASSED, listing=listing).outcome().finding
    assert (found and found.id) == finding


def test_a_pod_that_gets_no_driver_says_so():
    failed = {"ready": False, "state": {"terminated": {"reason": "StartError", "message": "nvidia-smi: not found"}}}
    waiting = {"state": {"waiting": {"reason": "PodInitializing"}}}
    cluster = Cluster({"phase": "Failed", "initContainerStatuses": [failed], "containerStatuses": [waiting]})
    assert "nvidia-smi: not found" in cluster.outcome().finding.message
