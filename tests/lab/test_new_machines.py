"""Links and the burn-in with no Kubernetes. nvidia-smi is real; NVML, libcuda, dcgmi and the ports are stand-ins."""

from contextlib import ExitStack

import pytest
from support.cluster import fault, on
from support.diagnosis import diagnose_bundle
from support.fleets import write_fleet
from support.playbooks import play

from lab import layout

BURN_IN = "gpufleet.cluster.burn_in"
HGX = {"cards": ["h100-80gb"] * 4, "infiniband": 4}
NEW_MACHINES = {"one": {**HGX, "dcgm": 4}, "two": {**HGX, "dcgm": 3}, "three": HGX}
DCGM_PACKAGE = """
mkdir -p /srv/dcgm /tmp/dcgm/DEBIAN /tmp/dcgm/usr/bin && cp /usr/local/lib/lab/dcgmi /tmp/dcgm/usr/bin
install -D /usr/local/lib/lab/nvidia-dcgm.service /tmp/dcgm/usr/lib/systemd/system/nvidia-dcgm.service
echo 4 > /var/lib/gpu-sim/dcgm
cat > /tmp/dcgm/DEBIAN/control << END
Package: datacenter-gpu-manager-4-cuda12
Version: 4
Architecture: all
Maintainer: lab
Description: Stand-in
END
cd /srv/dcgm && dpkg-deb --build /tmp/dcgm . && dpkg-scanpackages . > Packages
echo 'deb [trusted=yes] file:/srv/dcgm /' > /etc/apt/sources.list.d/dcgm.list
"""


@pytest.fixture(scope="module")
def on_new_machines(lab, tmp_path_factory):
    """They have a driver, and no Kubernetes."""
    variables = {"gpu_kubeconfig": None, "nvidia_driver_modules": "open"}  # GPUDirect needs those, or nvidia-peermem
    fleet_file, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NEW_MACHINES, **variables)
    lab.start(fleet_file)
    (inventory.parent / "driver.yml").write_text("- {hosts: gpu_nodes, roles: [gpufleet.cluster.nvidia_driver]}")

    def run(playbook, faults=(), **variables):
        with ExitStack() as mend:
            for node, name in faults:
                mend.enter_context(fault(node, name))
            live = play(playbook, "-i", inventory, inventory=False, **variables)
            if playbook == "validate.yml":
                assert diagnose_bundle(inventory.parent, "-i", inventory, inventory=False).run.ids == live.ids
            return live

    run(inventory.parent / "driver.yml", env={"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}).passed()
    return run


def test_healthy_machines_pass_with_no_kubernetes(on_new_machines):
    assert on_new_machines(BURN_IN).passed().changed_nothing().ids == {}
    run = on_new_machines("validate.yml", gpu_validate_cluster=False).passed()
    assert run.ids == {host: {"host.not-checked"} for host in NEW_MACHINES}


def test_each_fault_of_a_link_is_named_by_card_or_port(on_new_machines):
    faults = [("one", "nvlink-down"), ("two", "ib-port-slow"), ("three", "ib-port-down")]
    run = on_new_machines("validate.yml", faults, gpu_validate_cluster=False)
    run.failed(
        "GPU 0 (0000:1a:00.0) has 17 of 18 NVLinks up; inactive: link 3",
        "mlx5_0/1 runs at 100 Gb/s",
        "mlx5_0/1 is DOWN",
    )
    assert run.errors == {"one": "nvlink", "two": "rdma", "three": "rdma"}
    run = on_new_machines(
        "validate.yml", [("one", "ib-link-flaps"), ("two", "vbios-differs")], gpu_validate_cluster=False
    )
    run.failed("mlx5_0/1 lost its link 38 times", "GPU 0 (0000:1a:00.0) has the VBIOS 92.00.19.00.01")


def test_each_fault_of_a_card_is_named(on_new_machines):
    run = on_new_machines(
        BURN_IN, [("one", "bit-flips"), ("two", "dcgmi-skips"), ("three", "copy-hangs")], gpu_burn_in_timeout=10
    )
    run.failed("GPU 0 gave back a wrong word", "GPU 0 was not measured by dcgmi", "the test of GPU 0 hung")
    assert "burn-in.memory" in run.ids["one"]
    assert (run.ids["two"], run.ids["three"]) == ({"burn-in.not-measured"}, {"burn-in.hung"})


def test_dcgm_is_installed_on_request(on_new_machines):
    on_new_machines(BURN_IN, gpu_burn_in_dcgm_level=2).failed("dcgmi is not installed")
    for host in NEW_MACHINES:
        on(host, DCGM_PACKAGE)
    on_new_machines(BURN_IN, gpu_burn_in_dcgm_level=2, gpu_burn_in_install_dcgm=True).passed()
