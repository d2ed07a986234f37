"""Each source of the driver and each runtime, on hosts with no cluster. These tests share one lab, and run in order."""

import json

import pytest
from support.cluster import on
from support.fleets import write_fleet
from support.playbooks import play

from lab import layout
from lab.poses import RUNTIMES

UBUNTU = "ubuntu-24.04"
NODES = {
    "signed": {"system": UBUNTU, "cards": ["tesla-t4"], "secure_boot": True, "runtime": "k3s"},
    "blackwell": {"system": UBUNTU, "cards": ["b200"], "board": "nvlink5", "runtime": "rke2"},
    "archive": {"system": UBUNTU, "cards": ["tesla-v100"], "runtime": "k0s"},
    "rocky": {"system": "rocky-9", "cards": ["a100-40gb"], "board": "nvswitch", "runtime": "cri-o"},
    "docker": {"system": UBUNTU, "cards": ["tesla-t4"], "runtime": "docker"},
    "imports": {"cards": ["h100-80gb"], "board": "nvswitch"},
}
AS_DEFAULT = {"nvidia_container_toolkit_default_runtime": True}
THROUGH_A_PROXY = {
    "gpu_proxy": "http://mirror.lab",
    "nvidia_driver_repository": "http://nvidia.invalid/compute/cuda/repos",
}
INTENT = {
    "signed": AS_DEFAULT,
    "rocky": AS_DEFAULT,
    "docker": {**AS_DEFAULT, **THROUGH_A_PROXY, "nvidia_driver_source": "nvidia", "nvidia_driver_version": "580.95.05"},
}
FOLDER = "/etc/containerd/conf.d"
IMPORTED = f"{FOLDER}/cri.toml"
KEPT_FILES = "cat /etc/containerd/config.toml /etc/{containerd/conf,crio/crio.conf,k0s/containerd,rancher/*/config.yaml}.d/* /etc/docker/daemon.json 2> /dev/null; true"  # noqa: E501


@pytest.fixture(scope="module")
def run(lab, tmp_path_factory):
    fleet, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NODES, INTENT)
    lab.start(fleet)
    on(
        "imports",
        f"cd /etc/containerd && mkdir conf.d && mv config.toml {IMPORTED}"
        f""" && printf 'version = 2\\nimports = ["{FOLDER}/*.toml"]\\n' > config.toml"""
        " && systemctl restart containerd",
    )

    def run_playbook(*options, playbook="hosts", **variables):
        env = {"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}
        return play(
            f"tests/lab/playbooks/{playbook}.yml", "-i", inventory, *options, inventory=False, env=env, **variables
        )

    return run_playbook


@pytest.fixture(scope="module")
def files_before(run):
    return {node: on(node, KEPT_FILES) for node in NODES}


def loaded(node):
    version, banner = on(node, "cat /sys/module/nvidia/version /proc/driver/nvidia/version").splitlines()
    return version, "open" if "Open" in banner else "proprietary"


@pytest.mark.core
def test_what_cannot_work_is_refused_on_all_hosts_before_any_change(run, files_before):
    leftover = "/etc/apt/sources.list.d/nvidia-docker.list"
    on("archive", f"echo 'deb [signed-by=/etc/gone.gpg] http://mirror.lab/old /' > {leftover}")
    refusal = run(
        "-vvv", nvidia_driver_source="nvidia", nvidia_driver_epel_repository="http://user:hunter2@mirror.lab/none"
    )
    on("archive", f"rm {leftover}")
    refusal.changed_nothing().failed(
        f"archive: apt would fail on this node: {leftover} names the key",
        "rocky: The node cannot get a signing key from http://mirror.lab/none/RPM-GPG-KEY-EPEL-9",
    )
    assert "hunter2" not in refusal.output + on("rocky", "journalctl")


@pytest.mark.core
def test_each_source_installs_its_driver(run):
    run().passed()
    # The repositories have 580.105.08 too, but no Fabric Manager for it.
    assert {node: loaded(node) for node in NODES} == {
        **dict.fromkeys(NODES, ("580.95.05", "open")),
        "archive": ("580.95.05", "proprietary"),
    }
    for node in NODES:
        assert on(node, "nvidia-smi --query-gpu=persistence_mode --format=csv,noheader") == "Enabled"
    for node in ("blackwell", "rocky", "imports"):
        assert on(node, "systemctl is-enabled nvidia-fabricmanager; pgrep -c nv-fabricmanage").split() == [
            "enabled",
            "1",
        ]
    assert "nvlsm" in on("blackwell", "dpkg-query -W")
    assert "nvidia-fabricmanager" in on("blackwell", "apt-mark showhold")
    assert "nvidia-driver-cuda-3:580.95.05" in on("rocky", "cat /etc/dnf/plugins/versionlock.list")


@pytest.mark.core
def test_each_handler_survives_its_service_s_restart(run):
    for node, keys in NODES.items():
        on(node, f"systemctl restart {RUNTIMES[keys.get('runtime', 'containerd')].unit}")
    run().passed().changed_nothing()
    generated = "cat /var/lib/rancher/*/agent/etc/containerd/config.toml"
    assert 'default_runtime_name = "nvidia"' in on("signed", generated)
    assert "runtimes.nvidia" in on("blackwell", generated)
    assert "runtimes.nvidia" in on("archive", "cat /run/k0s/containerd-cri.toml")
    assert "runtimes.nvidia" in on("imports", f"cat {IMPORTED}")
    assert '"/usr/libexec/crio/crun"' in on("rocky", "cat /etc/nvidia-container-runtime/config.toml")
    docker = json.loads(on("docker", "docker info --format '{{json .}}'"))
    assert (docker["DefaultRuntime"], docker["Driver"]) == ("nvidia", "vfs")


def test_a_version_that_the_source_lacks_is_named_and_the_driver_stays(run):
    refusal = run("-l", "blackwell", nvidia_driver_version="580.105.08", gpu_allow_disruption=True)
    refusal.failed("all at one version 580.105.08", "nvidia-fabricmanager: 580.95.05, 595.91.07")
    assert loaded("blackwell") == ("580.95.05", "open")


def test_each_source_changes_branch(run):
    nodes = ("signed", "blackwell", "rocky")
    change = {"hosts": {"rocky": {"nvidia_driver_modules": "proprietary"}}, "nvidia_driver_branch": 595}
    run("-l", ",".join(nodes), gpu_allow_disruption=True, **change).passed()
    assert [loaded(node) for node in nodes] == [("595.91.07", each) for each in ("open", "open", "proprietary")]
    for node in nodes:
        assert "580" not in on(
            node, "dpkg-query -W '*nvidia*' 2> /dev/null | grep '[0-9]$'; rpm -qa 2> /dev/null; true"
        )


@pytest.mark.core
def test_each_runtime_gets_its_files_back(run, files_before):
    run(playbook="remove_handler").passed()
    assert {node: on(node, KEPT_FILES) for node in NODES} == files_before
    assert "nvidia" not in on("docker", "docker info")
