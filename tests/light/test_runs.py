"""Each playbook is a run of its own: it acts once, only when it is selected, and passes only if its work is done."""

import json
import signal

import pytest
from support.burn_in import readings_for
from support.light_fleet import light_fleet
from support.playbooks import read_until

from lab.light import PODS
from lab.process import wait_until

CONSENT = {"gpu_allow_disruption": True}  # the scheduler may put one of NFD's pods on any node
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("a", "b") as started:
        for host in started.hosts.values():
            host.answer(gpu_card_test={"changed": False, "readings": readings_for(host.facts)})
        started.role("nvidia_device_plugin").passed()
        wait_until(lambda: all(started.offers().values()), "the GPUs")
        yield started


def own_playbook(fleet, *plays):
    (fleet.folder / "own.yml").write_text(json.dumps(plays))
    return fleet.folder / "own.yml"


def imported(name, **keywords):
    return {"import_playbook": f"gpufleet.cluster.{name}", **keywords}


def test_imported_playbooks_each_act_once_and_only_where_their_tags_are_selected(fleet):
    out, back = ({"vars": {"gpu_maintenance": kind, **CONSENT}} for kind in ("out", "in"))
    plays = (
        imported("maintain", tags="mine", **out),
        imported("uninstall", tags=["never", "other"]),
        imported("site", tags=["never", "other"]),
        imported("maintain", tags="mine", **back),
        imported("burn_in", tags="mine"),
        imported("repair", tags="mine"),
    )
    run = fleet.play(own_playbook(fleet, *plays), "--limit", "a", "--tags", "mine").passed()
    assert (run.output.count("is out of service"), fleet.hosts["a"].modules) == (2, ["gpu_card_test"])
    assert (fleet.offers()["a"], fleet.node("a")["spec"].get("unschedulable")) == ({"gpu": 1}, None)


@pytest.mark.parametrize(
    "command", [("validate", "--tags", "other"), ("site", "--start-at-task", "Plan the run"), ("site", "--tags", "gpu")]
)
def test_a_playbook_whose_steps_are_left_out_does_not_pass(fleet, command):
    fleet.play(f"gpufleet.cluster.{command[0]}", *command[1:]).failed("has not done its work")


def test_a_busy_node_fails_every_run_that_had_work_for_it_and_sigterm_gives_it_back(fleet):
    fleet.run_job("job", "a")
    out = {"gpu_maintenance": "out", "gpu_drain": "idle-only", **CONSENT}
    fleet.play("gpufleet.cluster.maintain", "-l", "a", "--check", **out).failed("left as it is: gpu_drain is idle-only")
    fleet.play("gpufleet.cluster.burn_in").failed("its cards are in use by default/job")

    temporary = fleet.folder / "ansible-tmp"
    waiting = {**out, "gpu_drain": "wait", "env": {"ANSIBLE_LOCAL_TEMP": str(temporary)}}
    with fleet.started("gpufleet.cluster.maintain", "-l", "a", **waiting) as process:
        read_until(process, "cordoned, and waiting for")
        # Ansible itself hangs if a signal ends a task in the middle of printing.
        printed = fleet.cluster.call("GET", f"{LEASES}/gpufleet-cluster")
        wait_until(lambda: fleet.cluster.call("GET", f"{LEASES}/gpufleet-cluster") != printed, "the wait to go on")
        process.send_signal(signal.SIGTERM)
        process.communicate()
    leases = [lease["metadata"]["name"] for lease in fleet.cluster.items(LEASES)]
    assert (fleet.node("a")["spec"].get("unschedulable"), "gpufleet-cluster" in leases) == (None, False)
    assert list(temporary.iterdir()) == []
    fleet.cluster.call("DELETE", f"{PODS}/job", {"gracePeriodSeconds": 0})
