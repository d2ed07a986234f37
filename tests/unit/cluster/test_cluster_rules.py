import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.disruption import evictable
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fleet import refuse_bad_input
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.matching import match_nodes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import roll_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.releases import wanted_releases
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.objects import gpu_requests
from support.cases import bare_facts, settings, survey
from support.runs import plan_of

HOST = {"hostname": "gpu01.example.com", "boot_id": "boot", "machine_id": "machine", "system_uuid": "UUID"}


def node(name, **info):
    return {"metadata": {"name": name}, "status": {"nodeInfo": info}}


def container(gpus, **fields):
    return {"resources": {"limits": {"nvidia.com/gpu": str(gpus), "cpu": "500m"}}, **fields}


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([node("gpu01", bootID="x", machineID="y"), node("other", bootID="boot", machineID="z")], "other"),
        ([node("clone", bootID="x", machineID="machine"), node("gpu01", bootID="stale", machineID="machine")], "gpu01"),
        ([node("ip-10", bootID="stale", machineID="machine", systemUUID="uuid")], "ip-10"),
        ([node("clone", bootID="x", machineID="machine", systemUUID="another")], None),
        ([node("gpu01", bootID="x", machineID="of another cluster")], None),
        ([node("gpu01")], "gpu01"),
    ],
)
def test_a_host_is_matched_by_what_it_is_not_by_its_name(nodes, expected):
    matched = match_nodes([{"host": "a", "node_name": None, "facts": {"system": HOST}}], nodes)
    assert (matched["a"]["metadata"]["name"] if matched else None) == expected


def test_requests_are_counted_as_the_scheduler_does():
    spec = {
        "initContainers": [container(1, restartPolicy="Always"), container(3)],
        "containers": [container(1), container(1)],
    }
    assert gpu_requests({"spec": spec}) == {"nvidia.com/gpu": 4}


def test_only_gpu_pods_are_evicted_unless_the_node_reboots():
    def pod(name, gpus=0, metadata=None, **spec):
        return {"metadata": {"name": name, **(metadata or {})}, "spec": {"containers": [container(gpus)], **spec}}

    pods = [
        pod("job", 1),
        pod("sees-all", runtimeClassName="nvidia"),
        pod("web"),
        pod("daemon", 1, {"ownerReferences": [{"kind": "DaemonSet", "controller": True}]}),
        pod("static", 0, {"annotations": {"kubernetes.io/config.mirror": "x"}}),
    ]
    assert [[each["metadata"]["name"] for each in evictable(pods, everything)] for everything in (False, True)] == [
        ["job", "sees-all"],
        ["job", "sees-all", "web"],
    ]


def test_time_slicing_configs_change_no_values_and_each_mps_config_has_a_release():
    plain = wanted_releases(settings(), ["default"], "chart", True)
    releases = wanted_releases(settings(), ["time-slicing-1", "mps-2"], "chart", True)
    assert releases["nvdp"] == plain["nvdp"]
    assert [(name, values["config"]["default"], values["nfd"]["enabled"]) for name, values in releases.items()] == [
        ("nvdp", "default", True),
        ("nvdp-mps-2", "mps-2", False),
    ]


def test_values_pass_through_beside_the_collection_s():
    chosen = settings(
        nvidia_device_plugin_values={"nodeSelector": {"a": "b"}, "tolerations": []},
        nvidia_device_plugin_image="host:5000/plugin",
    )
    values = wanted_releases(chosen, [], "chart", True)["nvdp"]
    assert (values["nodeSelector"], values["tolerations"]) == ({"a": "b", "gpufleet.cluster/release": "nvdp"}, [])
    assert values["image"] == {"repository": "host:5000/plugin"}


def test_a_cluster_wide_variable_must_be_the_same_on_all_hosts():
    surveys = [survey(bare_facts(), "a"), survey(bare_facts(), "b", nvidia_device_plugin_version="0.19.0")]
    with pytest.raises(GpuError, match="b: nvidia_device_plugin_version differs from that of a"):
        refuse_bad_input(surveys)


def test_the_roll_annotation_s_format():
    def annotated(text):
        return {"metadata": {"name": "a", "annotations": {"gpufleet.cluster/roll": text}}}

    assert roll_of(annotated('{"format": 1, "cordoned": true, "reason": "why"}')) == {
        "cordoned": True,
        "changed": True,
        "reason": "why",
        "is_hold": False,
        "maintenance": None,
        "place": None,
    }
    with pytest.raises(GpuError, match="cannot read the annotation"):
        roll_of(annotated('{"format": 2}'))


def test_a_host_role_on_its_own_does_not_pass_a_hung_driver():
    facts = bare_facts("1eb8")
    facts["driver"].update(state="hung", message="no answer")
    with pytest.raises(GpuError, match="node1: the driver does not work: no answer"):
        plan_of("host-role", [{**survey(facts), "parts": ["driver"]}], settings())
