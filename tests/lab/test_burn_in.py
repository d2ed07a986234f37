"""burn_in.yml on a cluster with jobs. libcuda is a stand-in."""

import json

import pytest
from support.cluster import A100, GTX, T4, cordoned, fault, on, run_job, running_jobs
from support.playbooks import kill_tree, play, read_until, started

from lab.process import wait_until

BURN_IN = "gpufleet.cluster.burn_in"


@pytest.mark.core
def test_idle_cards_and_mig_instances_are_tested_and_no_job_is_disturbed(provisioned, tmp_path):
    run_job("job", T4)
    with fault(GTX, "half-bandwidth"):
        run = play(BURN_IN, gpu_validate_report_json=str(tmp_path / "report.json")).failed("GPU 0 is slow")
    assert run.ids == {T4: {"burn-in.busy"}, GTX: {"burn-in.slow"}}
    results = {node["host"]: node["burn_in"] for node in json.loads((tmp_path / "report.json").read_text())["nodes"]}
    assert [card["outcome"] for card in results[GTX]["cards"]] == ["failed", "passed", "passed", "passed"]
    assert [card["outcome"] for card in results[A100]["cards"]] == ["passed"] * 8
    assert (running_jobs(), cordoned()) == (["job"], [])


def test_the_nodes_that_a_killed_burn_in_held_are_given_back_by_the_next(provisioned):
    with fault(GTX, "copy-hangs"), started(BURN_IN, "-l", GTX, gpu_burn_in_timeout=5) as run:
        read_until(run, "BURN-IN")
        wait_until(cordoned, "the node to be held")
        kill_tree(run.pid)
    wait_until(
        lambda: on(GTX, "ls -l /proc/*/fd 2> /dev/null | grep -c /dev/nvidia-uvm; true") == "0", "the test to end"
    )
    play(BURN_IN).passed()
    assert cordoned() == []
