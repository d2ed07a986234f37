"""Nodes that providers' plugins, HAMi or DRA serve, and how GPU nodes are found."""

import json
import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.other_installs import rival_installs
from support.api import over_ssh
from support.gpu_stacks import GPU, PLUGIN_IMAGE, Stack, container, crashing, gfd_labels
from support.recorded_cluster import SHARED_T4

SECOND_ALLOCATOR = re.compile(r"(?i)site\.yml|install|chart")
GKE = {"cloud.google.com/gke-accelerator": "nvidia-l4"}
PRESENT = {f"{GPU}.present": "true"}
BOTTLEROCKET = "Bottlerocket OS 1.40.0 (aws-k8s-1.32-nvidia)"
INSTANCE = "node.kubernetes.io/instance-type"


def hami_node(stack, offers=20, health=(True, True), as_json=True):
    if as_json:
        cards = json.dumps([{"id": "GPU-1", "count": 10, **({"health": True} if sound else {})} for sound in health])
    else:
        cards = "".join(f"GPU-1,10,15360,100,NVIDIA-Tesla T4,0,{str(sound).lower()},0,hami-core:" for sound in health)
    return stack.node(offers=offers, labels={"gpu": "on"}, annotations={"hami.io/node-nvidia-register": cards})


def served_by(way):
    stack = Stack()
    if way == "service":
        stack.node(offers={GPU: 0, f"{GPU}.shared": 32}, osImage=BOTTLEROCKET)
    elif way == "service beside a chart for other nodes":
        stack.node(offers=1)
        stack.static_plugin(nodeSelector={"pool": "other"})
    elif way == "another resource":
        stack.node(offers={"volcano.sh/vgpu-number": 10}, labels=PRESENT)
    elif way == "google":
        stack.node(offers=2, labels=GKE, taints={GPU: "present"})
        stack.place(stack.google_plugin())
    elif way == "hami":
        hami_node(stack)
        stack.place(stack.hami())
    else:
        stack.node(labels=PRESENT)
        stack.resource_slice(2)
        if way == "dra":
            stack.place(stack.dra_driver())
    return stack


WAYS = {
    "service": "provider",
    "service beside a chart for other nodes": "provider",
    "another resource": "provider",
    "google": "provider",
    "hami": "hami",
    "dra": "dra",
    "slices alone": "dra",
}


def refusal(stack, foreign=None):
    nodes = {"node1": stack.objects["nodes"][0]}
    foreign = stack.objects["daemonsets"] if foreign is None else foreign
    return dict(rival_installs([over_ssh(SHARED_T4)], nodes, foreign, stack)).get("node1")


@pytest.mark.parametrize(
    ("way", "surveys"),
    [*((way, ()) for way in WAYS), *((way, [over_ssh(SHARED_T4)]) for way, kind in WAYS.items() if kind != "dra")],
)
def test_a_healthy_node_passes_says_what_was_not_checked_and_gets_no_second_allocator(way, surveys):
    stack = served_by(way)
    (warning,) = stack.findings(*surveys).values()
    assert (warning.severity, warning.id.partition(".")[2]) == ("warning", "not-checked")
    assert not SECOND_ALLOCATOR.search(warning.next)
    assert stack.verdicts(*surveys)["node1"].offering.kind == WAYS[way]


@pytest.mark.parametrize("way", WAYS)
def test_a_run_refuses_a_node_that_something_else_serves(way):
    assert "use only validate.yml" in refusal(served_by(way))


def test_a_run_does_not_refuse_its_own_nodes_a_release_that_it_takes_over_or_a_fresh_cloud_node():
    own, taken_over, fresh = Stack(), Stack(), Stack()
    own.node(offers=4, labels={"gpufleet.cluster/release": "nvdp"})
    taken_over.node(offers=4)
    taken_over.static_plugin()
    fresh.node(offers=0, labels={"k8s.amazonaws.com/accelerator": "nvidia-t4"})
    fresh.google_plugin()
    fresh.dra_driver("compute-domains")
    assert [refusal(own), refusal(taken_over, []), refusal(fresh)] == [None] * 3


@pytest.mark.parametrize(
    "marks",
    [
        {"labels": GKE},
        {"labels": {"kubernetes.azure.com/accelerator": "nvidia"}, "taints": {GPU: "present"}},
        {"labels": {"karpenter.k8s.aws/instance-gpu-manufacturer": "nvidia"}},
        {"labels": {"karpenter.azure.com/sku-gpu-count": "1"}},
        {"labels": {"eks.amazonaws.com/instance-gpu-name": "a10g"}},
        {"labels": {"k8s.amazonaws.com/accelerator": "nvidia-tesla-t4"}},
        {"labels": {INSTANCE: "g5.12xlarge"}},
        {"labels": {INSTANCE: "Standard_NC24ads_A100_v4"}},
        {"taints": {GPU: "true"}},
        {"osImage": BOTTLEROCKET},
    ],
    ids=str,
)
def test_a_cloud_node_that_offers_nothing_is_found_and_fails(marks):
    stack = Stack()
    stack.node("good", 1, **marks)
    stack.node(**marks)
    assert stack.error(node="good") is None
    error = stack.error()
    assert error.id in ("plugin.no-daemonset", "plugin.not-registered")
    assert not SECOND_ALLOCATOR.search(error.next)


