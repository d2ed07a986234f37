"""The paths that only a run on several nodes takes."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.matching import match_nodes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import Api, metadata, over_ssh
from support.cases import CASES, node_of, settings

ONE_CARD = next(case for case in CASES.values() if len(case["gpus"]) == 1 and case.get("capacity"))


def clone(name, uuid):
    return {"metadata": {"name": name}, "status": {"nodeInfo": {"machineID": "same", "systemUUID": uuid}}}


@pytest.mark.parametrize(
    ("host", "hostname", "uuid", "node"),
    [
        ("a", "a.example.com", None, "a.example.com"),
        ("b", "other", "aa", "b"),
        ("other", "other", "Bb", "b"),
        ("other", "other", "cc", None),
        ("other", "other", None, None),
    ],
)
def test_a_rebooted_clone_is_found_by_its_name_or_else_its_uuid(host, hostname, uuid, node):
    nodes = [clone("a.example.com", "AA"), clone("b", "BB"), clone("c", "CC"), clone("d", "CC"), clone("e", "")]
    system = {"hostname": hostname, "boot_id": "new", "machine_id": "same", "system_uuid": uuid}
    found = match_nodes([{"host": host, "node_name": None, "facts": {"system": system}}], nodes)
    assert [each["metadata"]["name"] for each in found.values()] == [node] * bool(node)


@pytest.mark.parametrize(("phase", "hosts"), [("Running", ["b"]), ("Succeeded", [])])
def test_the_one_list_of_pods_gives_each_node_its_active_jobs(phase, hosts):
    api = Api()
    for name in "ab":
        api.add("nodes", {**node_of(ONE_CARD), "metadata": {"name": name}})
    container = {
        "name": "main",
        "env": [{"name": "CUDA_VISIBLE_DEVICES", "value": ""}],
        "resources": {"limits": {"nvidia.com/gpu": "1"}},
    }
    spec = {"nodeName": "b", "containers": [container]}
    api.add("pods", {"metadata": metadata("job"), "spec": spec, "status": {"phase": phase}})
    judged = validate(api, settings(gpu_validate_timeout=0), [over_ssh(ONE_CARD, name) for name in "ab"], False)
    found = [each.survey["host"] for each in judged for one in each.verdict.findings if one.id == "idle.hidden-in-pod"]
    assert found == hosts
    assert [kind for kind, _query in api.requests].count("pods") == 1
