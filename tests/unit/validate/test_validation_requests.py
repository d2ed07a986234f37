"""What validation asks of the API server, and how it takes a refusal."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import permission
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import Api, over_ssh
from support.recorded_cluster import CRASHING, NOW, SHARED_T4, Cluster, fleet_of


def test_healthy_nodes_cost_only_pages():
    cluster = fleet_of(1200)
    judged = validate(cluster, NOW, [over_ssh(SHARED_T4, f"node{n + 1}") for n in range(1200)], False)
    assert [each.verdict.findings for each in judged] == [[]] * 1200
    # Three pages of Nodes, five of pods, and three other calls.
    assert len(cluster.requests) == 11


def test_a_rolled_node_reads_only_its_own_node_and_pods():
    cluster = fleet_of(3)
    (judged,) = validate(cluster, NOW, [{**over_ssh(SHARED_T4, "node2"), "node_name": "node2"}], True)
    assert judged.verdict.findings == []
    assert ["=node2" in query["fieldSelector"] for kind, query in cluster.requests if kind in ("nodes", "pods")] == [
        True
    ] * 2


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize(
    ("last", "needed"), [("nodes", "list nodes"), ("configs", "get configmaps in the namespace gpu")]
)
def test_a_refusal_names_the_permission(status, last, needed):
    cluster = Cluster()
    cluster.refusals[last] = status
    with pytest.raises(GpuError, match=f"permission to {needed}"):
        cluster.judged()


def test_a_log_that_is_refused_still_leaves_the_finding():
    cluster = Cluster()
    cluster.plugin_is(**CRASHING)
    cluster.refusals["log"] = 403
    assert "permission to get pods/log" in cluster.error().message


def test_a_permission_is_spelt_as_in_a_role():
    assert permission("GET", "/apis/apps/v1/daemonsets") == "list daemonsets.apps"
    assert permission("PATCH", "/api/v1/namespaces/a") == "patch namespaces"
    assert permission("POST", "/api/v1/namespaces/a/pods/b/eviction") == "create pods/eviction in the namespace a"


def test_a_list_goes_on_after_its_token_expires():
    api = Api()
    answers = [
        (200, {"metadata": {"continue": "old"}, "items": [{"metadata": {"name": "a"}}]}),
        (410, {"metadata": {"continue": "new"}}),
        (200, {"metadata": {}, "items": [{"metadata": {"name": "b"}}]}),
    ]

    def send(_method, target, _body):
        status, body = answers[1 if "=old" in target else 2 if "=new" in target else 0]
        return status, json.dumps(body)

    api._send = send
    assert [each["metadata"]["name"] for each in api.items("/api/v1/nodes")] == ["a", "b"]
