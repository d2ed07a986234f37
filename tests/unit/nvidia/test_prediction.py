import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import expected_capacity, expected_labels
from support.cases import CASES, record_of, recorded_labels

from lab.standins.image import Refused, config, labels, resources

# A filter's arguments cannot say that NVML is unavailable.
EXPRESSIBLE = [name for name, case in CASES.items() if "nvml" not in case]


def arguments(case):
    """MIG_STRATEGY in the environment stands for the config's flag."""
    document = case["config"]
    if "env" in case:
        document = {**document, "flags": {"migStrategy": case["env"]["MIG_STRATEGY"]}}
    return record_of(case), document, case["plugin_version"]


@pytest.mark.parametrize("name", EXPRESSIBLE)
def test_capacity_is_what_the_plugin_registered(name):
    case = CASES[name]
    if "plugin_error" in case:
        with pytest.raises(AnsibleFilterError):
            expected_capacity(*arguments(case))
    else:
        assert expected_capacity(*arguments(case)) == case["capacity"]


@pytest.mark.parametrize("name", EXPRESSIBLE)
def test_labels_are_what_gfd_published(name):
    case = CASES[name]
    if "gfd_error" in case:
        with pytest.raises(AnsibleFilterError):
            expected_labels(*arguments(case))
    else:
        predicted = expected_labels(*arguments(case))
        assert sorted(sorted(each.items()) for each in predicted) == sorted(
            sorted(each.items()) for each in recorded_labels(case)
        )


def test_the_clique_is_predicted_where_the_record_has_its_cluster():
    case = CASES["v0.20.0/2xb200/off/none/fabric-clique"]
    gpus = [{**gpu, "fabric_cluster_uuid": "abababab-abab-abab-abab-abababababab"} for gpu in case["gpus"]]
    assert expected_labels({**record_of(case), "gpus": gpus}, case["config"], "0.20.0") == [case["labels"]]


def test_what_a_record_cannot_tell_is_not_predicted():
    (found,) = expected_labels(
        {"gpus": [{"name": "Tesla T4", "compute_capability": None}], "machine": None}, None, "0.14.3"
    )
    assert found == {"nvidia.com/gpu.product": "Tesla-T4", "nvidia.com/gpu.count": "1", "nvidia.com/gpu.replicas": "1"}


@pytest.mark.parametrize(
    ("version", "cause"), [("0.20", "all three parts"), ("latest", "all three parts"), ("0.13.0", "too old")]
)
def test_a_bad_version_is_named(version, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        expected_capacity({"gpus": []}, {}, version)


def standin_capacity(case):
    settings = config.parse(case["config"], case.get("env", {}))
    advertised = resources.advertised(case, settings)
    if settings.method == "mps" and not resources.served_by_mps(case, settings):
        raise Refused("it would wait for its daemon")
    return {name: len(devices) for name, devices in advertised.items()}


def standin_labels(case):
    return labels.publish(case, config.parse(case["config"], case.get("env", {})))


@pytest.mark.parametrize("name", [name for name in EXPRESSIBLE if name.startswith("v0.20.0")])
def test_the_lab_s_stand_in_answers_to_the_same_cases(name):
    case = CASES[name]
    if "plugin_error" in case:
        with pytest.raises(Refused):
            standin_capacity(case)
    else:
        assert standin_capacity(case) == case["capacity"]
    if "gfd_error" in case:
        with pytest.raises(Refused):
            standin_labels(case)
    else:
        assert standin_labels(case) in recorded_labels(case)
