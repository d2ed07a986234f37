import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.cluster import (
    GTX,
    T4,
    apply,
    boot_id,
    budget,
    cordoned,
    fault,
    get,
    job_spec,
    mismatch_driver,
    on,
    reboot,
    run_job,
    running_jobs,
)
from support.playbooks import read_until, site, started

from lab.cluster import kubectl
from lab.process import wait_until

pytestmark = pytest.mark.usefixtures("provisioned")

BOTH = ("-l", f"{T4},{GTX}")


def driver(node):
    return on(node, "nvidia-smi --query-gpu=driver_version --format=csv,noheader").split(".")[0]


def deploy_service():
    template = {"metadata": {"labels": {"job": "service"}}, "spec": job_spec()}
    spec = {"replicas": 3, "selector": {"matchLabels": {"job": "service"}}, "template": template}
    apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "service"}, "spec": spec})
    budget("service", 2)
    kubectl("rollout", "status", "deployment/service", "--timeout=60s")


@contextmanager
def sampling(probe):
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.3):
            samples.append(probe())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


@pytest.mark.core
def test_an_eviction_that_a_budget_forbids_is_refused_before_any_change():
    run_job("precious", T4)
    budget("precious", 1)
    wait_until(lambda: get("pdb", "precious")["status"]["currentHealthy"], "the budget to count its pod")
    run = site(*BOTH, nvidia_driver_branch=470, gpu_allow_disruption=True)
    run.failed("default/precious (its PodDisruptionBudget allows no eviction now)").changed_nothing()
    assert (cordoned(), running_jobs(), driver(T4), driver(GTX)) == ([], ["precious"], "535", "535")


def test_a_mismatched_driver_is_reloaded_and_another_s_cordon_stays():
    kubectl("cordon", GTX)
    mismatch_driver(GTX)
    site().failed("gpu-1080ti: the run would reload the driver").changed_nothing()
    assert "leave cordoned as it was" in site(gpu_allow_disruption=True).passed().plan
    assert (driver(GTX), cordoned()) == ("535", [GTX])


def test_a_module_that_stays_loaded_means_a_drain_and_a_reboot():
    idle = {"name": "idle", "image": "registry.lab/pause:3.10.1"}
    apply(
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "no-gpu"},
            "spec": {"nodeName": T4, "containers": [idle]},
        }
    )
    before = boot_id(T4)
    mismatch_driver(T4)
    with fault(T4, "driver-will-not-unload"):
        site("-l", T4, gpu_allow_disruption=True).passed()
    assert boot_id(T4) != before
    assert (get("pods")["items"], cordoned()) == ([], [])


def test_the_machine_that_runs_ansible_is_never_rebooted():
    """Without nspawn's mount over it, the node shows this machine's boot id."""
    boot_id_file = "/proc/sys/kernel/random/boot_id"
    own = Path(boot_id_file).read_text().strip()
    on(T4, f"umount {boot_id_file}")
    assert boot_id(T4) == own
    with fault(T4, "driver-mismatch"), fault(T4, "driver-will-not-unload"):
        run = site(gpu_allow_disruption=True)
        assert boot_id(T4) == own
    reboot(T4)
    run.failed("this is the machine that runs Ansible. Reboot it yourself, then run again")
    site().passed()
    assert cordoned() == []


def test_a_second_run_is_refused_while_one_rolls():
    mismatch_driver(T4)
    with started("site.yml", gpu_allow_disruption=True) as first:
        read_until(first, "PLAY [Roll")
        first.send_signal(signal.SIGSTOP)
        second = site(gpu_allow_disruption=True)
        first.send_signal(signal.SIGCONT)
        first.communicate()
    second.failed(f"Another run is changing this cluster (pid {first.pid} on").changed_nothing()
    assert first.returncode == 0


@pytest.mark.parametrize(("age", "is_refused"), [(10, True), (120, False)])
def test_the_claim_of_a_run_on_another_machine_expires(age, is_refused):
    renewed = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(time.time() - age))
    spec = {"holderIdentity": "1/elsewhere/boot-1/4242", "leaseDurationSeconds": 100, "renewTime": renewed}
    metadata = {"name": "gpufleet-cluster", "namespace": "kube-system"}
    apply({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
    run = site(hosts={T4: {"gpu_replicas": 2}})
    kubectl("delete", "lease", "-n", "kube-system", "gpufleet-cluster", "--ignore-not-found")
    if is_refused:
        run.failed("pid 4242 on elsewhere").changed_nothing()
    else:
        run.passed()


@pytest.mark.core
def test_a_driver_change_rolls_one_node_at_a_time_within_the_budget():
    """Last, as it leaves the nodes on another driver."""
    deploy_service()
    boots = [boot_id(T4), boot_id(GTX)]
    refusal = site(*BOTH, nvidia_driver_branch=470).changed_nothing()
    refusal.failed("gpu-t4", "gpu-1080ti", "change the driver in use to 470", "gpu_allow_disruption")
    preview = site(*BOTH, "--check", "--diff", nvidia_driver_branch=470, gpu_allow_disruption=True).passed()
    assert (driver(T4), driver(GTX)) == ("535", "535")

    with sampling(lambda: (cordoned(), len(running_jobs()))) as samples:
        run = site(*BOTH, nvidia_driver_branch=470, gpu_allow_disruption=True).passed()
    assert run.plan == preview.plan
    assert {tuple(out) for out, _ in samples} == {(), (T4,), (GTX,)}
    assert min(running for _, running in samples) >= 2
    assert (driver(T4), driver(GTX), cordoned()) == ("470", "470", [])
    assert [boot_id(T4), boot_id(GTX)] == boots
    assert "535.261" not in on(T4, "dpkg-query -W; dkms status")
    assert "nvidia-tesla-470-kernel-dkms" in on(T4, "apt-mark showhold")
    site(*BOTH).passed().changed_nothing()
