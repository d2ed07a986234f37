import json
import tomllib
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.stored import HEADER
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime import detection, runtimes
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.containerd_files import alone
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.runtime_config import (
    original_text,
    wanted_text,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.kubeconfig import reachable_at
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.setup import setup_findings
from support.cases import bare_facts, survey


def state(name, text=None, version=None, **live):
    found = {"handlers": ["runc"], "default": "runc", "cdi": False}
    runtime = runtimes.runtime_named(name).facts({**found, **live}, found)
    return {"runtime": runtime, "text": text, "surroundings": alone(version), "record": None}


@pytest.mark.parametrize(("version", "plugin"), [(2, "io.containerd.grpc.v1.cri"), (3, "io.containerd.cri.v1.runtime")])
def test_k0s_s_drop_in_has_its_config_s_version_and_cgroup_driver(version, plugin):
    config = tomllib.loads(wanted_text(state("k0s", version=version, systemd_cgroup=True), False, False))
    assert config["version"] == version
    assert config["plugins"][plugin]["containerd"]["runtimes"]["nvidia"]["options"]["SystemdCgroup"] is True


@pytest.fixture
def k0s(tmp_path, monkeypatch):
    """A k0s that does not run, with the config of 1.35 and the drop-in that suits it."""
    (tmp_path / "containerd.d").mkdir()
    (tmp_path / "containerd.toml").write_text("# k0s_managed=true\nversion = 2\n")
    monkeypatch.setattr(runtimes.K0s, "main_config", str(tmp_path / "containerd.toml"))
    monkeypatch.setattr(runtimes.K0s, "config", str(tmp_path / "containerd.d/gpufleet-nvidia.toml"))
    monkeypatch.setattr(runtimes.K0s, "socket", str(tmp_path / "containerd.sock"))
    monkeypatch.setattr(runtimes, "systemctl", lambda *words: words == ("is-enabled", "k0sworker"))
    monkeypatch.setenv("PATH", str(tmp_path))
    Path(runtimes.K0s.config).write_text(wanted_text(state("k0s", version=2), True, False))

    def install(version):
        (tmp_path / "k0s").write_text(f"#!/bin/sh\necho v{version}+k0s.0\n")
        (tmp_path / "k0s").chmod(0o755)
        return runtimes.K0s()

    return install


def test_k0s_s_drop_in_is_written_anew_for_1_36(k0s):
    assert "nvidia" in k0s("1.35.4").configured()["handlers"]
    runtime = k0s("1.36.0")
    found = {
        "runtime": runtime.facts({"handlers": ["nvidia"], "default": "nvidia", "cdi": True}, runtime.configured()),
        "text": Path(runtime.config).read_text(),
        "surroundings": runtime.surroundings_of(runtime.config),
    }
    text = wanted_text(found, False, False)
    config = tomllib.loads(text)
    assert (config["version"], list(config["plugins"])) == (3, ["io.containerd.cri.v1.runtime"])
    assert text.startswith(HEADER)
    assert runtime.configured_with(runtime.config, text)["default"] == "nvidia"


def test_a_k0s_that_the_old_drop_in_keeps_from_starting_is_told_so(k0s):
    assert not k0s("1.35.4").settle()
    runtime = k0s("1.36.0")
    assert runtime.settle()
    with pytest.raises(GpuError, match=r"does not start beside .*gpufleet-nvidia.toml.* Delete that file"):
        runtime.live()


def test_the_units_that_the_mig_boot_unit_names_keep_their_order():
    """Another order would rewrite the unit on every node."""
    assert " ".join(runtimes.KUBELET_UNITS) == (
        "kubelet k3s k3s-agent rke2-server rke2-agent snap.microk8s.daemon-kubelite k0sworker k0scontroller"
    )


@pytest.mark.parametrize(
    ("configured", "live", "step"),
    [("cgroupfs", "cgroupfs", "configure"), ("systemd", "cgroupfs", "restart"), ("systemd", "systemd", None)],
)
def test_a_handler_with_another_cgroup_driver_is_planned_for(configured, live, step):
    facts = bare_facts("1eb8")
    for side, driver in (("configured", configured), ("live", live)):
        drivers = {"runc": "systemd", "nvidia": driver}
        facts["runtime"][side] = {"handlers": list(drivers), "default": "runc", "cdi": True, "cgroup_drivers": drivers}
    steps = survey(facts, gpu_cdi=True)["work"]["toolkit"]["steps"]
    assert [name for name, text in steps.items() if "cgroup driver" in text] == ([step] if step else [])
    assert ("runtime.cgroup-driver-differs" in [finding.id for finding in setup_findings(facts)]) == bool(step)


def test_an_import_with_no_version_has_that_of_its_config():
    text = '[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "pause"\n'
    config = tomllib.loads(wanted_text(state("containerd", text, version=2), False, True))
    (cri,) = config["plugins"].values()
    assert ("version" in config, cri["sandbox_image"], cri["enable_cdi"]) == (False, "pause", True)
    assert cri["containerd"]["runtimes"].keys() == {"runc", "nvidia"}


def test_docker_keeps_its_settings_and_later_edits():
    before = '{"runtimes": {"kata": {"path": "kata"}}, "features": {"buildkit": true}}'
    written = wanted_text(state("Docker", before), True, False)
    assert json.loads(written)["runtimes"].keys() == {"kata", "nvidia"}
    record = {"original": before, "written": digest(written)}
    assert original_text({**state("Docker", written), "record": record}) == before
    edited = json.dumps({**json.loads(written), "debug": True})
    restored = json.loads(original_text({**state("Docker", edited), "record": record}))
    assert restored == {**json.loads(before), "debug": True, "default-runtime": "runc"}


@pytest.mark.parametrize("name", ["k3s", "RKE2"])
def test_rancher_needs_a_file_only_for_the_default(name):
    assert wanted_text(state(name), False, False) is None
    assert yaml.safe_load(wanted_text(state(name), True, False)) == {"default-runtime": "nvidia"}


@pytest.mark.parametrize(
    ("kubelet", "name", "socket"),
    [
        (["--container-runtime-endpoint=unix:///var/run/crio/crio.sock"], "CRI-O", "/run/crio/crio.sock"),
        (["--container-runtime-endpoint", "unix:///var/run/cri-dockerd.sock"], "Docker", "/run/docker.sock"),
        (["--container-runtime-endpoint=unix:///data/containerd.sock"], "containerd", "/data/containerd.sock"),
        ([], "containerd", "/run/containerd/containerd.sock"),
    ],
)
def test_the_runtime_is_the_one_that_kubelet_names(monkeypatch, kubelet, name, socket):
    words = ["kubelet", "--root-dir=/data/kubelet", *kubelet]
    monkeypatch.setattr(detection, "command_lines", lambda program: [words] if program == "kubelet" else [])
    found = detection.detect()
    assert (found.name, found.socket, found.kubelet_root) == (name, socket, "/data/kubelet")


@pytest.mark.parametrize(
    ("server", "address", "wanted"),
    [
        ("https://127.0.0.1:6443", "192.0.2.7", "https://192.0.2.7:6443"),
        ("https://localhost:16443", "2001:db8::7", "https://[2001:db8::7]:16443"),
        ("https://127.0.0.1:6443", "localhost", "https://127.0.0.1:6443"),
        ("https://api.example.com:6443", "192.0.2.7", "https://api.example.com:6443"),
    ],
)
def test_a_borrowed_kubeconfig_points_at_its_host(server, address, wanted):
    cluster = yaml.safe_load(reachable_at(json.dumps({"clusters": [{"cluster": {"server": server}}]}), address))
    assert cluster["clusters"][0]["cluster"]["server"] == wanted
    assert ("tls-server-name" in cluster["clusters"][0]["cluster"]) == (wanted != server)
