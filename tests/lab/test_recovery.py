"""Runs that are killed or lose the cluster, and hand edits: a plain rerun finishes each."""

import json
from subprocess import Popen

import pytest
from support.cluster import (
    A100,
    NAMESPACE,
    T4,
    boot_id,
    cordoned,
    fault,
    get,
    mismatch_driver,
    offers,
    on,
    run_job,
    running_jobs,
)
from support.playbooks import Run, kill_tree, read_until, site, started, validate

from lab import layout
from lab.cluster import helm, kubectl
from lab.process import wait_until

PLUGIN = ("-n", NAMESPACE, "daemonset", "nvdp-nvidia-device-plugin")
GFD = (*PLUGIN[:-1], "nvdp-nvidia-device-plugin-gpu-feature-discovery")
SHOW_TASKS_AS_THEY_START = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true"}


@pytest.fixture(scope="module")
def bystander(lab):
    """One lab for all the kills, with a job on a node that none of them concerns."""
    lab.reset()
    run_job("bystander", "gpu-1080ti")


def kill_at(task, once=None, **change):
    with started("site.yml", env=SHOW_TASKS_AS_THEY_START, gpu_allow_disruption=True, **change) as process:
        read_until(process, f": {task}]")
        wait_until(once or (lambda: True), f"the middle of {task!r}", 60)
        assert process.poll() is None
        kill_tree(process.pid)


def finish(**change):
    site(gpu_allow_disruption=True, **change).passed()
    assert (cordoned(), running_jobs()) == ([], ["bystander"])
    site(**change).passed().changed_nothing()


def other_modules():
    is_open = "Open" in on(T4, "cat /proc/driver/nvidia/version")
    return {"hosts": {T4: {"nvidia_driver_modules": "proprietary" if is_open else "open"}}}


DRIVER_ROLL = {
    "Free the GPUs": cordoned,
    "Install and hold the packages of the driver": lambda: on(T4, "pgrep -x dpkg"),
    "Unload the kernel modules": None,
    "Load the driver": None,
    "Start the plugin": None,
    "Validate the node": None,
    "Uncordon the node": None,
}


def test_a_driver_roll_that_is_killed_at_each_step_in_turn_gets_further_each_time(bystander):
    change = other_modules()
    run_job("job", T4)
    for task, once in DRIVER_ROLL.items():
        kill_at(task, once, **change)
    finish(**change)
    assert other_modules() != change


def test_a_roll_that_is_killed_during_its_reboot_is_finished_by_the_next_run(bystander):
    before = boot_id(T4)
    mismatch_driver(T4)
    with fault(T4, "driver-will-not-unload"):
        kill_at("Reboot", lambda: boot_id(T4) != before)
        wait_until(lambda: on(T4, "systemctl is-active kubelet"), "the node to boot")
    finish()


@pytest.mark.core
def test_a_mig_roll_that_is_killed_twice_is_finished_by_the_next_run(bystander):
    change = {"hosts": {A100: {"gpu_mig": "all-3g.20gb", "gpu_replicas": 1}}}
    run_job("job", A100, min(offers(A100)))
    for task in ("Set the layouts", "Keep the layouts for boot"):
        kill_at(task, **change)
    finish(**change)
    assert list(offers(A100)) == ["mig-3g.20gb"]
    assert "3g.20gb" in on(A100, "cat /etc/gpufleet/mig.json")


def test_a_roll_that_loses_the_api_server_is_finished_by_the_next_run(bystander):
    manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
    change = {"hosts": {A100: {"gpu_mig": "all-7g.40gb", "gpu_replicas": 1}}}
    with started("site.yml", env=SHOW_TASKS_AS_THEY_START, gpu_allow_disruption=True, **change) as process:
        read_until(process, ": Free the GPUs]")
        wait_until(cordoned, "the cordon")
        on("control", f"mv {manifest} /root && pkill -KILL kube-apiserver")
        output, _ = process.communicate()
    on("control", f"mv /root/kube-apiserver.yaml {manifest}")
    Run(process.returncode, output).failed("does not answer")
    wait_until(lambda: cordoned() == [A100], "the API server")
    finish(gpu_validate_timeout=300, **change)


def test_a_resource_that_kubelet_has_lost_track_of_does_not_stop_a_roll(bystander):
    """It is left so when the API server is away at the moment at which kubelet gives up on its plugin."""
    lost = {"status": {"capacity": {"nvidia.com/mig-4g.20gb": "2"}}}
    kubectl("patch", "node", A100, "--subresource=status", "-p", json.dumps(lost))
    wait_until(lambda: "mig-4g.20gb" in offers(A100), "kubelet to offer it")
    finish(hosts={A100: {"gpu_mig": "all-3g.20gb", "gpu_replicas": 1}})
    assert list(offers(A100)) == ["mig-3g.20gb"]


def test_hand_edits_are_found_and_repaired_and_a_restart_is_none(provisioned):
    kubectl("delete", *PLUGIN)
    kubectl("patch", *GFD, "-p", '{"spec": {"template": {"spec": {"nodeSelector": {"no": "where"}}}}}')
    kubectl("patch", "-n", NAMESPACE, "configmap", "nvdp-gpufleet-configs", "-p", '{"data": {"default": "x"}}')
    plan = site().passed().plan
    assert all(repair in plan for repair in ("restore the deleted DaemonSet", "undo edits", "plugin configs default"))
    kubectl("rollout", "restart", "-n", NAMESPACE, "daemonset", "nvdp-nvidia-device-plugin-mps-control-daemon")
    site().passed().changed_nothing()


def release_status():
    return json.loads(helm("status", "-n", NAMESPACE, "nvdp", "-o", "json"))["info"]["status"]


def test_a_release_left_pending_is_recovered(provisioned):
    chart = next((layout.WEB_ROOT / "charts").glob("nvidia-device-plugin-*.tgz"))
    upgrade = ["upgrade", "-n", NAMESPACE, "nvdp", chart, "--reuse-values", "--set", "nfd.image.tag=absent", "--wait"]
    with Popen([layout.CONDA / "bin/helm", "--kubeconfig", layout.KUBECONFIG, *upgrade]) as process:
        wait_until(
            lambda: "absent" in kubectl("get", "deployments", "-n", NAMESPACE, "-o", "json"), "the upgrade to begin"
        )
        process.kill()
    assert release_status() == "pending-upgrade"
    assert "recover the release nvdp" in site().passed().plan
    assert release_status() == "deployed"
    assert "absent" not in json.dumps(get("deployments,daemonsets", "-n", NAMESPACE))
    validate().passed()