@pytest.mark.parametrize(
    "marks",
    [
        {"labels": {"karpenter.k8s.aws/instance-gpu-manufacturer": "amd", "karpenter.k8s.aws/instance-gpu-count": "1"}},
        {"labels": {"kubernetes.azure.com/accelerator": "amd"}, "taints": {"sku": "gpu"}},
        {"labels": {"k8s.amazonaws.com/accelerator": "inferentia"}},
        {"taints": {GPU: "present"}, "offers": {"amd.com/gpu": 8}},
        {"labels": {INSTANCE: "g4ad.xlarge"}},
        {"labels": {INSTANCE: "g6-standard-2"}},
        {"labels": {INSTANCE: "Standard_ND96isr_MI300X_v5"}},
        {"labels": {"eks.amazonaws.com/compute-type": "auto"}},
        {"offers": {"nvidia.com/hostdev": 8}},
    ],
    ids=str,
)
def test_a_node_with_no_card_of_nvidia_s_is_left_out(marks):
    stack = Stack()
    stack.node(**marks)
    with pytest.raises(GpuError, match="No Node"):
        stack.verdicts()


def test_a_plugin_s_pod_makes_a_gpu_node_only_where_no_node_shows_a_card():
    stack = Stack()
    stack.node()
    plugin = stack.static_plugin()
    lines = "Incompatible strategy detected auto\nNo devices found. Waiting indefinitely."
    stack.says(stack.place(plugin), "nvidia-device-plugin-ctr", lines)
    error = stack.error()
    assert error.id == "plugin.not-registered"
    assert "given no driver. It says: Incompatible strategy" in error.message
    assert "has no runtimeClassName" in error.next
    stack.node("gpu", 1)
    stack.place(plugin, "gpu")
    assert not stack.warnings
    assert list(stack.verdicts()) == ["gpu"]
    assert "were left out: 1." in stack.warnings[0]


@pytest.mark.parametrize(("selector", "is_found"), [({"pool": "gpu"}, True), ({"kubernetes.io/os": "linux"}, False)])
def test_a_node_that_a_plugin_selects_for_its_gpus_is_found(selector, is_found):
    stack = Stack()
    stack.node("good", 1)
    stack.node(labels=selector)
    stack.static_plugin(nodeSelector=selector)
    assert ("node1" in stack.verdicts()) == is_found


def test_a_provider_s_node_is_red_with_an_unhealthy_or_a_missing_card():
    unhealthy, missing = Stack(), Stack()
    unhealthy.node(offers=7, capacity=8)
    missing.node(offers=7, labels={"karpenter.k8s.aws/instance-gpu-count": "8"})
    assert unhealthy.error().id == "health.unhealthy"
    assert missing.error().message == "the node has 8 cards, and offers only gpu=7"


def test_nvidia_s_plugin_is_known_by_its_image_under_any_name():
    stack = Stack()
    stack.node(offers=1)
    stack.place(stack.workload("gpus", container("nvidia-gpu-device-plugin", PLUGIN_IMAGE)))
    stack.place(stack.workload("amd", container("amdgpu-dp", "rocm/k8s-device-plugin:1")))
    assert stack.verdicts()["node1"].offering.kind == "plugin"
    assert stack.error() is None


def test_google_s_plugin_is_a_second_one_only_when_it_runs():
    for states, wanted in (({"nvidia-gpu-device-plugin": crashing()}, None), (None, "plugin.duplicate")):
        stack = Stack()
        stack.operator(stack.node(offers=1, labels=GKE | gfd_labels(1)))
        stack.place(stack.google_plugin(), states=states)
        assert getattr(stack.error(), "id", None) == wanted


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize(
    ("offers", "health", "wanted"),
    [(20, (True, True), None), (2, (True, True), "plugin.count-differs"), (20, (True, False), "health.unhealthy")],
)
def test_hami_is_held_to_its_own_list_of_cards(as_json, offers, health, wanted):
    stack = Stack()
    hami_node(stack, offers, health, as_json)["metadata"]["labels"] |= gfd_labels(2)
    stack.place(stack.hami())
    assert getattr(stack.error(), "id", None) == wanted
    assert stack.verdicts()["node1"].capacity == {GPU: 20}


@pytest.mark.parametrize("text", ["", "[1]", "[{", '[{"count": "x"}]', '[{"count": 1e999}]', "a,b", "[" * 5000])
def test_a_list_of_hami_s_that_cannot_be_read_predicts_nothing(text):
    stack = Stack()
    stack.node(offers=20, labels={"gpu": "on"}, annotations={"hami.io/node-nvidia-register": text})
    stack.place(stack.hami())
    assert stack.findings()["plugin.not-checked"].message.endswith("was not predicted")


def test_hami_without_its_scheduler_is_red():
    stack = served_by("hami")
    scheduler = stack.workload("hami-scheduler", container("vgpu-scheduler-extender"), kind="deployments")
    scheduler["status"] = {"replicas": 1, "readyReplicas": 1}
    assert stack.error() is None
    scheduler["status"] = {"replicas": 1}
    assert stack.error().id == "plugin.scheduler-down"


@pytest.mark.parametrize(("name", "wanted"), [("gpus", "plugin.duplicate"), ("compute-domains", None)])
def test_only_compute_domains_may_run_beside_a_plugin(name, wanted):
    stack = Stack()
    stack.node(offers=1, labels=PRESENT)
    stack.place(stack.static_plugin())
    stack.place(stack.dra_driver(name))
    assert getattr(stack.error(), "id", None) == wanted


@pytest.mark.parametrize(
    ("way", "spec"),
    [
        ("google", {"containers": [{"resources": {"limits": {GPU: "1"}}}]}),
        ("another resource", {"containers": [{"resources": {"limits": {"volcano.sh/vgpu-number": "1"}}}]}),
        ("dra", {"containers": [{}], "resourceClaims": [{"name": "gpu"}]}),
    ],
)
def test_each_way_knows_who_holds_a_card(way, spec):
    offering = served_by(way).verdicts()["node1"].offering
    assert offering.holds_card({"spec": spec})
    assert not offering.holds_card({"spec": {"containers": [{}]}})
