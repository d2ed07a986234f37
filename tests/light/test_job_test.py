"""job_test.yml with the real scheduler, Job controller and garbage collector. Stand-ins report for its pods."""

import json
from collections import defaultdict

import pytest
from support import playbooks
from support.job_pods import VARIABLES, Machine, playing, task_of
from support.light_fleet import ENVIRONMENT, light_fleet
from support.rdma import with_cards

from lab.light import PODS
from lab.process import wait_until

JOB_TEST, MAINTAIN = "job_test.yml", "gpufleet.cluster.maintain"
FIGURES = "gpufleet.cluster/job-figures"
REBOOT = {"gpu_maintenance": "reboot", "gpu_allow_disruption": True, "gpu_roll_job_test": True}


@pytest.fixture(scope="module")
def fleet():
    with light_fleet() as started:
        for name in "abcd":
            host = started.add(name, "L4")
            host.facts = with_cards(host.facts)
            addresses = {"addresses": [{"type": "InternalIP", "address": f"192.0.2.{ord(name)}"}]}
            started.cluster.call("PATCH", f"/api/v1/nodes/{name}/status", {"status": addresses})
        started.role("nvidia_device_plugin").passed()
        wait_until(lambda: all(started.offers().values()), "the GPUs")
        started.variables |= VARIABLES
        yield started


@pytest.fixture
def machines():
    return defaultdict(Machine)


@pytest.fixture
def pods(fleet, machines):
    with playing(fleet.cluster, machines.__getitem__) as seen:
        yield seen
        wait_until(lambda: not left_behind(fleet), "the test's objects to go", 60)


def left_behind(fleet):
    paths = (PODS, "/api/v1/configmaps", "/apis/batch/v1/jobs")
    return [item for path in paths for item in fleet.cluster.items(f"{path}?labelSelector=gpufleet.cluster/job-test")]


def test_a_slow_node_and_its_port_are_named_in_the_table_and_the_reports(fleet, machines, pods, tmp_path):
    machines["b"].between = 100
    rails = [
        {"port": f"mlx5_{number}/1", "gbit_per_second": rate, "error": ""} for number, rate in enumerate((390, 95))
    ]
    fleet.hosts["b"].answer(rdma_rail_test={"rails": rails})
    reports = {f"gpu_validate_report_{kind}": str(tmp_path / kind) for kind in ("json", "html", "junit", "metrics")}
    run = fleet.play(JOB_TEST, **reports).failed("mlx5_1/1 sends 95 Gb/s to d")
    assert run.ids == {"b": {"job.slow-between", "job.rail"}}
    assert [name for name, host in fleet.hosts.items() if "rdma_rail_test" in host.modules] == ["b", "d"]
    tests = {node["host"]: node["job_test"] for node in json.loads((tmp_path / "json").read_text())["nodes"]}
    assert [(pair["partner"], pair["round"]) for pair in tests["b"]["pairs"]] == [("a", 2), ("d", 3)]
    assert [name for name, test in tests.items() if test["outcome"] == "passed"] == ["a", "c", "d"]
    assert "100 GB/s, SLOW" in (tmp_path / "html").read_text()
    assert 'gpufleet_job_test_node_outcome{host="b",outcome="failed"} 1' in (tmp_path / "metrics").read_text()
    assert {pod["spec"]["securityContext"]["runAsUser"] for pod in pods.values()} == {65534}


def test_a_kubeconfig_is_enough_and_a_busy_node_has_not_passed(fleet, pods):
    fleet.run_job("training", "c")
    variables = {**VARIABLES, "gpu_kubeconfig": str(fleet.cluster.kubeconfig), "inventory": False, "env": ENVIRONMENT}
    playbooks.play(JOB_TEST, "--check", **variables).failed("would test a, b, d", "default/training")
    assert pods == {}
    run = playbooks.play(JOB_TEST, **variables).failed("c was not measured: its GPUs are in use by default/training")
    assert run.ids == {"c": {"job.not-measured"}}
    assert {pod["spec"]["nodeName"] for pod in pods.values()} == {"a", "b", "d"}
    fleet.cluster.call("DELETE", "/api/v1/namespaces/default/pods/training")
    wait_until(lambda: not fleet.pods("default"), "the job to end")


def test_a_killed_run_leaves_nothing_behind(fleet, machines, pods):
    machines["a"].is_stalled = True
    with fleet.started(JOB_TEST, "-l", "a", gpu_job_test_timeout=5, gpu_job_test_seconds=1) as run:
        wait_until(lambda: pods, "its pod")
        playbooks.kill_tree(run.pid)
    assert len(left_behind(fleet)) == 3


def test_a_pod_that_does_not_end_by_the_deadline_has_not_passed(fleet, machines, pods):
    machines["a"].is_stalled = True
    fleet.play(JOB_TEST, "-l", "a", gpu_job_test_timeout=2, gpu_job_test_seconds=1).failed("(gpu_job_test_timeout)")


def test_a_node_that_its_change_has_slowed_stops_the_roll_until_it_is_as_before(fleet):
    speed = {"after": 500}

    def machine_of(node):
        return Machine(tflops=speed["after"] if "reboot" in fleet.hosts[node].modules else 650)

    with playing(fleet.cluster, machine_of) as pods:
        fleet.run_job("job", "a")
        fleet.play(MAINTAIN, "-l", "a", **REBOOT | {"gpu_job_test_image": ""}).failed("Set gpu_job_test_image")
        run = fleet.play(MAINTAIN, "-l", "a,b", **REBOOT).failed("fell from 650 to 500", "stays cordoned")
        assert "run the job test, for the figures from before" in run.plan
        assert ["reboot" in fleet.hosts[name].modules for name in "ab"] == [False, True]
        fleet.play(MAINTAIN, "-l", "b", **REBOOT).failed("fell from 650 to 500")
        speed["after"] = 640
        fleet.play(MAINTAIN, "-l", "a,b", **REBOOT).passed()
    for node in map(fleet.node, "ab"):
        assert (node["spec"].get("unschedulable"), FIGURES in node["metadata"]["annotations"]) == (None, False)
    assert {task_of(pod)["cards"] for pod in pods.values()} == {4}


def test_no_run_brings_back_a_node_that_computes_wrongly_since_its_change(fleet):
    wrong = {"after": "product"}

    def machine_of(node):
        return Machine(wrong=wrong["after"] if fleet.hosts[node].modules.count("reboot") > earlier else "")

    earlier = fleet.hosts["a"].modules.count("reboot")
    with playing(fleet.cluster, machine_of):
        fleet.play(MAINTAIN, "-l", "a", **REBOOT).failed("job.wrong-product")
        fleet.site("-l", "a").failed("job.wrong-product")
        assert fleet.node("a")["spec"]["unschedulable"]
        wrong["after"] = ""
        fleet.site("-l", "a").passed()
