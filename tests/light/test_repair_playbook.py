"""repair.yml against the real control plane. The hosts only answer with facts; the lab resets and reboots."""

import copy
import json

import pytest
from support.light_fleet import light_fleet

from lab.light import PODS
from lab.light.programs import IMAGE
from lab.process import wait_until

FENCE = "gpufleet.cluster/sick"


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("a", "b") as started:
        started.role("nvidia_device_plugin").passed()
        wait_until(lambda: all(started.offers().values()), "the GPUs")
        started.healthy = {name: host.facts for name, host in started.hosts.items()}
        yield started


def sicken(fleet, name):
    facts = copy.deepcopy(fleet.healthy[name])
    facts["gpus"][0]["health"]["uncorrectable_ecc"]["volatile"] = 2
    fleet.hosts[name].facts = facts


def repair(fleet, *options, **variables):
    return fleet.play("gpufleet.cluster.repair", *options, **variables)


def fenced(fleet):
    return [name for name in fleet.hosts if FENCE in str(fleet.node(name)["spec"].get("taints"))]


def events(fleet):
    listed = fleet.cluster.items(
        "/api/v1/namespaces/default/events?fieldSelector=source%3Dgpufleet.cluster,reason!%3DGpuNodeChanged"
    )
    return [event["reason"] for event in sorted(listed, key=lambda event: int(event["metadata"]["resourceVersion"]))]


def test_a_fault_on_every_node_trips_the_guard(fleet):
    for name in fleet.hosts:
        sicken(fleet, name)
    repair(fleet, gpu_allow_disruption=True).failed("2 of 2 GPU nodes look sick").changed_nothing()
    assert fenced(fleet) == []
    fleet.hosts["b"].facts = fleet.healthy["b"]


def test_without_consent_a_sick_node_keeps_its_job_and_takes_no_other(fleet, tmp_path):
    fleet.run_job("job", "a")
    run = repair(fleet, gpu_validate_report_metrics=str(tmp_path / "metrics")).failed("a: fence it")
    assert (run.text.count("uncorrectable"), "PLAN: nothing to change" in run.text) == (1, False), run.output
    assert (fenced(fleet), events(fleet), fleet.hosts["a"].modules) == (["a"], ["GpuFenced"], [])
    assert 'id="repair.fenced"' in (tmp_path / "metrics").read_text()
    spec = {"nodeSelector": {"kubernetes.io/hostname": "a"}, "containers": [{"name": "job", "image": IMAGE}]}
    fleet.cluster.call("POST", PODS, {"metadata": {"name": "next"}, "spec": spec})
    wait_until(lambda: "untolerated taint" in str(fleet.cluster.call("GET", f"{PODS}/next")["status"]), "the scheduler")
    fleet.cluster.call("DELETE", f"{PODS}/next")
    assert [pod["metadata"]["name"] for pod in fleet.pods("default")] == ["job"]


def test_with_consent_a_reset_cures_it_and_it_comes_back(fleet):
    fleet.hosts["a"].after_a_change(fleet.healthy["a"])
    assert "reset the GPU at" in repair(fleet, "--check", gpu_allow_disruption=True).failed().plan
    repair(fleet, gpu_allow_disruption=True).passed()
    assert (fleet.hosts["a"].modules, fleet.node("a")["spec"], fleet.offers()["a"]) == (["gpu_reset"], {}, {"gpu": 1})
    assert events(fleet) == ["GpuFenced", "GpuRemedyTried", "GpuFenceLifted"]


def test_a_fault_that_comes_back_stays_fenced_until_a_person_brings_the_node_in(fleet):
    sicken(fleet, "a")
    repair(fleet, gpu_allow_disruption=True).failed("the fault came back", fleet.healthy["a"]["gpus"][0]["uuid"])
    assert (fleet.hosts["a"].modules, events(fleet)[-1]) == (["gpu_reset"], "GpuNeedsService")
    fleet.hosts["a"].facts = fleet.healthy["a"]
    run = fleet.site("--limit", "a", gpu_replicas=2).failed("a: left as it is: it is fenced")
    assert (run.ids, fenced(fleet)) == ({"a": {"sharing.config-differs", "repair.fenced"}}, ["a"])
    fleet.play("gpufleet.cluster.maintain", gpu_maintenance="in").passed()
    assert (fleet.node("a")["spec"], "cluster/cures" in json.dumps(fleet.node("a")["metadata"]["annotations"])) == (
        {},
        False,
    )


def test_bringing_a_fenced_node_in_does_not_end_its_mps_jobs(fleet):
    mps = {"hosts": {"b": {"gpu_sharing": "mps", "gpu_replicas": 2}}}
    fleet.site(**mps).passed()
    fleet.run_job("client", "b")
    sicken(fleet, "b")
    repair(fleet, **mps).failed("b: fence it")
    fleet.hosts["b"].facts, ended = fleet.healthy["b"], list(fleet.kubelets.ended)
    fleet.play("gpufleet.cluster.maintain", gpu_maintenance="in", **mps).passed()
    assert (fenced(fleet), fleet.kubelets.ended) == ([], ended)
