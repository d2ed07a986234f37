"""Variables and files as people write them."""

import json

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import expected_capacity, mig_placements
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.releases import check_settings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent import documents
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import near_misses
from hypothesis import given
from hypothesis import strategies as st
from support.cases import bare_facts, intent, settings, survey

CONFIG = "version: v1\nsharing:\n  timeSlicing:\n    resources:\n      - {name: nvidia.com/gpu, replicas: 4}\n"
CONFIGMAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  any: |\n" + "".join(
    f"    {line}\n" for line in CONFIG.splitlines()
)
MIG_PARTED = """
version: v1
mig-configs:
  custom:
    - {devices: [0], mig-enabled: false}
    - devices: [1]
      device-filter: 0x20B010DE
      mig-enabled: true
      mig-devices: {"1g.5gb": 2, "3g.20gb": 1}
    - {devices: all, device-filter: ["0x233010DE"], mig-enabled: true, mig-devices: {"1g.10gb": 7}}
"""
NESTED = json.loads("[" * 33 + "]" * 33)
ROOT_CA = {"kind": "ConfigMap", "metadata": {"name": "kube-root-ca.crt"}, "data": {"ca.crt": "x"}}


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ({"gpu_replicas": " 4 "}, {"gpu_replicas": 4}),
        ({"gpu_replicas": '{"MIG-1g.5GB": "2"}'}, {"gpu_replicas": {"1g.5gb": 2}}),
        ({"gpu_replicas": {"nvidia.com/gpu": 2}}, {"gpu_replicas": {"gpu": 2}}),
        ({"gpu_sharing": "Time-Slicing"}, {}),
        ({"gpu_sharing": "timeSlicing\r"}, {}),
        ({"gpu_mig_strategy": "None"}, {"gpu_mig_strategy": "none"}),
        ({"gpu_mig": "All-Balanced "}, {"gpu_mig": "all-balanced"}),
        ({"gpu_mig": "{'1g.5gb': 7}"}, {"gpu_mig": {"1g.5gb": 7}}),
        ({"gpu_mig": ["all-balanced"]}, {"gpu_mig": [{"devices": "0", "layout": "all-balanced"}]}),
        ({"gpu_mig": [{"mig_enabled": "no"}]}, {"gpu_mig": "all-disabled"}),
        ({"gpu_mig": "", "gpu_count": " "}, {}),
        ({"gpu_allow_disruption": "False"}, {}),
        ({"gpu_allow_disruption": "YES"}, {"gpu_allow_disruption": True}),
        ({"nvidia_driver_branch": "R535"}, {"nvidia_driver_branch": 535}),
        ({"nvidia_device_plugin_version": "v0.20.0"}, {}),
        ({"nvidia_driver_branch": 580.0}, {"nvidia_driver_branch": 580}),
        ({"nvidia_container_toolkit_version": "1.20.0"}, {"nvidia_container_toolkit_version": "1.20.0-1"}),
    ],
)
def test_typed_input_means_what_clean_input_does(typed, clean):
    assert intent(**typed)._replace(fleet_wide={}) == intent(**clean)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        *(("gpu_replicas", value, "from 1 to 1000") for value in (0, -1, 1.5, True, "four", 10**30, {"gpu": 0})),
        *(("gpu_replicas", value, "per device") for value in ([2, 4], {0: 2}, {"gpu0": 2}, {"GPU-1fa69f47": 2})),
        ("gpu_replicas", {"t4": 2}, "Its keys are gpu"),
        ("gpu_sharing", "mig", "time-slicing, mps"),
        ("gpu_mig", True, "all-balanced"),
        ("gpu_mig", "1g.5gb", "all-PROFILE"),
        ("gpu_mig", {}, "asks for no instances"),
        ("gpu_mig", [{"devices": [0], "layuot": "all-balanced"}], "layuot"),
        ("gpu_mig", [{"devices": [0]}], "needs either layout"),
        ("gpu_mig_strategy", "both", "none, single, mixed"),
        ("gpu_count", 0, "from 1 to 64"),
        ("gpu_allow_disruption", "maybe", "true or false"),
        ("nvidia_device_plugin_version", 0.2, "Put it in quotes"),
        ("nvidia_device_plugin_values", "a=b", "mapping"),
        ("nvidia_mig_config_file", "/no/such/file", "cannot be read"),
        ("nvidia_mig_config_file", "~no-such-user/file", "not a path"),
        ("nvidia_driver_branch", 580.10, "Set it to 580, or give nvidia_driver_version in quotes"),
        ("gpu_mig", "{1g.5gb:", "cut at a space"),
        ("gpu_validate_smoke_command", "nvidia-smi -L", r"like \[first, second\]"),
        ("gpu_validate_smoke_command", ["sleep", 1.10], "Put it in quotes"),
        *((name, NESTED, "32 levels") for name in ("gpu_mig", "nvidia_device_plugin_config", "dcgm_exporter_values")),
    ],
)
def test_bad_input_names_the_variable_and_the_fix(name, value, cause):
    with pytest.raises(GpuError, match=cause) as refusal:
        intent(**{name: value})
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("namespace", "default"),
        ("namespace", "a; rm"),
        ("release", "x" * 25),
        ("nfd", "no"),
        ("image", "a b"),
        ("values", {"nfd": {"enabled": False}}),
        ("values", {"gfd": 1}),
    ],
)
def test_bad_chart_settings_are_named(name, value):
    with pytest.raises(GpuError, match=f"nvidia_device_plugin_{name}"):
        check_settings(settings(**{f"nvidia_device_plugin_{name}": value}))


