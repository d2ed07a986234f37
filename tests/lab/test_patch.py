"""Debian's real kernel, patched in over two nodes. DKMS is real, and its compile a stand-in. The tests run in order."""

import json

import pytest
from support.cluster import boot_id, cordoned, fault, offers, on, run_job, running_jobs
from support.fleets import write_fleet
from support.playbooks import kill_in, play

from lab.cluster import kubectl
from lab.process import wait_until

HOSTS = ("one", "two")
NODES = {"control": {"control_plane": True}, **{host: {"cards": ["tesla-t4"], "kernel_update": True} for host in HOSTS}}
MAINTAIN = "gpufleet.cluster.maintain"
NEW_ARCHIVE = """
echo 'deb [signed-by=/etc/lab-key.asc] http://mirror.lab/kernel-update /' > /etc/apt/sources.list.d/update.list
apt-get -qq update && apt-get -qqy install linux-image-amd64=6.1.0-1
"""
STATE = "ls /boot; dpkg --audit; dpkg-query -W 'linux-image-*' 'linux-headers-*' '*nvidia*' | awk NF==2"


def packages_on(host):
    listed = on(host, "dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\\n'").splitlines()
    return {name: version for status, name, version in (line.split(" ") for line in listed) if status == "installed"}


@pytest.fixture(scope="module")
def patch(lab, tmp_path_factory):
    """The arguments of the run."""
    fleet_file, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NODES)
    lab.start(fleet_file)
    play("site.yml", "-i", inventory, inventory=False).passed()
    for host in HOSTS:
        on(host, NEW_ARCHIVE)
        run_job(f"on-{host}", host)
    return MAINTAIN, "-i", inventory, "-e", "gpu_maintenance=patch"


def test_a_preview_names_the_kernel_and_a_run_needs_consent(patch):
    before = on("one", STATE)
    assert "prove that it has the driver's module" in play(*patch, "--check", inventory=False).failed().plan
    play(*patch, inventory=False).failed("the run would reboot").changed_nothing()
    assert on("one", STATE) == before


def test_with_a_build_that_fails_no_node_is_drained_or_gets_the_kernel(patch):
    before = {host: on(host, STATE) for host in HOSTS}
    with fault("one", "dkms-fails"), fault("two", "dkms-fails"):
        run = play(*patch, inventory=False, gpu_allow_disruption=True, gpu_roll_batch=2)
    run.failed("cannot be given the driver 535", "was removed again", "no newer driver of the branch 535")
    assert "two stopped at" not in run.text
    assert ({host: on(host, STATE) for host in HOSTS}, cordoned(), running_jobs()) == (before, [], ["on-one", "on-two"])


def test_a_patch_that_is_killed_at_each_stage_ends_with_both_nodes_on_the_new_kernel(patch, tmp_path):
    log, had = tmp_path / "changes.jsonl", packages_on("two")
    patch = (*patch, "-e", f"gpu_change_log={log} gpu_change_reason=CHG-1234")
    old, boot, driver = on("one", "uname -r"), boot_id("one"), on("one", "dpkg-query -W '*nvidia*'")
    stages = {
        "Prove that the next kernel has the driver's module": lambda: on(
            "one", "ls /var/lib/gpufleet/kernel-trial.json"
        ),
        "Free the GPUs": cordoned,
        "Upgrade the packages": lambda: on("one", "ls /run/reboot-required"),
        "Reboot": lambda: boot_id("one") != boot,
    }
    for task, once in stages.items():
        kill_in(task, *patch, "-l", "one", once=once, inventory=False, gpu_allow_disruption=True)
        wait_until(lambda: on("one", "systemctl is-active kubelet"), "the node to be up")
    assert running_jobs() == ["on-two"]
    play(*patch, inventory=False, gpu_allow_disruption=True).passed()
    for host in HOSTS:
        new = on(host, "uname -r")
        assert new != old
        assert int(on(host, f"stat -c %s /boot/vmlinuz-{new}")) > 5_000_000
        assert (on(host, "dpkg-query -W '*nvidia*'"), offers(host)) == (driver, {"gpu": 1})
    assert cordoned() == []
    play(*patch, inventory=False).passed().changed_nothing()
    play("site.yml", *patch[1:3], inventory=False).passed().changed_nothing()

    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["outcome"] for line in lines] == ["unfinished"] * len(stages) + ["done"] * len(HOSTS)
    assert {line["reason"] for line in lines} == {"CHG-1234"}
    assert [pod for line in lines for pod in line["evicted"]].count("default/on-two") == 1
    (two,) = (line for line in lines if line["host"] == "two")
    assert two["kernel"] == {"old": old, "new": on("two", "uname -r")}
    assert {name: had.get(name) for name in two["packages"]} == {
        name: it["old"] for name, it in two["packages"].items()
    }
    rebuilt = had | {name: versions["new"] for name, versions in two["packages"].items()}
    assert {name: version for name, version in rebuilt.items() if version} == packages_on("two") != had
    assert "CHG-1234" in kubectl("describe", "node", "two")
