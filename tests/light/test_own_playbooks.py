"""Users' own hooks, conditions and plays around the collection's."""

import json
import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from support.light_fleet import light_fleet

from lab.light import PODS
from lab.process import wait_until

ROLL = "gpufleet.cluster/roll"
MAINTAIN = "gpufleet.cluster.maintain"
EVERY_TASK = {"ANSIBLE_STDOUT_CALLBACK": "default"}
OUT = {"gpu_maintenance": "out", "gpu_allow_disruption": True}


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("a", "b", "c") as started:
        started.role("nvidia_device_plugin").passed()
        wait_until(lambda: all(started.offers().values()), "the GPUs")
        yield started


def written(fleet, name, *items):
    (fleet.folder / name).write_text(json.dumps(items))
    return str(fleet.folder / name)


def tasks_of(run, host):
    tasks = re.findall(r"(?ms)^TASK \[(?:\S+ : )?([^\n]*)\] (.*?)(?=^TASK|\Z)", run.output)
    return [name for name, results in tasks if re.search(rf"(?m)^(ok|changed): \[{host}\]", results)]


def test_a_hook_may_use_the_collection_s_roles_and_cannot_end_a_turn_unnoticed(fleet):
    validating = {"include_role": {"name": "gpufleet.cluster.gpu_validate"}}
    ending = {"meta": "end_host", "when": "inventory_hostname == 'a'"}
    hook = written(fleet, "hook.yml", validating, ending)
    run = fleet.play(MAINTAIN, "-l", "a,b", gpu_roll_batch=2, gpu_roll_before=hook, **OUT)
    run.failed("a: its turn was not finished", "b: its turn was not finished")
    assert [bool(fleet.node(name)["spec"].get("unschedulable")) for name in "ab"] == [False, False]
    fleet.play(MAINTAIN, "-l", "b", **OUT).passed()

    secret = written(fleet, "secret.yml", {"fail": {"msg": "token=S3CRET"}, "no_log": True})
    run = fleet.play(MAINTAIN, "-l", "b", gpu_maintenance="in", gpu_roll_after=secret).failed("hidden by no_log")
    assert "S3CRET" not in run.output.partition("Leave the reason")[2]
    assert "S3CRET" not in fleet.node("b")["metadata"]["annotations"][ROLL]
    fleet.play(MAINTAIN, "-l", "b", gpu_maintenance="in").passed()


def test_the_hook_that_undoes_runs_when_a_late_job_stops_the_turn(fleet):
    began, late = fleet.folder / "began", fleet.folder / "late"
    here = {"delegate_to": "localhost", "become": False}
    tasks = ({"file": {"path": str(began), "state": "touch"}}, {"wait_for": {"path": str(late), "timeout": 40}})
    before = written(fleet, "before.yml", *(task | here for task in tasks))
    after = written(fleet, "after.yml", {"name": "Unsilence", "debug": {"msg": "here"}})
    hooks = {"gpu_roll_before": before, "gpu_roll_after": after}
    with fleet.started("site.yml", "-l", "a", gpu_isolation=True, **hooks) as process:
        wait_until(began.exists, "the first hook", 30)
        fleet.run_job("late", "a")
        late.touch()
        output = process.stdout.read()
    fleet.cluster.call("DELETE", f"{PODS}/late", {"gracePeriodSeconds": 0})
    assert (process.returncode, "began to use its GPUs" in output, "Unsilence" in output) == (2, True, True)


def test_a_condition_that_is_false_for_the_first_host_does_not_skip_the_others(fleet):
    only_b = {"when": "inventory_hostname == 'b'"}
    roles = [{"role": f"gpufleet.cluster.{name}", **only_b} for name in ("nvidia_container_toolkit", "gpu_validate")]
    play = {"hosts": "gpu_nodes", "gather_facts": False, "roles": roles}
    run = fleet.play(written(fleet, "own.yml", play), env=EVERY_TASK).passed()
    assert {"Plan the run", "Compare each node with what it must offer"} <= set(tasks_of(run, "b"))

    plays = ({"import_playbook": "gpufleet.cluster.validate"}, {"import_playbook": MAINTAIN, **only_b})
    fleet.play(written(fleet, "own.yml", *plays), **OUT).failed("Choose hosts with --limit")


def test_each_node_of_a_batch_keeps_the_order_of_its_own_steps(fleet):
    """Ansible merges the includes that two hosts share, and runs them where the first host has them."""
    hook = written(fleet, "hook.yml", {"name": "Hook", "debug": {"msg": "here"}})
    for host in fleet.hosts.values():
        facts = host.facts
        facts["toolkit"]["settings"] = {ACCEPTS_VARIABLE: "false", ACCEPTS_MOUNTS: "true"}
        host.after_a_change(facts)
    hosts = {"b": {"gpu_roll_before": hook}, "c": {"gpu_roll_after": hook}}
    run = fleet.site(gpu_isolation=True, gpu_roll_batch=2, hosts=hosts, env=EVERY_TASK).passed()
    assert tasks_of(run, "b")[-3:] == ["Start the plugin", "Validate the node", "Uncordon the node"]
    assert tasks_of(run, "c")[-4:] == ["Start the plugin", "Validate the node", "Hook", "Uncordon the node"]
