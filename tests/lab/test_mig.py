"""These tests run in order, and each starts from the layout that the last one left."""

import pytest
from support.cluster import (
    A100,
    boot_id,
    cordoned,
    delete_jobs,
    fault,
    get,
    labels,
    offers,
    on,
    reboot,
    run_job,
    running_jobs,
)
from support.playbooks import site, validate

from lab.process import wait_until

pytestmark = pytest.mark.usefixtures("no_jobs")

BALANCED = {"mig-1g.5gb": 8, "mig-2g.10gb": 2, "mig-3g.20gb": 2}
OFF = {"gpu_mig": "all-disabled", "gpu_replicas": 1}


def a100(**variables):
    return {"hosts": {A100: variables}}


def change_to(expected, resource, **variables):
    site(gpu_allow_disruption=True, **a100(**variables)).passed()
    assert offers(A100) == expected
    site(**a100(**variables)).passed().changed_nothing()
    run_job("job", A100, resource)


@pytest.mark.core
def test_a_mig_change_needs_consent_and_does_what_its_preview_said():
    run_job("job", A100, "mig-2g.10gb")
    untouched = on(A100, "stat -c %y /var/lib/gpu-sim/gpu0/instances")
    change = a100(gpu_mig=[{"devices": [0], "layout": "all-balanced"}, {"devices": [1], "layout": {"7g.40gb": 1}}])
    site(**change).failed(
        "gpu-a100: the run would destroy the MIG instances of GPU 1", "gpu_allow_disruption"
    ).changed_nothing()
    preview, boot = site("--check", "--diff", gpu_allow_disruption=True, **change).passed(), boot_id(A100)
    assert (offers(A100), running_jobs()) == (BALANCED, ["job"])
    assert "cordon, and evict default/job" in preview.plan
    assert "-> mig-1g.5gb=4 mig-2g.10gb=1 mig-3g.20gb=1 mig-7g.40gb=1" in preview.plan

    assert site(gpu_allow_disruption=True, **change).passed().plan == preview.plan
    assert offers(A100) == {"mig-1g.5gb": 4, "mig-2g.10gb": 1, "mig-3g.20gb": 1, "mig-7g.40gb": 1}
    assert (running_jobs(), cordoned(), boot_id(A100)) == ([], [], boot)
    assert on(A100, "stat -c %y /var/lib/gpu-sim/gpu0/instances") == untouched


def test_a_holder_outside_kubernetes_is_named_and_nothing_is_destroyed():
    before = offers(A100)
    on(A100, "systemd-run --unit=holder flock -sF /var/lib/gpu-sim/gpu1 sh -c 'exec sleep 600 < /dev/nvidia1'")
    try:
        run = site(gpu_allow_disruption=True, **a100(**OFF))
    finally:
        on(A100, "systemctl stop holder")
    run.failed("GPU 0000:1b:00.0 is in use by sleep (pid", "outside Kubernetes")
    assert cordoned() == [A100]
    assert "in use by sleep" in get("node", A100)["metadata"]["annotations"]["gpufleet.cluster/roll"]
    wait_until(lambda: offers(A100) == before, "the plugin to come back", 60)


def test_a_failure_halfway_is_reported_as_read_back_and_the_next_run_finishes():
    change = a100(gpu_mig="all-1g.5gb", gpu_replicas=1)
    with fault(A100, "mig-slot-refused"):
        site(gpu_allow_disruption=True, **change).failed("was left with 3 x 1g.5gb", "Insufficient Resources")
    site(gpu_allow_disruption=True, **change).passed()
    assert (offers(A100), cordoned()) == ({"mig-1g.5gb": 14}, [])


def test_from_off_through_single_and_mixed_and_a_reboot_to_off():
    change_to({"gpu": 2}, "gpu", **OFF)
    change_to({"gpu": 14}, "gpu", gpu_mig="all-1g.5gb", gpu_mig_strategy="single", gpu_replicas=1)
    assert labels(A100)["nvidia.com/gpu.product"] == "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb"
    assert on(A100, "grep -c 1g.5gb /run/cdi/nvidia.devices") == "14"
    change_to(BALANCED, "mig-1g.5gb")

    delete_jobs()
    reboot(A100)
    assert on(A100, "ls /dev/nvidia-uvm") == "/dev/nvidia-uvm"  # before validation, whose probe would make it
    validate().passed()
    assert offers(A100) == BALANCED
    site().passed().changed_nothing()
    run_job("job", A100, "mig-3g.20gb")

    change_to({"gpu": 2}, "gpu", **OFF)
    assert on(A100, "ls /etc/gpufleet /etc/systemd/system | grep -c mig || true") == "0"


def test_mig_goes_on_without_consent_where_no_pod_is_disturbed():
    run_job("job", A100)
    site().failed("gpu-a100: the run would evict 1 running pod").changed_nothing()
    delete_jobs()
    assert "cordon, and evict no pod; no reboot" in site().passed().plan
    assert offers(A100) == BALANCED


def test_validation_fails_a_node_whose_boot_program_has_gone():
    on(A100, "rm -r /usr/local/lib/gpufleet/mig")
    validate("-l", A100).failed("mig.lost-at-boot")
    assert "cordon" not in site().passed().plan


def test_mig_and_cuda_outlast_a_reboot_with_a_toolkit_that_makes_and_hands_over_less():
    """1.20.0 gives no container MIG's monitor device, and its boot unit makes no /dev/nvidia-uvm."""
    site(**a100(nvidia_container_toolkit_version="1.20.0")).passed()
    try:
        reboot(A100)
        assert on(A100, "ls /dev/nvidia-uvm") == "/dev/nvidia-uvm"
        site(dcgm_exporter_enabled=True).passed()
        assert on(A100, "nvidia-ctk --version").endswith("1.20.0")
        run_job("job", A100, "mig-3g.20gb")
    finally:
        site(dcgm_exporter_enabled=False, **a100(nvidia_container_toolkit_version="1.20.1")).passed()
