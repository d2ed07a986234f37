"""repair.yml on each of the lab's card faults."""

import json

import pytest
from support.cluster import (
    A100,
    GTX,
    T4,
    boot_id,
    cordoned,
    get,
    offers,
    on,
    run_job,
    running_jobs,
    submit,
    why_pending,
)
from support.playbooks import kill_in, play

from lab import faults, fleet, layout
from lab.cluster import kubectl
from lab.process import wait_until

REPAIR, NODES = "gpufleet.cluster.repair", (T4, GTX, A100)
CONSENT = {"gpu_allow_disruption": True, "gpu_validate_timeout": 25}
ALL_AT_ONCE = {**CONSENT, "gpu_repair_max_sick_percent": 100, "gpu_roll_batch": 3}


@pytest.fixture(autouse=True)
def no_earlier_cures(provisioned):
    kubectl("annotate", "nodes", "--all", "gpufleet.cluster/cures-")
    kubectl("delete", "events", "--field-selector=source=gpufleet.cluster")


def inject(by_node):
    for node, name in by_node.items():
        faults.inject(fleet.running(node), name)


def fenced():
    return [node for node in NODES if "gpufleet.cluster/sick" in str(get("node", node)["spec"])]


def tried(node):
    events = get("events", f"--field-selector=involvedObject.name={node},reason=GpuRemedyTried")["items"]
    events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
    return [event["message"].split()[0] for event in events]


@pytest.mark.core
def test_a_memory_error_is_fenced_and_with_consent_a_reset_brings_the_node_back():
    boot, offered = boot_id(A100), offers(A100)
    run_job("job", A100, "mig-3g.20gb")
    inject({A100: "ecc-uncorrectable"})
    play(REPAIR).failed("gpu-a100: fence it", "[health] GPU 0")
    submit("next", A100, "mig-1g.5gb")
    assert ("untolerated taint" in why_pending("next"), running_jobs()) == (True, ["job"])
    assert "GpuFenced" in kubectl("describe", "node", A100)
    play(REPAIR, **CONSENT).passed()
    assert (tried(A100), boot_id(A100), offers(A100), fenced(), cordoned()) == (["Tried"], boot, offered, [], [])
    wait_until(lambda: running_jobs() == ["next"], "the waiting pod to start")
    faults.mend(fleet.running(A100), "ecc-uncorrectable")
    on(A100, "rm /run/gpufleet/resets.json")


@pytest.mark.parametrize(
    "cases",
    [
        {
            T4: ("gpu-unhealthy", ["Restarted", "Tried"]),
            GTX: ("ecc-uncorrectable", ["Tried", "Rebooted"]),  # a card with a display port cannot be reset
            A100: ("xid-fatal", ["Tried"]),
        },
        {T4: ("reset-pending", ["Tried"]), GTX: ("card-lost", ["Rebooted"]), A100: ("cuda-hangs", ["Rebooted"])},
        {T4: ("nvidia-smi-hangs", ["Rebooted"]), A100: ("xid-contained", ["Restarted", "Tried"])},
    ],
    ids=lambda cases: "+".join(fault for fault, _remedies in cases.values()),
)
def test_a_fault_that_can_be_cured_gets_the_least_remedy_that_does(cases):
    offered = {node: offers(node) for node in NODES}
    inject({node: fault for node, (fault, _remedies) in cases.items()})
    for node, (fault, _remedies) in cases.items():
        if fault in ("gpu-unhealthy", "xid-contained"):
            wait_until(lambda node=node: offers(node) != offered[node], "the plugin to notice")
    play(REPAIR, gpu_allow_disruption=True, gpu_smi_timeout=5).failed("GPU nodes look sick").changed_nothing()
    play(REPAIR, gpu_smi_timeout=10, **ALL_AT_ONCE).passed()
    assert {node: tried(node) for node in cases} == {node: remedies for node, (_fault, remedies) in cases.items()}
    assert ({node: offers(node) for node in NODES}, fenced(), cordoned()) == (offered, [], [])


def test_what_no_remedy_cures_stays_fenced_with_its_evidence_until_the_card_is_swapped():
    broken = {A100: "row-remap-failed", GTX: "card-off-bus", T4: "card-will-not-start"}
    serial, uuid = on(A100, "nvidia-smi -i 0 --query-gpu=serial,uuid --format=csv,noheader").split(", ")
    inject(broken)
    play(REPAIR, hosts={GTX: {"gpu_count": 4}}, **ALL_AT_ONCE).failed(f"serial {serial}, {uuid}", "did not cure it")
    assert (fenced(), cordoned(), [tried(node) for node in NODES]) == (
        list(NODES),
        [],
        [["Rebooted"], ["Rebooted"], []],
    )
    assert uuid in json.loads(get("node", A100)["metadata"]["annotations"]["gpufleet.cluster/fence"])["evidence"][0]
    for node, name in broken.items():
        faults.mend(fleet.running(node), name)
    play("gpufleet.cluster.maintain", gpu_maintenance="in", **ALL_AT_ONCE).passed()
    assert (fenced(), cordoned()) == ([], [])


def test_a_repair_that_is_killed_at_each_stage_is_finished_by_a_rerun_with_its_burn_in():
    run_job("bystander", GTX)
    inject({T4: "reset-pending"})
    variables = {**CONSENT, "gpu_repair_burn_in": True}
    stages = (
        "Cordon the node",
        "Reset the card",
        "Note on the Node what was tried",
        "Start the plugin",
        "Test the cards",
    )
    for task in stages[:2]:
        kill_in(task, REPAIR, **variables)
    assert fenced() == [T4]
    faults.inject(fleet.running(T4), "reset-pending")  # the killed reset may have got as far as curing it
    for task in stages[2:]:
        kill_in(task, REPAIR, **variables)
    play(REPAIR, **variables).passed()
    assert (tried(T4)[-1], offers(T4), fenced(), cordoned(), running_jobs()) == (
        "Tested",
        {"gpu": 8},
        [],
        [],
        ["bystander"],
    )


def test_systemd_accepts_the_example_timer():
    for name in ("gpufleet-repair.service", "gpufleet-repair.timer"):
        fleet.running(T4).run(f"cat > /tmp/{name}", (layout.PROJECT / "examples" / name).read_text())
    program = "/srv/cluster/.venv/bin/ansible-playbook"
    assert on(T4, f"install -D /bin/true {program} && systemd-analyze verify /tmp/gpufleet-repair.* 2>&1") == ""
