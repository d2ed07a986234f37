"""The real containerd 1 and 2 say what they make of an edited config. No node is started."""

import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.facts import differing_cgroup_drivers
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.runtimes import Containerd
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.containerd_toml import (
    for_kubernetes,
    without_nvidia,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.runtime_config import wanted_text
from support.containerd_configs import LAYOUTS, V2, V3

from lab import host
from lab.build import build_system, containerd, debian

CASES = [(major, name) for major in (1, 2) for name, layout in LAYOUTS.items() if major == 2 or layout.on_1_6]


@pytest.fixture(scope="module")
def programs():
    if obstacles := host.obstacles():
        pytest.skip(f"the lab needs {'; '.join(obstacles)}")
    return {1: debian.unpacked(build_system(), debian.RUNTIME) / "usr/bin", 2: containerd.build_programs() / "usr/bin"}


@pytest.fixture(params=CASES, ids=str)
def runtime(request, programs, tmp_path, monkeypatch):
    major, name = request.param
    monkeypatch.setenv("PATH", f"{programs[major]}:{os.environ['PATH']}")
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/site.toml").write_text(LAYOUTS[name].imported)
    (tmp_path / "config.toml").write_text(LAYOUTS[name].main.replace("FOLDER", str(tmp_path)))
    found = Containerd()
    found.config = str(tmp_path / "config.toml")
    if (
        major == 2
        and not LAYOUTS[name].on_2_3
        and subprocess.run(dump(found), capture_output=True, check=False).returncode
    ):
        pytest.skip("from 2.3 on, containerd rejects an import that is newer than its main file")
    return found


def dump(runtime):
    return ["containerd", "--config", runtime.config, "config", "dump"]


def in_force(runtime):
    plugins = tomllib.loads(subprocess.run(dump(runtime), capture_output=True, text=True, check=True).stdout)["plugins"]
    return plugins if "containerd" in plugins.get(V3, {}) else {V3: plugins[V2]}


def is_on_systemd(handler):
    return any(value for key, value in handler["options"].items() if key.lower() == "systemdcgroup")


def add_handler(runtime):
    path = runtime.file_to_edit()
    state = {
        "runtime": runtime.facts({"cdi": True}, runtime.configured()),
        "text": Path(path).read_text(),
        "surroundings": runtime.surroundings_of(path),
    }
    Path(path).write_text(wanted_text(state, False, False))
    return Path(path), state["text"]


def test_the_handler_is_in_force_with_runc_s_cgroup_driver_and_can_be_taken_out(runtime):
    before = in_force(runtime)[V3]
    path, original = add_handler(runtime)
    after = in_force(runtime)[V3]
    was, handlers = before["containerd"].pop("runtimes"), after["containerd"].pop("runtimes")
    assert after == before
    assert handlers["nvidia"]["options"]["BinaryName"] == "/usr/bin/nvidia-container-runtime"
    assert is_on_systemd(handlers["nvidia"]) == is_on_systemd(handlers["runc"]) == is_on_systemd(was["runc"])

    written = path.read_text()
    start, _, handler = written.partition("runtimes.nvidia")
    if is_on_systemd(was["runc"]):  # as an earlier release left it beside an import
        path.write_text(f"{start}runtimes.nvidia{handler.replace('= true', '= false')}")
        assert differing_cgroup_drivers(runtime.configured(), "nvidia") == ("cgroupfs", "systemd")
    add_handler(runtime)
    assert path.read_text() == written

    path.write_text(without_nvidia(written, original))
    assert list(in_force(runtime)[V3]["containerd"]["runtimes"]) == ["runc"]


def test_what_kubernetes_needs_is_in_force(runtime):
    path = Path(runtime.file_to_edit())
    around = runtime.surroundings_of(str(path))
    path.write_text(for_kubernetes(path.read_text(), True, "pause:9", {"max_concurrent_downloads": 9}, around))
    plugins = in_force(runtime)
    cri, images = plugins[V3], plugins.get("io.containerd.cri.v1.images", plugins[V3])
    assert is_on_systemd(cri["containerd"]["runtimes"]["runc"])
    assert "/opt/cni/bin" in (cri["cni"]["bin_dir"], *cri["cni"].get("bin_dirs", ()))
    assert (images.get("sandbox_image") or images["pinned_images"]["sandbox"]) == "pause:9"
    assert images["max_concurrent_downloads"] == 9
