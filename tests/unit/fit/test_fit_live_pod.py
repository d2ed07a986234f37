"""gpu_fit_pod's explanations. A test that names a public report was written from it, in this project's words."""

from dataclasses import dataclass, field

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.cluster_reader import parse_pod_name
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.live_pod import explain_pod
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.report import render_pod
from support.workloads import GPU, container, custom, node, pod, replica_of, spec


@dataclass
class Evidence:
    logged: str = ""
    event: str = ""
    cdi: str = ""
    classes: dict = field(default_factory=dict)
    unread: list = field(default_factory=list)

    def log(self, pod, container, is_previous):
        return self.logged

    def warning_event(self, pod):
        return self.event

    def cdi_strategies(self, plugin_pod, node):
        return self.cdi

    def runtime_classes(self):
        return self.classes


def plugin(runtime_class="nvidia"):
    containers = [{"name": "nvidia-device-plugin-ctr"}]
    return pod({"nodeName": "gpu01", "runtimeClassName": runtime_class, "containers": containers}, "plugin")


def placed(pod_spec, phase="Running", **status):
    return pod({"nodeName": "gpu01", **pod_spec}) | {"status": {"phase": phase, **status}}


def explained(subject, nodes=None, others=(), **evidence):
    """Its causes, and all that is printed."""
    explanation, _cluster = explain_pod(subject, nodes or [node()], [subject, *others], Evidence(**evidence))
    return [cause["cause"] for cause in explanation["causes"]], "\n".join(render_pod(explanation))


def test_a_running_pod_that_lacks_the_runtime_class():
    """github.com/mudler/LocalAI/issues/2117: on k0s, nvidia-smi was missing until runtimeClassName was set."""
    log = "NVIDIA GPU detected\n/start.sh: line 52: nvidia-smi: command not found\n"
    causes, text = explained(placed(spec()), others=[plugin()], logged=log)
    assert len(causes) == 1
    assert "Add runtimeClassName: nvidia" in text
    assert "was given no driver or no card" in text


def test_a_notebook_that_lacks_the_runtime_class_is_warned_of_before_it_runs():
    """github.com/kubeflow/community-distribution/issues/2683: on k3s, a Notebook got a GPU and PyTorch saw none."""
    verdict = gpu_fit(custom("kubeflow.org/v1", "Notebook", template={"spec": spec()}), [node()], [plugin()])
    assert "without runtimeClassName: nvidia starts but sees no GPU" in verdict["warnings"][0]


def test_a_new_pod_that_waits_for_the_old_one_s_cards():
    """github.com/defilantech/LLMKube/issues/192: one pod on both cards of a node, and a rolling update."""
    old = replica_of("chat", "old", spec(2, nodeName="gpu01"))
    causes, text = explained(replica_of("chat", "new", spec(2)), [node(gpus=2)], [old])
    assert "a rolling update keeps the GPUs with the old pod default/chat-old-x" in causes[0]
    assert "Set strategy.type to Recreate" in text


def test_a_pipeline_s_pod_that_does_not_tolerate_the_gpu_nodes_taint():
    """github.com/elyra-ai/elyra/issues/2681: the GPU nodes were kept for notebooks."""
    kept = node(taints=[{"key": "odh/notebook", "value": "true", "effect": "NoSchedule"}])
    causes, text = explained(pod(spec()), [kept, node("plain", 0)])
    assert causes == [f"a pod of 1 {GPU}: there is room for none (gpu01: taint odh/notebook=true:NoSchedule)"]
    assert "would not fit on an empty cluster either" in text


def test_a_pod_that_kubelet_turned_away_for_a_lost_card():
    """github.com/kubernetes/kubernetes/issues/97131."""
    said = "Pod Allocate failed due to rpc error: error creating nvml.Device 5: nvml: GPU is lost, which is unexpected"
    causes, _text = explained(placed(spec(), "Failed", reason="UnexpectedAdmissionError", message=said))
    assert "a card no longer answers the driver" in causes[0]


def test_a_job_whose_pod_is_never_created_for_want_of_limits():
    """github.com/microsoft/pai/issues/5215: the namespace's quota made every container state its CPU and memory."""
    quota = custom("v1", "ResourceQuota", hard={"limits.cpu": 40, "requests.memory": "64Gi"})
    assert (
        "unless each container sets limits.cpu and requests.memory" in gpu_fit([quota, pod(spec())], [node()])["reason"]
    )


