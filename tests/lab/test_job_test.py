"""RDMA and the job test on real nodes. PyTorch is real, on the CPU; the ports and the RDMA plugin are stand-ins."""

import json

import pytest
from support.cluster import delete_jobs, fault, get, job_spec, on, run_job, running_jobs
from support.fleets import write_fleet
from support.playbooks import play
from support.rdma import RESOURCE

from lab.cluster import kubectl
from lab.process import wait_until

NODES = {
    "one": {"control_plane": True, "cards": ["tesla-t4"], "infiniband": 2},
    "two": {"cards": ["tesla-t4"] * 2, "infiniband": 2},
    "three": {"cards": ["tesla-t4"]},
    "four": {"cards": ["tesla-t4"]},
}
INTENT = {"one": {"gpu_rdma": True}, "two": {"gpu_rdma": True}, "four": {"gpu_replicas": 4}}


@pytest.fixture(scope="module")
def run(lab, tmp_path_factory):
    fleet_file, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NODES, INTENT)
    lab.start(fleet_file)
    return lambda playbook, *options, **variables: play(
        playbook, "-i", inventory, *options, inventory=False, **variables
    )


def test_site_sets_rdma_up_under_a_running_job_and_a_pod_gets_only_the_gpus_cards(run):
    run("site.yml", gpu_rdma=False).passed()
    run_job("training", "two")
    runtime = on("two", "pgrep -x containerd")
    run("site.yml").passed()
    assert (running_jobs(), on("two", "pgrep -x containerd")) == (["training"], runtime)
    assert [get("node", name)["status"]["allocatable"].get(RESOURCE) for name in NODES] == ["63", "63", None, None]
    (container,) = job_spec()["containers"]
    container["resources"]["limits"][RESOURCE] = 1
    run_job("rdma", "two", containers=[container])
    devices = kubectl("exec", "rdma", "--", "sh", "-c", "cd /dev/infiniband; echo *").split()
    assert devices == ["rdma_cm", "umad0", "umad1", "uverbs0", "uverbs1"]
    delete_jobs()
    run("site.yml").passed().changed_nothing()


def test_a_node_that_has_lost_the_resource_is_named(run):
    with fault("two", "rdma-devices-gone"):
        wait_until(lambda: get("node", "two")["status"]["allocatable"][RESOURCE] == "0", "the plugin to notice")
        assert run("validate.yml", gpu_validate_timeout=0).failed(f"offers no {RESOURCE}").errors == {"two": "rdma"}
    run("validate.yml").passed()


def test_the_script_runs_on_each_node_and_between_nodes_and_says_that_no_gpu_computed(run, tmp_path):
    done = run("job_test.yml", gpu_validate_report_json=str(tmp_path / "report")).passed()
    assert "no GPU computed" in done.text
    tests = {node["host"]: node["job_test"] for node in json.loads((tmp_path / "report").read_text())["nodes"]}
    assert {name: (len(test["cards"]), bool(test["within"]), len(test["pairs"])) for name, test in tests.items()} == {
        "one": (1, False, 1),
        "two": (2, True, 1),
        **dict.fromkeys(("three", "four"), (1, False, 1)),
    }
    wait_until(lambda: not get("pods,jobs,configmaps", "-l", "gpufleet.cluster/job-test")["items"], "its objects to go")


def test_a_slow_card_and_a_wrong_product_are_each_named(run):
    with fault("three", "job-slow-card"), fault("four", "job-wrong-product"):
        done = run("job_test.yml").failed()
    assert done.errors.keys() == {"three", "four"}
    assert ("job.slow-card" in done.ids["three"], "job.wrong-product" in done.ids["four"]) == (True, True)


@pytest.mark.parametrize(
    ("name", "finding"), [("job-wrong-sum", "job.wrong-sum"), ("job-slow-link", "job.slow-between")]
)
def test_a_node_that_is_wrong_or_slow_only_with_another_is_named_in_the_third_round(run, name, finding):
    with fault("four", name):
        done = run("job_test.yml").failed("is sound with another node")
    assert (list(done.errors), finding in done.ids["four"]) == (["four"], True)


def test_pytorch_that_sees_no_gpu_does_not_pass_on_the_cpu_unasked(run):
    assert run("job_test.yml", "-l", "three", gpu_job_test_on_cpu=False).failed().ids == {"three": {"job.no-gpu"}}


def test_rdma_is_back_after_a_reboot_that_the_job_test_is_a_condition_of(run):
    options = {"gpu_maintenance": "reboot", "gpu_allow_disruption": True, "gpu_roll_job_test": True}
    done = run("gpufleet.cluster.maintain", "-l", "two", **options).passed()
    assert "GB/s of an all-reduce among 2 cards" in done.text
    assert done.text.count(" before") >= 3
    run("site.yml").passed().changed_nothing()


def test_uninstall_removes_it_all(run):
    run("uninstall.yml", gpu_uninstall_packages=True, gpu_allow_disruption=True).passed()
    assert on("two", "find /etc -name 'gpufleet-rdma*' -o -name 'gpufleet-memlock*'") == ""
    assert on("two", "dpkg -l rdma-core perftest | grep ^ii; true") == ""
    assert get("daemonsets", "-A", "-l", "gpufleet.cluster/rdma")["items"] == []
