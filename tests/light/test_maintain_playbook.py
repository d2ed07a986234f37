"""maintain.yml's out and in, gpu_drain and the hooks, through Ansible."""

import json

import pytest
from support.light_fleet import light_fleet

from lab.process import wait_until


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("a", "b") as started:
        for name in ("before", "after"):
            task = {"ansible.builtin.debug": {"msg": f"{name}-hook-on-{{{{ inventory_hostname }}}}"}}
            (started.folder / f"{name}.yml").write_text(json.dumps([task]))
            started.variables[f"gpu_roll_{name}"] = str(started.folder / f"{name}.yml")
        started.role("nvidia_device_plugin").passed()
        wait_until(lambda: all(started.offers().values()), "the GPUs")
        yield started


def maintain(fleet, work, *options, **keywords):
    return fleet.play("gpufleet.cluster.maintain", *options, gpu_maintenance=work, **keywords)


def cordoned(fleet):
    return [name for name in fleet.hosts if fleet.node(name)["spec"].get("unschedulable")]


def hooks(run):
    return [word for word in run.output.split() if "-hook-on-" in word]


def test_a_node_goes_out_and_one_whose_job_outlasts_the_wait_is_given_back(fleet):
    fleet.run_job("job", "a")
    run = maintain(
        fleet,
        "out",
        gpu_maintenance_reason="RMA 7",
        gpu_drain="wait",
        gpu_drain_timeout=1,
        gpu_roll_batch=2,
        gpu_allow_disruption=True,
    )
    run.failed("a: cordoned, and waiting for default/job", "default/job did not end in 1 s")
    assert sorted(hooks(run)) == ["after-hook-on-a", "before-hook-on-a", "before-hook-on-b"]
    assert (cordoned(fleet), fleet.offers(), len(fleet.pods("default"))) == (["b"], {"a": {"gpu": 1}, "b": {}}, 1)


def test_site_leaves_it_out_and_says_why(fleet):
    run = fleet.site("--limit", "b", gpu_replicas=2).failed("b: left as it is: it is in maintenance (RMA 7)")
    assert run.changed_nothing().ids == {"b": {"roll.maintenance"}}
    assert (cordoned(fleet), fleet.offers()["b"]) == (["b"], {})


def test_it_comes_back_only_once_it_has_passed_validation_and_the_hook(fleet):
    maintain(fleet, "in", hosts={"b": {"gpu_count": 2}}).failed("The node stays cordoned")
    assert cordoned(fleet) == ["b"]
    run = maintain(fleet, "in", gpu_replicas=2).passed()
    assert hooks(run) == ["after-hook-on-b"]
    assert (cordoned(fleet), fleet.offers()) == ([], {"a": {"gpu": 1}, "b": {"gpu": 2}})


def test_a_failing_hook_stops_the_roll_before_any_node_is_cordoned(fleet):
    (fleet.folder / "before.yml").write_text(json.dumps([{"ansible.builtin.fail": {"msg": "no silence"}}]))
    run = maintain(fleet, "reboot", gpu_allow_disruption=True).failed("no silence", "b stopped at the task")
    assert "a stopped" not in run.output
    assert (cordoned(fleet), len(fleet.pods("default"))) == ([], 1)