def test_a_pod_that_asks_for_more_cards_than_any_one_node_has():
    """github.com/NVIDIA/k8s-device-plugin/issues/165: three nodes of one card each."""
    causes, text = explained(pod(spec(2)), [node(name, 1) for name in "abc"])
    assert (causes, "a pod of 1 would fit" in text) == ([f"{GPU}: a pod needs 2 on one node, the largest has 1"], True)


def test_a_pod_whose_cards_are_free_but_on_different_sockets():
    """github.com/pytorch/ci-infra/issues/696: small jobs held a card of each socket."""
    causes, text = explained(placed(spec(4), "Failed", reason="TopologyAffinityError"), [node(gpus=8)])
    assert "no NUMA node" in causes[0]
    assert "topologyManagerPolicy" in text


def test_a_job_s_card_that_is_looked_for_among_the_operator_s_own_devices():
    """github.com/NVIDIA/gpu-operator/issues/1876: the pod had the class nvidia-cdi."""
    status = waiting("RunContainerError", "unresolvable CDI devices management.nvidia.com/gpu=GPU-1")
    _causes, text = explained(placed(spec(runtimeClassName="nvidia-cdi"), **status))
    assert "Take runtimeClassName out" in text
    assert "toolkit pod" not in text


def test_a_kubelet_that_is_too_old_for_the_cluster_s_claims():
    """github.com/kubernetes-sigs/dra-driver-nvidia-gpu/issues/766: nodes of 1.33 under a control plane of 1.34."""
    event = "failed to fetch ResourceClaim c: the server could not find the requested resource"
    assert "Upgrade kubelet" in explained(placed(spec(), "Pending"), event=event)[1]


def sick(resource, capacity, allocatable, **fields):
    item = node(offers={resource: str(allocatable)}, **fields)
    item["status"]["capacity"] = {**item["status"]["capacity"], resource: str(capacity)}
    return item


@pytest.mark.parametrize(
    ("nodes", "others", "said"),
    [
        ([node()], [], "Restart kubelet on gpu01"),
        ([sick(GPU, 4, 3)], [], f"has lost 1 of its {GPU}"),
        ([node()], [pod(spec(4, nodeName="gpu01"), "other")], "use a nodeSelector"),
    ],
)
def test_the_cure_for_too_few_devices_depends_on_what_the_node_shows(nodes, others, said):
    message = f"requested number of devices unavailable for {GPU}. Requested: 1, Available: 0"
    _causes, text = explained(
        placed(spec(), "Failed", reason="UnexpectedAdmissionError", message=message), nodes, others
    )
    assert said in text
    assert ("Restart" in text) == ("Restart" in said)


@pytest.mark.parametrize(
    ("unwell", "cause"),
    [
        (sick("rdma/ib", 8, 0), "the node gpu01 has lost its rdma/ib"),
        (sick("rdma/ib", 0, 0), "the node gpu01 has lost its rdma/ib"),
        (sick("rdma/ib", 8, 1), "the node gpu01 has lost some of its rdma/ib"),
        (sick("rdma/ib", 8, 0, gpus=0), None),
        (sick("rdma/ib", 8, 0, unschedulable=True), None),
        (node(), None),
    ],
)
def test_a_lost_device_is_a_cause_only_where_it_keeps_the_pod_waiting(unwell, cause):
    causes, _text = explained(pod(spec(limits={GPU: 1, "rdma/ib": 2})), [unwell])
    assert causes[:-1] == ([cause] if cause else [])


def test_a_manifest_is_warned_of_a_lost_network_device():
    verdict = gpu_fit(pod(spec(limits={GPU: 1, "rdma/ib": 1})), [sick("rdma/ib", 8, 0)])
    assert "Restart the device plugin for rdma/ib on gpu01" in " ".join(verdict["warnings"])


@pytest.mark.parametrize(
    ("event", "said"),
    [
        ("plugin name gpu.nvidia.com not found in the list of registered DRA plugins", "-n default driver -c gpus"),
        ("NodePrepareResources failed for claim a/b: error preparing devices", "-n default driver --all-containers"),
        ("DRA driver dra.net is not registered", "Find the DRA driver's kubelet plugin pod"),
        ('MountVolume.SetUp failed: secret "a" not found', "journalctl -u kubelet"),
    ],
)
def test_the_next_step_after_kubelet_s_event_is_not_to_read_it_again(event, said):
    driver = pod({"nodeName": "gpu01", "containers": [{"name": "gpus", "image": "nvidia/dra"}]}, "driver")
    _causes, text = explained(placed(spec(), "Pending"), others=[driver], event=event)
    assert (said in text, "See the events" in text) == (True, False)


