"""Kernels that are current, behind or gone from the mirrors, on hosts with no cluster. These tests run in order."""

import pytest
from support.cluster import on
from support.fleets import write_fleet
from support.playbooks import play

from lab import fleet, layout
from lab.build.driver_packages import ROCKY_KERNELS, ROCKY_VAULT_KERNEL
from lab.process import wait_until

SIGNED = {"system": "ubuntu-24.04", "cards": ["tesla-t4"], "secure_boot": True}
ROCKY = {"system": "rocky-9", "cards": ["tesla-t4"]}
NODES = {"current": SIGNED, "behind": {**SIGNED, "nouveau": True}, "old": SIGNED, "rocky": ROCKY, "vault": ROCKY}
APT = "NEEDRESTART_SUSPEND=1 apt-get -qqy"
LATER = "sed -i 's,/ubuntu,/ubuntu-later,' /etc/apt/sources.list /etc/apt/sources.list.d/gpufleet-non-free.sources"
STATE = "ls /boot /etc/modprobe.d /etc/apt/sources.list.d /etc/yum.repos.d; dpkg --get-selections; rpm -qa; true"


def reboot(name):
    boot = "cat /proc/sys/kernel/random/boot_id"
    before = on(name, boot)
    on(name, "systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
    node = fleet.running(name)
    wait_until(lambda: node.run(f"systemctl -q is-active multi-user.target && {boot}").strip() != before, name)


def kernels(node):
    return [name.removeprefix("vmlinuz-") for name in on(node, "ls /boot").split()]


def loaded(node):
    return on(node, "cat /sys/module/nvidia/version")


@pytest.fixture(scope="module")
def run(lab, tmp_path_factory):
    fleet_file, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NODES)
    lab.start(fleet_file)
    on("current", f"{APT} update && {APT} install linux-image-virtual")
    newer = "linux-image-6.8.0-45-generic- linux-image-virtual-"
    on("old", f"{APT} update && {APT} install linux-image-6.8.0-31-generic {newer}")
    vault = f"--repofrompath vault,http://mirror.lab/rocky-vault --nogpgcheck install kernel-{ROCKY_VAULT_KERNEL}"
    on("vault", f"dnf -qy {vault} && rpm -e kernel{{,-core,-modules}}-{ROCKY_KERNELS[0]}")
    for node in ("current", "old", "vault"):
        reboot(node)

    def run_on(*nodes, **variables):
        env = {"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}
        options = ("-i", inventory, "-l", ",".join(nodes))
        return play("tests/lab/playbooks/hosts.yml", *options, inventory=False, env=env, **variables)

    return run_on


def test_a_kernel_that_the_mirrors_have_nothing_for_is_refused_before_any_change(run):
    before = {node: on(node, STATE) for node in ("old", "vault")}
    run("old", "vault").changed_nothing().failed(
        "no signed modules for the kernel 6.8.0-31-generic",
        "`apt-get install linux-image-generic`",
        f"no headers for the kernel {ROCKY_VAULT_KERNEL}",
        "`dnf upgrade kernel`",
    )
    assert {node: on(node, STATE) for node in before} == before


def test_the_advice_works_and_no_node_gets_a_kernel_from_the_driver(run):
    on("old", f"{APT} install linux-image-generic")
    on("vault", "dnf -qy upgrade kernel")
    for node in ("old", "vault"):
        reboot(node)
    before = {node: kernels(node) for node in NODES}
    run(*NODES, gpu_allow_disruption=True).passed()
    assert {node: kernels(node) for node in NODES} == before
    assert [loaded(node) for node in NODES] == [*["580.95.05"] * 3, *["580.105.08"] * 2]
    assert on("behind", "uname -r; ls /var/log | grep needrestart; true") == "6.8.0-45-generic"
    run(*NODES).passed().changed_nothing()


def test_a_later_kernel_gets_its_modules_before_or_after_it_boots(run):
    for node in ("current", "behind"):
        on(node, f"{LATER} && {APT} update && {APT} install linux-image-virtual")
    on("rocky", "dnf -qy upgrade kernel")
    reboot("behind")
    run("current").changed_nothing().failed('Set nvidia_driver_version: "580.126.20"')
    advised = {"current": {"nvidia_driver_version": "580.126.20", "gpu_allow_disruption": True}}
    run("current", "behind", "rocky", hosts=advised).passed()
    for node in ("current", "behind"):
        assert (on(node, "uname -r"), loaded(node)) == ("6.8.0-60-generic", "580.126.20")
        assert "nvidia-utils-580-server" in on(node, "apt-mark showhold")
    reboot("rocky")
    assert (on("rocky", "uname -r"), loaded("rocky")) == (f"{ROCKY_KERNELS[1]}.x86_64", "580.105.08")