def test_a_near_miss_is_pointed_out():
    assert near_misses(dict.fromkeys(["gpu_replica", "gpu_replicas", "rack", "gpu"], 1)) == [
        "gpu_replica is not a variable of gpufleet.cluster, and is ignored. Did you mean gpu_replicas?"
    ]


@pytest.mark.parametrize(
    "content",
    [
        CONFIG.encode(),
        CONFIGMAP.encode(),
        f"---\n{CONFIG}---\n".encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.replace("timeSlicing", "timeslicing").encode(),
        (CONFIG.replace("4", '"4"') + '    renameByDefault: "False"').encode(),
        (CONFIG.replace("v1", "V1").replace("gpu", "GPU") + "flags: {migStrategy: None}").encode(),
        f"kind: Namespace\n---\n{CONFIGMAP.replace('ConfigMap', 'configmap')}".encode(),
        json.dumps({"kind": "List", "items": [ROOT_CA, yaml.safe_load(CONFIGMAP)]}, indent="\t").encode("utf-16"),
    ],
    ids=["bare", "ConfigMap", "markers", "Windows", "UTF-16", "lower case", "quotes", "words", "objects", "List"],
)
def test_a_plugin_config_file_as_people_save_it(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    assert survey(bare_facts("1eb8"), nvidia_device_plugin_config_file=str(tmp_path / "config"))["capacity"] == {
        "nvidia.com/gpu": 4
    }


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (CONFIG.replace("timeSlicing", "time-slicing"), "sharing.time-slicing: it is spelt timeSlicing"),
        (
            CONFIG + "flags: {renameByDefault: true}",
            "flags.renameByDefault: it belongs at sharing.timeSlicing.renameByDefault",
        ),
        (CONFIG + "migStrategy: mixed", "it belongs at flags.migStrategy"),
        (CONFIG + "    renamebydefault: true", "it is spelt renameByDefault"),
        (CONFIG.replace("replicas", "replica"), "it is spelt replicas"),
        (CONFIG.replace("4}", "4, devices: [0]}"), "ignores devices"),
        (CONFIG.replace("4}", "4, rename: x}"), "ignores rename"),
        (CONFIGMAP + "  other: 'version: v1'", "config_key to one of the ConfigMap's keys: any, other"),
        ("version: v1\n\tsharing:", "not valid YAML at line 2"),
        ("a: &a [*a]", "limits"),
        ("version:\u00a0v1\nsharing:", "a colon with no plain space"),
        ("kind: Secret\ndata: {a: b}", "the kind Secret, and no ConfigMap"),
        ("config: {map: {default: x}}", "the chart's values"),
        (CONFIG.replace("4", "100001"), "from 2 to 100000"),
        ("a: " + "[" * 99 + "]" * 99, "limits"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "limits"),
    ],
    ids=lambda value: value[-25:],
)
def test_what_the_plugin_would_ignore_in_a_config_is_named(config, cause):
    with pytest.raises(GpuError, match=cause):
        intent(nvidia_device_plugin_config=config)


