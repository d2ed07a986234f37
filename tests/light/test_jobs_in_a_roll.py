"""Rolling reboots through Ansible, against the real Job controller, scheduler and budgets."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta

import pytest
from support.light_fleet import light_fleet

from lab.light import PODS
from lab.light.programs import IMAGE
from lab.process import wait_until

JOBS, BUDGETS = "/apis/batch/v1/namespaces/default/jobs", "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
MAINTAIN, REBOOT = "gpufleet.cluster.maintain", {"gpu_maintenance": "reboot", "gpu_allow_disruption": True}
TRAINING = {"training.kubeflow.org/job-name": "train"}


@pytest.fixture(scope="module")
def started():
    with light_fleet(*"abcd") as fleet:
        fleet.cluster.call("PATCH", "/api/v1/nodes/control", {"spec": {"unschedulable": True}})
        fleet.role("nvidia_device_plugin").passed()
        yield fleet


@pytest.fixture
def fleet(started):
    for path in (BUDGETS, JOBS):
        started.cluster.call("DELETE", path, {"propagationPolicy": "Background"})
    wait_until(lambda: not started.cluster.call("DELETE", PODS, {"gracePeriodSeconds": 0})["items"], "no pod")
    wait_until(lambda: all(started.offers().values()), "the GPUs")
    for host in started.hosts.values():
        (host.folder / "modules").unlink(missing_ok=True)
    started.kubelets.ended.clear()
    return started


def running(fleet, job):
    pods = [pod for pod in fleet.pods("default") if pod["metadata"]["labels"].get("job-name") == job]
    return sorted(pod["spec"]["nodeName"] for pod in pods if pod["status"]["phase"] == "Running")


def start_job(fleet, name, nodes, gpus=1, labels=TRAINING, **spec):
    """It starts on these nodes, and may restart on any."""
    others = [host for host in fleet.hosts if host not in nodes]
    container = {"name": "job", "image": IMAGE, "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    template = {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never", "containers": [container]}}
    spec = {"completionMode": "Indexed", "completions": len(nodes), "parallelism": len(nodes), **spec}
    for is_cordoned in (True, None):
        for host in others:
            fleet.cluster.call("PATCH", f"/api/v1/nodes/{host}", {"spec": {"unschedulable": is_cordoned}})
        if is_cordoned:
            fleet.cluster.call("POST", JOBS, {"metadata": {"name": name}, "spec": {**spec, "template": template}})
            wait_until(lambda: running(fleet, name) == list(nodes), name)


def finish(fleet, *jobs):
    for pod in fleet.pods("default"):
        if pod["metadata"]["labels"].get("job-name") in jobs:
            fleet.cluster.call("PATCH", f"{PODS}/{pod['metadata']['name']}/status", {"status": {"phase": "Succeeded"}})


def add_budget(fleet, name, labels, **spec):
    fleet.cluster.call(
        "POST", BUDGETS, {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}, **spec}}
    )
    wait_until(lambda: fleet.cluster.call("GET", f"{BUDGETS}/{name}")["status"]["currentHealthy"], "the budget")


def not_serving(fleet):
    specs = {name: fleet.node(name)["spec"] for name in fleet.hosts}
    return "".join(name for name, spec in specs.items() if spec.get("unschedulable") or "gpufleet" in str(spec))


def reboots(fleet):
    return "".join(name * host.modules.count("reboot") for name, host in fleet.hosts.items())


def meanwhile(action):
    thread = threading.Thread(target=action, daemon=True)
    thread.start()
    return thread


def test_a_job_and_its_launcher_are_interrupted_once_and_restart_on_no_unchanged_node(fleet):
    start_job(fleet, "workers", "ab", backoffLimit=2)
    start_job(fleet, "launcher", "c", gpus=0, backoffLimit=1)
    start_job(fleet, "other", "d", labels={}, backoffLimit=1)
    run = fleet.play(MAINTAIN, **REBOOT).passed()
    assert "runs on a, b, c: a, b, c take one turn together, and it is evicted once" in run.text
    assert "no retry left" not in run.text
    wait_until(
        lambda: [len(running(fleet, job)) for job in ("workers", "launcher", "other")] == [2, 1, 1], "the jobs", 90
    )
    failed = {job["metadata"]["name"]: job["status"]["failed"] for job in fleet.cluster.items(JOBS)}
    assert (failed, reboots(fleet), not_serving(fleet)) == ({"workers": 2, "launcher": 1, "other": 1}, "abcd", "")


def test_what_would_fail_a_job_is_warned_of_or_refused_and_idle_only_spares_its_launcher(fleet):
    start_job(fleet, "workers", "ab", backoffLimit=1)
    start_job(fleet, "launcher", "c", gpus=0)
    add_budget(fleet, "one-by-one", {"job-name": "workers"}, minAvailable=1)
    fleet.play(MAINTAIN, gpu_roll_max_together=2, **REBOOT).failed(
        "the Job default/workers has no retry left",
        "default/one-by-one does not let 2 pods of one job go at once",
        "3 nodes would take one turn together",
    ).changed_nothing()
    fleet.play(MAINTAIN, "--limit", "c", gpu_drain="idle-only", **REBOOT).failed("it runs default/launcher")
    assert (reboots(fleet), fleet.kubelets.ended) == ("", [])


def test_a_wait_takes_what_comes_free_first_and_ends_at_the_window_and_the_next_run_goes_on(fleet):
    start_job(fleet, "long", "a", labels={})
    start_job(fleet, "short", "bc")
    until = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    variables = {**REBOOT, "gpu_drain": "wait"}
    seen = []

    def end_the_short_job():
        wait_until(lambda: not_serving(fleet) == "a", "the wait", 120)
        finish(fleet, "short")
        wait_until(lambda: "b" in reboots(fleet), "its turn", 120)
        seen.append(not_serving(fleet))

    meanwhile(end_the_short_job)
    run = fleet.play(MAINTAIN, "--limit", "a,b,c", gpu_drain_timeout=10, gpu_roll_until=until, **variables)
    run.failed("did not end in 10 s")
    assert re.search(r"a: cordoned, and waiting for default/long-\S+ to end, since \w+ \d{4}-.* UTC", run.text)
    assert ("a" in seen[0], reboots(fleet)) == (False, "bc")

    soon = (datetime.now(UTC) + timedelta(seconds=20)).isoformat()
    run = fleet.play(MAINTAIN, "--limit", "a,b,c", gpu_roll_until=soon, **variables)
    run.failed("b, c: rebooted already", "gpu_roll_until has passed")
    finish(fleet, "long")
    fleet.play(MAINTAIN, "--limit", "a,b,c", gpu_roll_until=until, **variables).passed()
    assert (reboots(fleet), not_serving(fleet)) == ("abc", "")
    assert not [pod for pod in fleet.kubelets.ended if pod.startswith("default/")]


def test_a_budget_that_yields_once_the_volumes_are_free_stops_no_reboot(fleet):
    start_job(fleet, "user", "a", labels={})
    spec = {"nodeName": "a", "containers": [{"name": "manager", "image": IMAGE}]}
    fleet.cluster.call("POST", PODS, {"metadata": {"name": "storage", "labels": {"app": "storage"}}, "spec": spec})
    add_budget(fleet, "storage", {"app": "storage"}, minAvailable=1)

    def as_longhorn_does():
        wait_until(lambda: running(fleet, "user") != ["a"], "the volume's user to leave", 120)
        fleet.cluster.call("DELETE", f"{BUDGETS}/storage")

    meanwhile(as_longhorn_does)
    run = fleet.play(MAINTAIN, "--limit", "a", gpu_drain_timeout=60, **REBOOT).passed()
    assert "warning: default/storage is protected by the PodDisruptionBudget storage" in run.text
    assert (reboots(fleet), "default/storage" in fleet.kubelets.ended) == ("a", True)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("gpu_roll_until=5:30 pm", "cut at a space"),
        ("gpu_out_of_service=d", "names hosts"),
        ('{"gpu_out_of_service": []}', "a list or a mapping"),
    ],
)
def test_a_slip_on_the_command_line_is_refused(fleet, typed, cause):
    fleet.play(MAINTAIN, "--limit", "a", "-e", typed, **REBOOT).failed(cause).changed_nothing()


def test_a_host_that_is_declared_out_needs_no_ssh_and_neither_blocks_nor_fails(fleet):
    fleet.hosts["d"].set_reachable(False)
    fleet.kubelets.set_down("d")
    out, report = (
        {"d": {"gpu_out_of_service": "RMA 4711"}, "c": {"gpu_out_of_service": "no"}},
        fleet.folder / "out.json",
    )
    fleet.play("uninstall.yml", "--limit", "d", "--check").failed("d: unreachable")
    fleet.play(MAINTAIN, "--limit", "a", **REBOOT).failed("d (not Ready)", "gpu_out_of_service")
    fleet.play(MAINTAIN, "--limit", "a", hosts=out, **REBOOT).passed()
    run = fleet.site(hosts=out, gpu_validate_report_json=str(report)).passed()
    assert ("d: out of service: RMA 4711" in run.text, run.ids["d"]) == (True, {"host.out-of-service"})
    states = {node["host"]: node["state"] for node in json.loads(report.read_text())["nodes"]}
    assert ([host for host, state in states.items() if state == "out-of-service"], reboots(fleet)) == (["d"], "a")
    for playbook in ("repair", "burn_in", "discover", "uninstall"):
        fleet.play(f"gpufleet.cluster.{playbook}", "--limit", "d", hosts=out).passed().changed_nothing()
    fleet.role("gpu_node", "--limit", "d", hosts=out).passed().changed_nothing()
