"""A fleet with a Hopper card, an Ampere card in a virtual machine, nouveau on a node of two models, and no card."""

import os
import subprocess

import pytest
from support.cluster import boot_id, cordoned, offers, on, reboot, run_job
from support.fleets import write_fleet
from support.playbooks import play

from lab import layout, lifecycle

NODES = {
    "control": {"control_plane": True},
    "hopper": {"cards": ["h100-80gb"], "system": "ubuntu-24.04"},
    "guest": {"cards": ["a100-40gb"], "passthrough": True, "system": "ubuntu-24.04"},
    "desktop": {"cards": ["tesla-t4", "gtx-1080-ti"], "nouveau": True},
}
INTENT = {"hopper": {"gpu_mig": {"1g.10gb+me": 1, "3g.40gb": 1}}, "guest": {"gpu_mig": "all-3g.20gb"}}


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    fleet, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NODES, INTENT)
    lab.start(fleet)
    no_card = inventory.with_name("no-card.ini")
    no_card.write_text("[gpu_nodes]\ncontrol\n")
    return lambda *options, **keywords: play(
        "site.yml", "-i", inventory, "-i", no_card, *options, inventory=False, **keywords
    )


def test_nouveau_means_a_reboot_and_so_consent(site):
    site().failed("desktop: the run would reboot, because nouveau holds the cards").changed_nothing()
    before = boot_id("desktop")
    run = site("-l", "desktop", gpu_allow_disruption=True).passed()
    assert boot_id("desktop") != before
    assert (offers("desktop"), cordoned()) == ({"gpu": 2}, [])
    assert "the node mixes models" in run.output


def test_a_host_with_no_card_is_reported_and_not_provisioned(site):
    run = site("-l", "control,hopper").failed("no NVIDIA GPU on the bus")
    assert run.errors == {"control": "bus"}
    assert on("control", "dpkg-query -W | grep -c nvidia || true") == "0"
    assert offers("hopper") == {"mig-1g.10gb.me": 1, "mig-3g.40gb": 1}


def test_hopper_gets_its_mode_and_layout_back_at_boot_before_kubelet(site):
    reboot("hopper")
    restored = int(on("hopper", "systemctl show gpufleet-mig --value -p ExecMainExitTimestampMonotonic"))
    assert 0 < restored <= int(on("hopper", "systemctl show kubelet --value -p ExecMainStartTimestampMonotonic"))
    site("-l", "hopper").passed().changed_nothing()
    run_job("job", "hopper", "mig-1g.10gb.me")


def test_a_pending_mode_is_ended_by_a_reboot_only_with_consent(site):
    before = boot_id("guest")
    site("-l", "guest").failed("guest: the run would reboot, if GPU 0 cannot be reset").changed_nothing()
    assert boot_id("guest") == before
    site("-l", "guest", gpu_allow_disruption=True).passed()
    assert (offers("guest"), cordoned()) == ({"mig-3g.20gb": 2}, [])


def test_down_leaves_nothing_running_even_without_its_state(site):
    subprocess.run(["rm", "-rf", layout.KUBECONFIG, layout.STATE / "fleet.yml"], check=True)
    lifecycle.down()
    assert not [path for path, _, _ in os.walk("/sys/fs/cgroup") if layout.NAME in path]
    for listing in (["ip", "netns", "list"], ["ps", "-eo", "args"], ["findmnt"]):
        assert layout.NAME not in subprocess.run(listing, capture_output=True, text=True, check=True).stdout
