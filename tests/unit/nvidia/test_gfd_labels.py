import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.gfd_labels import GfdLabels, LabelledDevice
from support.cases import CASES


def labels(**values):
    return GfdLabels({f"nvidia.com/gpu.{key}": value for key, value in values.items()})


def test_count_times_replicas_is_what_the_recorded_plugin_offered():
    cases = [
        case
        for case in CASES.values()
        if case.get("capacity") and "labels" in case and case["id"].endswith(("/plain", "/ts2", "/ts4"))
        if "/all-" in case["id"] or "/off/" in case["id"]
        if "labels_one_of" not in case and case["labels"].get("nvidia.com/gpu.replicas") != "0"
    ]
    assert len(cases) > 30
    for case in cases:
        for resource, offered in case["capacity"].items():
            device = GfdLabels(case["labels"]).device(resource)
            assert device.count * device.replicas == offered, case["id"]
            assert bool(device.method) == (device.replicas > 1), case["id"]


def test_under_the_single_strategy_the_labels_describe_instances():
    found = labels(product="A100-MIG-1g.5gb-SHARED", count="7", replicas="2", memory="4864")
    assert found.device("nvidia.com/gpu") == LabelledDevice("A100", "1g.5gb", 7, 2, "time-slicing", 4864)
    assert found.cards is None


@pytest.mark.parametrize("count", ["", "many", "-1", "٣", "1025", "9" * 60])
def test_a_count_that_is_nonsense_counts_nothing(count):
    assert labels(count=count).device().count == 0


def test_gke_s_labels_say_what_one_unit_is():
    gke = {"accelerator": "nvidia-l4", "gpu-sharing-strategy": "mps", "max-shared-clients-per-gpu": "4"}
    found = GfdLabels({f"cloud.google.com/gke-{key}": value for key, value in gke.items()})
    assert found.device() == LabelledDevice("nvidia-l4", None, 0, 4, "mps", None)
