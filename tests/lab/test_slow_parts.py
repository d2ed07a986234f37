"""Debian 13 with CDI through its containerd, and Debian 12 with the real DKMS compile."""

import pytest
from support.cluster import offers, on, run_job
from support.fleets import write_fleet
from support.playbooks import play


@pytest.fixture
def start(lab, tmp_path):
    def start_lab(nodes):
        fleet, inventory = write_fleet(tmp_path, nodes)
        lab.start(fleet)
        return lambda playbook, **variables: play(playbook, "-i", inventory, inventory=False, **variables)

    return start_lab


def test_debian_13_hands_out_its_gpus_through_cdi(start):
    run = start({"control": {"control_plane": True}, "trixie": {"system": "debian-13", "cards": ["tesla-t4"]}})
    run("site.yml").passed()
    assert on("trixie", "cat /sys/module/nvidia/version").startswith("550.")
    assert "enable_cdi = true" in on("trixie", "containerd config dump")
    assert offers("trixie") == {"gpu": 1}
    assert "Tesla T4" in run_job("job", "trixie")
    run("site.yml").passed().changed_nothing()


def test_dkms_compiles_the_real_modules(start):
    run = start({"control": {"control_plane": True}, "builder": {"cards": ["tesla-t4"], "compiles": True}})
    run("site.yml").passed()
    assert on("builder", "dkms status").endswith("installed")
    assert "NVreg_EnableGpuFirmware" in on("builder", "modinfo -F parm nvidia-current")
