"""burn_in.yml against the real control plane. The hosts only answer with figures; the lab runs the test itself."""

import json
import threading

import pytest
from support.burn_in import readings_for
from support.light_fleet import light_fleet

from lab.light import NODES

GATE = "gpufleet.cluster/unvalidated"


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("idle", "busy") as started:
        started.site().passed()
        started.run_job("job", "busy")
        yield started


def answer(fleet, name, **figures):
    host = fleet.hosts[name]
    host.answer(gpu_card_test={"changed": False, "readings": readings_for(host.facts, **figures)})


def note_cordons(fleet, name):
    """A list that gets whether the Node is cordoned, at each change of it."""
    seen = []

    def follow():
        for _kind, node in fleet.cluster.watch(NODES):
            if node["metadata"]["name"] == name:
                seen.append(bool(node["spec"].get("unschedulable")))

    threading.Thread(target=follow, daemon=True).start()
    return seen


def test_an_idle_node_is_held_while_it_is_tested_and_a_busy_one_is_left_alone(fleet, tmp_path):
    answer(fleet, "idle", wrong_words=1, first_wrong="at byte 0x40")
    report, cordons = tmp_path / "report.json", note_cordons(fleet, "idle")
    run = fleet.play("gpufleet.cluster.burn_in", nvidia_device_plugin_gate=True, gpu_validate_report_json=str(report))
    run.failed("GPU 0 gave back a wrong word", "busy: not measured: its cards are in use by default/job")
    assert run.ids == {"idle": {"burn-in.memory"}, "busy": {"burn-in.busy"}}
    assert [finding["id"] for finding in json.loads(report.read_text())["findings"]] == [
        "burn-in.memory",
        "burn-in.busy",
    ]
    assert ("gpu_card_test" in fleet.hosts["busy"].modules, len(fleet.pods("default"))) == (False, 1)
    assert any(cordons)
    spec = fleet.node("idle")["spec"]
    assert (spec.get("unschedulable"), [taint["key"] for taint in spec["taints"]]) == (None, [GATE])


def test_with_consent_a_busy_node_goes_through_the_roll_and_a_pass_opens_the_gate(fleet):
    for name in fleet.hosts:
        answer(fleet, name)
    run = fleet.play("gpufleet.cluster.burn_in", gpu_allow_disruption=True, nvidia_device_plugin_gate=True).passed()
    assert run.ids == {}
    assert ("gpu_card_test" in fleet.hosts["busy"].modules, fleet.pods("default")) == (True, [])
    assert [fleet.node(name)["spec"] for name in fleet.hosts] == [{}, {}]
    assert fleet.offers() == {"idle": {"gpu": 1}, "busy": {"gpu": 1}}


def test_a_machine_with_no_kubernetes_needs_no_kubeconfig(fleet):
    host = fleet.hosts["idle"]
    host.facts = host.facts | {"kubelet": {**host.facts["kubelet"], "is_running": False}}
    answer(fleet, "idle")
    fleet.play("gpufleet.cluster.burn_in", "--limit", "idle", gpu_kubeconfig="/no/such/file").passed().changed_nothing()