def test_a_quota_under_a_name_that_kubernetes_ignores():
    """github.com/loft-sh/kiosk/issues/69."""
    verdict = gpu_fit([custom("v1", "ResourceQuota", hard={f"limits.{GPU}": 1}), pod(spec(2))], [node()])
    assert verdict["fits"]
    assert f"limits nothing. Kubernetes enforces requests.{GPU}" in verdict["warnings"][0]


@pytest.mark.parametrize(
    ("subject", "others", "evidence"),
    [
        (
            placed(spec(runtimeClassName="nvidia")),
            [plugin()],
            {"logged": "listen tcp :80: bind: address already in use"},
        ),
        (placed(spec()), [plugin(None)], {"classes": {"nvidia": "nvidia"}}),
        (placed(spec()), [plugin()], {"cdi": "cdi-cri"}),
    ],
    ids=["it has the class", "the default runtime is NVIDIA's", "CDI"],
)
def test_a_healthy_pod_has_no_cause(subject, others, evidence):
    causes, text = explained(subject, others=others, **evidence)
    assert causes == []
    assert "runtimeClassName" not in text
    assert "Not checked: the node's driver and toolkit" in text


def test_with_no_plugin_pod_to_go_by_the_class_is_only_a_warning():
    causes, text = explained(placed(spec()), classes={"nvidia": "nvidia", "wasm": "wasm"})
    assert (causes, "If it sees none, add runtimeClassName: nvidia" in text) == ([], True)


def with_variable(name, value):
    return {"containers": [container({GPU: 1}, env=[{"name": name, "value": value}])]}


def waiting(reason, message=""):
    return {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason, "message": message}}}]}


@pytest.mark.parametrize(
    ("subject", "evidence", "cause"),
    [
        (placed(spec(0)), {}, "it asks for no GPU"),
        (placed(spec(0, initContainers=[container({GPU: 1}, "first")])), {}, "only an init container asks"),
        (placed(with_variable("CUDA_VISIBLE_DEVICES", "1")), {}, "CUDA sees no GPU: the indexes there end at 0"),
        (placed(with_variable("CUDA_VISIBLE_DEVICES", "")), {}, "CUDA sees no GPU"),
        (placed(with_variable("NVIDIA_VISIBLE_DEVICES", "void")), {}, "gives it no card"),
        (placed(with_variable("NVIDIA_DRIVER_CAPABILITIES", "utility")), {}, "gets no CUDA library"),
        (placed(spec()), {"logged": "Failed to initialize NVML: Unknown Error"}, "after a systemd reload"),
        (placed(spec()), {"logged": "AssertionError: Torch not compiled with CUDA enabled"}, "built without CUDA"),
        (placed(spec(5)), {}, "its node offers only 4"),
        (placed(spec(nodeName="gone")), {}, "the cluster has no node gone"),
        (placed(spec(), "Pending"), {"event": 'no runtime for "nvidia" is configured'}, "no handler named nvidia"),
        (placed(spec(), "Pending", **waiting("ImagePullBackOff")), {}, "cannot be pulled"),
        (placed(spec(), **waiting("CrashLoopBackOff")), {"logged": "Found no NVIDIA driver"}, "given no driver"),
        (
            placed(
                spec(2), "Failed", reason="Error", message="maximum request size for shared resources is 1; found 2"
            ),
            {},
            "at most one share",
        ),
        (pod(spec(schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])), {}, "the scheduling gate kueue"),
        (pod(spec(schedulerName="volcano")), {}, "the scheduler volcano has not answered"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_cause_is_named(subject, evidence, cause):
    assert cause in explained(subject, **evidence)[0][0]


def test_a_pod_that_waits_despite_room_gets_the_scheduler_s_words_as_plain_text():
    refusal = {"type": "PodScheduled", "status": "False", "message": "unbound \x1b[31mPersistentVolumeClaims."}
    subject = pod(spec(volumes=[{"persistentVolumeClaim": {"claimName": "a"}}])) | {"status": {"conditions": [refusal]}}
    _causes, text = explained(subject)
    assert "The scheduler says: unbound [31mPersistentVolumeClaims." in text
    assert "Look at what was not checked: volume claims" in text


def test_a_log_s_own_lines_are_not_shown():
    assert "hunter2" not in explained(placed(spec()), logged="password=hunter2 Found no NVIDIA driver")[1]


def test_a_pod_s_name_is_taken_as_people_type_it():
    assert parse_pod_name(" ML / Train-0 ") == ("ml", "train-0")
    assert parse_pod_name("train-0") == ("default", "train-0")
    for wrong in ("a/b/c", "ml/", "ml/a?b", "../a"):
        with pytest.raises(GpuError, match="Set it to NAMESPACE/NAME"):
            parse_pod_name(wrong)
