import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import gpu_findings
from support.cases import CASES, node_of, record_of

GPU = "nvidia.com/gpu"
SHARED_T4 = CASES["v0.20.0/1xt4/off/none/ts4"]
FOUR_CARDS = CASES["v0.20.0/4xgtx1080ti/off/none/ts4-absent-resource"]
MIG_ONLY = CASES["v0.20.0/2xa100-40/balanced/mixed/ts-each-profile"]


def errors(case, node, **facts):
    findings = gpu_findings({**record_of(case), **facts}, node, case["config"], case["plugin_version"])
    keys = {"id", "node", "layer", "severity", "message", "expected", "found", "next"}
    assert all(finding.keys() == keys for finding in findings)
    return [finding for finding in findings if finding["severity"] == "error"]


def with_resources(case, allocatable, capacity=None):
    node = node_of(case)
    node["status"]["allocatable"] |= allocatable
    node["status"]["capacity"] |= allocatable if capacity is None else capacity
    return node


def test_every_recorded_node_that_offers_something_passes():
    healthy = [case for case in CASES.values() if case.get("capacity") and "labels" in case and "env" not in case]
    assert len(healthy) > 400
    assert {case["id"]: found for case in healthy if (found := errors(case, node_of(case)))} == {}


@pytest.mark.parametrize("capacity", ["0", "8"])
def test_an_old_resource_with_nothing_allocatable_passes(capacity):
    assert errors(MIG_ONLY, with_resources(MIG_ONLY, {GPU: "0"}, {GPU: capacity})) == []


def test_a_count_in_thousands_is_read():
    case = {**FOUR_CARDS, "config": {"sharing": {"timeSlicing": {"resources": [{"name": "gpu", "replicas": 1000}]}}}}
    node = with_resources(case, {GPU: "4k"})
    node["metadata"]["labels"] |= {f"{GPU}.replicas": "1000", f"{GPU}.sharing-strategy": "time-slicing"}
    node["metadata"]["labels"][f"{GPU}.product"] += "-SHARED"
    assert errors(case, node) == []


@pytest.mark.parametrize(
    ("case", "allocatable", "capacity", "layer"),
    [
        (FOUR_CARDS, {GPU: "3"}, {}, "health"),
        (FOUR_CARDS, {GPU: "0"}, {}, "plugin"),
        (FOUR_CARDS, {GPU: "3"}, None, "plugin"),
        (FOUR_CARDS, {GPU: "5"}, None, "plugin"),
        (FOUR_CARDS, {GPU: "5"}, {}, "plugin"),
        (FOUR_CARDS, {}, {GPU: "5"}, "plugin"),
        (FOUR_CARDS, {f"{GPU}.shared": "8"}, None, "plugin"),
        (MIG_ONLY, {GPU: "2"}, None, "plugin"),
        (SHARED_T4, {GPU: "1"}, None, "sharing"),
    ],
)
def test_a_wrong_count_or_a_stray_resource_is_one_error(case, allocatable, capacity, layer):
    (finding,) = errors(case, with_resources(case, allocatable, capacity))
    assert (finding["node"], finding["layer"], finding["expected"]) == ("node1", layer, case["capacity"])


@pytest.mark.parametrize(
    ("label", "value", "phrase"),
    [
        ("gpu.product", "Tesla-T4-MIG-INVALID", "MIG-INVALID"),
        ("gpu.product", "Tesla-T4", "gpu.product is Tesla-T4, not Tesla-T4-SHARED"),
        ("gpu.count", "8", "gpu.count is 8, not 1"),
        ("mig-1g.5gb.count", "7", "mig-1g.5gb.count is 7, not there"),
    ],
)
def test_a_wrong_label_is_an_error(label, value, phrase):
    node = node_of(SHARED_T4)
    node["metadata"]["labels"][f"nvidia.com/{label}"] = value
    (finding,) = errors(SHARED_T4, node)
    assert finding["layer"] == "gfd"
    assert phrase in finding["message"]


def test_every_recorded_invalid_layout_is_an_error():
    invalid = [case for case in CASES.values() if "MIG-INVALID" in str(case.get("labels")) and "env" not in case]
    assert invalid
    assert {errors(case, node_of(case))[0]["layer"] for case in invalid} == {"mig"}


def test_labels_of_two_models_mixed_together_are_an_error():
    case = CASES["v0.14.3/2xt4+1xl40s/off/none/ts2"]
    node = node_of(case)
    node["metadata"]["labels"][f"{GPU}.count"] = "2"
    assert [finding["layer"] for finding in errors(case, node)] == ["gfd"]


def test_a_label_too_long_for_kubernetes_may_be_missing():
    case = next(case for case in CASES.values() if case.get("labels_invalid_in_kubernetes") and case.get("capacity"))
    node = node_of(case)
    for key in case["labels_invalid_in_kubernetes"]:
        del node["metadata"]["labels"][key]
    assert errors(case, node) == []


def test_a_node_with_no_gpu_is_an_error_though_it_offers_what_it_should():
    assert [finding["layer"] for finding in errors(SHARED_T4, {"metadata": {"name": "node1"}}, gpus=[])] == ["bus"]


@pytest.mark.parametrize(
    "status", [{"nodeInfo": {"bootID": "earlier"}}, {"conditions": [{"type": "Ready", "status": "Unknown"}]}]
)
def test_a_stale_node_proves_nothing(status):
    node = node_of(SHARED_T4)
    node["status"] |= status
    assert [finding["layer"] for finding in errors(SHARED_T4, node, system={"boot_id": "now"})] == ["kubelet"]