@pytest.mark.parametrize(
    "variables",
    [{"gpu_replicas": [1, 1, 4, 4]}, {"nvidia_device_plugin_config": CONFIG.replace("4}", "4, devices: [2, 3]}")}],
    ids=["gpu_replicas", "own config"],
)
def test_sharing_only_some_cards_is_refused_with_the_ways_that_work(variables):
    with pytest.raises(GpuError, match=r"turn MIG on for the shared ones.*gpu_stack: dra.*different nodes"):
        intent(**variables)


def test_mig_on_the_shared_cards_keeps_the_others_whole():
    layouts = [{"devices": [0, 1], "layout": "all-disabled"}, {"devices": [2, 3], "layout": "all-7g.40gb"}]
    found = survey(bare_facts(*["20b0"] * 4), gpu_mig=layouts, gpu_replicas={"7g.40gb": 4})
    assert found["capacity"] == {"nvidia.com/gpu": 2, "nvidia.com/mig-7g.40gb": 8}


def test_a_config_of_one_s_own_excludes_the_sharing_variables():
    with pytest.raises(GpuError, match="unset gpu_replicas"):
        intent(nvidia_device_plugin_config=CONFIG, gpu_replicas=2)


@pytest.mark.parametrize(
    "text",
    [MIG_PARTED, yaml.safe_dump({"kind": "ConfigMap", "data": {"config.yaml": MIG_PARTED}})],
    ids=["bare", "ConfigMap"],
)
def test_a_mig_parted_file_with_a_selected_name(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    file = {"nvidia_mig_config_file": str(tmp_path / "config.yaml")}
    capacity = survey(bare_facts("20b0", "20b0"), gpu_mig="custom", **file)["capacity"]
    assert capacity == {"nvidia.com/gpu": 1, "nvidia.com/mig-1g.5gb": 2, "nvidia.com/mig-3g.20gb": 1}
    with pytest.raises(GpuError, match=r"lacks\. It has custom"):
        intent(gpu_mig="other", **file)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("GPU_REPLICAS", "gpu_replicas"),
        ("gpu_mgi", "gpu_mig"),
        ("nvida_driver_version", "nvidia_driver_version"),
        ("nvidia_mig_strategy", "gpu_mig_strategy"),
        *((name, None) for name in ("cpu_replicas", "gpu_validate_result", "nvidia_smi_path", "kube_version")),
    ],
)
def test_which_names_are_near_misses(name, meant):
    assert [warning.split()[-1] for warning in near_misses({name: 1})] == [f"{meant}?"] * bool(meant)


@pytest.mark.parametrize(
    ("group", "host", "meant"),
    [
        ("GPU-nodes", "b", "gpu_nodes"),
        ("controlplane", "a", "control_plane"),
        ("gpu_node", "a", None),
        *((group, "b", None) for group in ("cpu_nodes", "gpu_nodes_old", "kube_control_plane")),
    ],
)
def test_which_groups_are_near_misses(group, host, meant):
    warnings = near_misses({"groups": {"gpu_nodes": ["a"], group: [host]}})
    assert [warning.split()[-1] for warning in warnings] == [f"{meant}?"] * bool(meant)


