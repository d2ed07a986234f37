"""Whether a host could be read, and whether its Node takes jobs."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kubelet import read_kubelet
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import over_ssh
from support.recorded_cluster import NOW, SHARED_T4, Cluster

STOPPED = {"is_running": False, "checked_at": "2026-01-01T12:00:00Z"}


@pytest.mark.parametrize(
    ("stat", "sockets", "is_running"),
    [
        ("7 (kubelet) S 1", "", True),
        ("7 (k3s-agent) S 1", "", True),
        ("7 (other) S 1", "0: 2 0 1 1 1 9 /var/lib/kubelet/device-plugins/kubelet.sock", True),
        ("7 (kubelet) Z 1", "", False),
        ("7 (kubelet-watcher) S 1", "0: 2 0 1 1 1 9 /var/lib/kubelet/device-plugins/nvidia-gpu.sock", False),
    ],
)
def test_kubelet_is_known_by_its_process_or_its_socket(tmp_path, stat, sockets, is_running):
    for path, text in (("7/stat", stat), ("net/unix", sockets)):
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(text)
    assert read_kubelet(tmp_path)["is_running"] == is_running


def test_a_stopped_kubelet_is_an_error_at_once_unless_it_has_reported_since():
    cluster, survey = Cluster(), over_ssh(SHARED_T4, kubelet=STOPPED)
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2026-01-01T11:58:00Z"}
    cluster.node["status"]["conditions"] = [ready]
    assert cluster.error(survey).id == "kubelet.stopped"
    assert not cluster.judged(survey).verdict.may_heal
    (rolled,) = validate(cluster, NOW, [{**survey, "node_name": "node1"}], True)
    assert rolled.verdict.may_heal
    ready["lastHeartbeatTime"] = "2026-01-01T12:00:05Z"
    assert cluster.ids(survey) == []


def test_a_node_of_a_stopped_roll_says_so_beside_its_error():
    cluster, roll = Cluster(), {"format": 1, "cordoned": True, "reason": "the drain\x1b[2J timed out"}
    cluster.node["spec"]["unschedulable"] = True
    cluster.node["metadata"]["annotations"] = {"gpufleet.cluster/roll": json.dumps(roll)}
    assert cluster.ids() == ["roll.unfinished"]
    error, note = cluster.judged({**over_ssh(SHARED_T4), "count": 2}).verdict.findings
    assert (error.layer, note.id, note.severity) == ("bus", "roll.unfinished", "warning")
    assert note.message.startswith("the Node is cordoned, because a roll")
    assert note.message.endswith("timed out")
    assert note.message.isprintable()


def test_a_gated_node_is_warned_of_unless_the_run_is_about_to_open_it():
    cluster = Cluster(tolerations=[{"operator": "Exists"}])
    cluster.node["spec"]["taints"] = [{"key": "gpufleet.cluster/unvalidated", "effect": "NoSchedule"}]

    def ids_in_a_run():
        (judged,) = validate(cluster, NOW, [over_ssh(SHARED_T4)], False, lifts_gates=True)
        return [finding.id for finding in judged.verdict.findings]

    assert (cluster.ids(), ids_in_a_run()) == (["kubelet.gated"], [])
    cluster.offers(0)
    assert ids_in_a_run() == ["plugin.not-registered", "kubelet.gated"]


@pytest.mark.parametrize(
    ("cause", "wanted"),
    [("connection", "host.unreachable"), ("facts", "host.unreadable"), ("task", "host.task-failed")],
)
def test_only_a_host_that_ssh_cannot_reach_is_told_to_do_without_it(cause, wanted):
    error = Cluster().error({"kind": "unreachable", "host": "node1", "cause": cause, "reason": "why"})
    assert (error.id, "gpu_validate_ssh" in error.next) == (wanted, cause == "connection")
