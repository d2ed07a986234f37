"""The change log, the drift gate, bundles and the output, through the real playbooks. The tests run in order."""

import copy
import json
import signal

import pytest
from support.bundles import content_of, judged
from support.light_fleet import light_fleet
from support.playbooks import kill_tree, read_until

from lab.process import wait_until

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/gpufleet-cluster"
MAINTAIN, CONSENT = "gpufleet.cluster.maintain", {"gpu_allow_disruption": True}


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("alpha", "beta") as started:
        started.variables["gpu_change_log"] = str(started.folder / "logs/changes.jsonl")
        started.site().passed()
        yield started


def logged(fleet):
    """The lines since the last call."""
    lines = (log := fleet.folder / "logs/changes.jsonl").read_text().splitlines()
    log.write_text("")
    return [json.loads(line) for line in lines]


def test_a_first_run_is_logged_and_one_with_nothing_to_do_is_short(fleet):
    first = logged(fleet)
    assert [(line["host"], line["outcome"], line["offers"]) for line in first] == [
        (host, "done", {"old": {}, "new": {"nvidia.com/gpu": 1}}) for host in fleet.hosts
    ]
    run = fleet.site("--check", gpu_fail_on_drift=True, gpu_plan_report_json=str(fleet.folder / "plan.json")).passed()
    assert json.loads((fleet.folder / "plan.json").read_text())["has_work"] is False
    assert (len(run.changed_nothing().output.splitlines()) <= 25, logged(fleet)) == (True, []), run.output


def test_drift_fails_a_preview_which_prints_its_plan_and_stops(fleet):
    gate = {"gpu_fail_on_drift": "Yes", "gpu_plan_report_json": str(path := fleet.folder / "plan.json")}
    run = fleet.site("--check", hosts={"beta": {"gpu_isolation": True}}, **gate).failed(
        "beta: gpu_fail_on_drift is set"
    )
    plan = json.loads(path.read_text())
    assert (plan["has_work"], plan["refusal"], [host["host"] for host in plan["hosts"]]) == (True, None, ["beta"])
    assert (plan["hosts"][0]["steps"][-1], fleet.hosts["beta"].modules) == ("validate, and uncordon", [])
    assert (run.changed["beta"], run.output.count("TASK [") <= 3) == (1, True), run.output
    fleet.play(MAINTAIN, "--check", gpu_maintenance="reboot", **gate).failed("the run would reboot")
    assert "gpu_allow_disruption" in json.loads(path.read_text())["refusal"]


def test_a_reboot_has_its_line_its_event_and_its_report(fleet):
    fleet.run_job("job", "alpha")
    report = fleet.folder / "report.json"
    options = ("-l", "alpha", "-e", f"gpu_change_reason=1234 gpu_validate_report_json={report}")
    assert "WARNING" not in fleet.play(MAINTAIN, *options, gpu_maintenance="reboot", **CONSENT).passed().output
    (line,) = logged(fleet)
    assert (line["outcome"], line["reason"], line["evicted"][0]) == ("done", "1234", "default/job")  # NFD's may follow
    assert line["cluster"] in fleet.cluster.kubeconfig.read_text()
    events = fleet.cluster.items("/api/v1/namespaces/default/events?fieldSelector=reason%3DGpuNodeChanged")
    assert [event["involvedObject"]["name"] for event in events if "for 1234: done" in event["message"]] == ["alpha"]
    assert [node["state"] for node in json.loads(report.read_text())["nodes"]] == ["ok"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_run_that_is_ended_in_a_turn_leaves_its_line(fleet, is_killed):
    fleet.run_job(name := f"long-{is_killed}".lower(), "beta")
    waiting = {"gpu_maintenance": "reboot", "gpu_drain": "wait", **CONSENT}
    with fleet.started(MAINTAIN, "-l", "beta", **waiting) as run:
        read_until(run, "cordoned, and waiting for")
        # Ansible can hang for ever if a signal ends a task in the very moment in which that prints.
        renewed = fleet.cluster.call("GET", LEASE)["spec"]
        wait_until(lambda: fleet.cluster.call("GET", LEASE)["spec"] != renewed, "the run's next look")
        kill_tree(run.pid) if is_killed else run.send_signal(signal.SIGTERM)
        run.communicate()
    (line,) = logged(fleet)
    assert (line["host"], line["outcome"], line["end"] is None) == ("beta", "unfinished", is_killed)
    fleet.cluster.call("DELETE", f"/api/v1/namespaces/default/pods/{name}")
    wait_until(lambda: not fleet.pods("default"), "the job to end")


def test_a_bundle_has_the_live_findings_and_an_anonymous_one_no_names(fleet, tmp_path):
    fleet.hosts["alpha"].set_reachable(False)
    shared = {"hosts": {"beta": {"gpu_replicas": 2}}}
    fleet.play(
        "validate.yml", gpu_validate_report_json=str(tmp_path / "live"), gpu_validate_timeout=0, **shared
    ).failed()
    live = json.loads((tmp_path / "live").read_text())
    for name, is_anonymous in (("plain", False), ("anonymous", True)):
        options = {"gpu_collect_output": str(tmp_path / name), "gpu_collect_anonymous": is_anonymous}
        fleet.play("collect.yml", **options, **shared).failed("unreachable")
    fleet.hosts["alpha"].set_reachable(True)
    assert judged(tmp_path / "plain") | {"time": None} == live | {"time": None}
    assert [found["id"] for found in judged(tmp_path / "anonymous")["findings"]] == [
        found["id"] for found in live["findings"]
    ]
    content = content_of(tmp_path / "anonymous").replace("beta.kubernetes.io", "")
    assert [name for name in fleet.hosts if name in content] == []


def test_a_first_host_that_is_out_of_service_takes_no_setting_out_of_a_bundle(fleet, tmp_path):
    out = {"hosts": {"alpha": {"gpu_out_of_service": "RMA"}}, "dcgm_exporter_enabled": True}
    fleet.site().passed()
    fleet.play("collect.yml", gpu_collect_output=str(tmp_path / "bundle"), **out).passed()
    assert [found["id"] for found in judged(tmp_path / "bundle")["findings"]] == [
        "host.out-of-service",
        "exporter.pod-down",
    ]


def test_a_repair_saves_the_evidence_that_its_reset_wipes(fleet):
    logged(fleet)
    healthy = fleet.hosts["alpha"].facts
    sick = copy.deepcopy(healthy)
    sick["gpus"][0]["health"]["uncorrectable_ecc"]["volatile"] = 2
    fleet.hosts["alpha"].facts = sick
    fleet.hosts["alpha"].after_a_change(healthy)
    fleet.play("gpufleet.cluster.repair", **CONSENT).passed()
    (line,) = logged(fleet)
    (saved,) = (fleet.folder / "logs/evidence").iterdir()
    assert (line["outcome"], line["evidence"][-1]) == ("done", str(saved))
    assert healthy["gpus"][0]["uuid"] in line["evidence"][0]
    assert "health.ecc" in [found["id"] for found in judged(saved)["findings"]]