def test_yaml_gives_only_what_json_can_hold():
    text = "{day: 2024-01-01, at: 1:30, sign: =, 2: 0x10, true: 1.5}"
    assert documents.load_yaml(text) == {"day": "2024-01-01", "at": "1:30", "sign": "=", "2": 16, "true": 1.5}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a: 1\na: 2", ["the file sets a again at line 2"]), ("x: &x {a: 1}\ny: &y {<<: *x, a: 3}\n<<: *y\na: 2", [])],
    ids=["repeated", "merged"],
)
def test_a_repeated_key_is_pointed_out_and_the_last_counts(monkeypatch, text, expected):
    warnings = []
    monkeypatch.setattr(documents.Display(), "warning", warnings.append)
    assert documents.load_yaml(text, "the file")["a"] == 2
    assert [warning.partition(",")[0] for warning in warnings] == expected


def test_the_filters_take_text():
    assert expected_capacity({"gpus": [{}]}, CONFIGMAP, "0.20.0") == {"nvidia.com/gpu": 4}
    assert mig_placements("{7g.40gb: 1}", "NVIDIA A100-SXM4-40GB") == [{"profile": "7g.40gb", "start": 0, "size": 8}]


@pytest.mark.parametrize(
    ("record", "config", "cause"),
    [
        ({"gpus": []}, {"flags": NESTED}, "32 levels"),
        ({"gpus": []}, "#" * 2**20 + "\n", "larger than the limit"),
        ({"gpus": []}, CONFIG.replace("4", "100001"), "limit of 100000"),
        ({"gpus": ["T4"]}, None, "A node record is"),
    ],
    ids=["nesting", "size", "replicas", "record"],
)
def test_the_filters_have_the_same_limits(record, config, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        expected_capacity(record, config, "0.20.0")


MIG_WORDS = "gpu 1g.5gb 3g.20gb all all-balanced devices layout mig-enabled mig-devices device-filter"
CONFIG_WORDS = "version v1 flags plugin migStrategy single sharing timeSlicing mps resources name replicas kind data"
WORDS = st.sampled_from(f"{MIG_WORDS} {CONFIG_WORDS} ConfigMap deviceListStrategy".split())
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | WORDS | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=10,
)


@pytest.mark.parametrize("name", ["gpu_replicas", "gpu_mig", "nvidia_device_plugin_config"])
@given(value=ANYTHING)
def test_any_value_gives_a_prediction_or_a_refusal_that_names_a_variable(name, value):
    try:
        result = survey(bare_facts("20b0", "20b0"), **{name: value})
        reasons = list(result["refusals"].values())
    except GpuError as error:
        reasons = [str(error)]
    assert all(name in reason for reason in reasons) if reasons else result["capacity"] is not None


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("gpu_mig_profile", "gpu_mig"),
        ("gpu_time_slicing", "gpu_sharing"),
        ("nvidia_driver_ver", "nvidia_driver_version"),
        ("gpu_drain_wait", "gpu_drain"),
        ("gpu_reboot", "gpu_reboot_timeout"),
        ("nvidia_device_plugin_replicas", "gpu_replicas"),
        ("kubeadm_cluster_subnet", "kubeadm_cluster_pod_subnet"),
    ],
)
def test_any_unknown_name_under_a_prefix_gets_the_nearest_real_one(name, nearest):
    (warning,) = near_misses({name: 1})
    assert warning.split()[-1].rstrip(".?") == nearest


@pytest.mark.parametrize(
    "name",
    ["gpu_clock_lock", "gpu_clock_reset", "gpu_operator_preinstalled_nvidia_software", "nvidia_driver_force_install"],
)
def test_a_name_of_another_project_s_that_is_like_none_of_ours_gets_no_hint(name):
    assert near_misses({name: 1}) == [f"{name} is not a variable of gpufleet.cluster, and is ignored."]
