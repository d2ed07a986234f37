"""tests/lab/test_containerd.py holds the same layouts against the real programs."""

import tomllib

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.containerd_files import alone
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.containerd_toml import (
    for_kubernetes,
    with_nvidia,
)
from support.containerd_configs import IMPORTS, LAYOUTS, V3, systemd_runc

CASES = {
    f"{name} on {release}": (layout, release, table)
    for name, layout in LAYOUTS.items()
    for release, table in (([1, 6], layout.on_1_6), ([2, 1], layout.on_2_1), ([2, 3], layout.on_2_3))
    if table
}
MAIN = f"version = 3\n{IMPORTS}"


def beside(imported, release=(2, 1), merged=""):
    later = [{"path": "conf.d/site.toml", "text": imported}] if release[0] > 1 else []
    return {**alone(), "release": list(release), "later": later, "merged": merged}


@pytest.mark.parametrize(("layout", "release", "table"), CASES.values(), ids=CASES)
def test_the_handler_goes_in_the_table_that_containerd_obeys(layout, release, table):
    plugins = tomllib.loads(with_nvidia(layout.main, around=beside(layout.imported, release)))["plugins"]
    assert [name for name, cri in plugins.items() if "nvidia" in cri["containerd"]["runtimes"]] == [table]


def test_the_handler_gets_the_cgroup_driver_of_an_import():
    text = with_nvidia(MAIN, around=beside(systemd_runc(V3), merged=systemd_runc(V3)))
    (handler,) = tomllib.loads(text)["plugins"][V3]["containerd"]["runtimes"].values()
    assert handler["options"]["SystemdCgroup"] is True


def test_an_import_that_would_win_is_named_before_any_change():
    imported = f'[plugins."{V3}".containerd]\ndefault_runtime_name = "runc"\n{systemd_runc(V3)}'
    with pytest.raises(GpuError, match=r"default_runtime_name = nvidia, and conf.d/site.toml overrides"):
        with_nvidia(MAIN, default=True, around=beside(imported))
    with pytest.raises(GpuError, match=r"SystemdCgroup = false, and conf.d/site.toml overrides"):
        for_kubernetes(MAIN, False, "pause", {}, beside(imported))


@pytest.mark.parametrize(("disabled", "left"), [('"cri"', []), ('"aufs", "cri"', ["aufs"])])
def test_a_new_node_gets_cri_turned_on_in_docker_s_config(disabled, left):
    text = for_kubernetes(f"# Docker's\ndisabled_plugins = [{disabled}]\n", True, "pause", {})
    assert tomllib.loads(text)["disabled_plugins"] == left
    assert "# Docker's" in text
    assert for_kubernetes(text, True, "pause", {}) == text


def test_settings_for_images_reach_their_own_table_in_version_3():
    settings = {"registry": {"config_path": "/certs"}, "containerd": {"snapshotter": "zfs"}, "enable_selinux": True}
    plugins = tomllib.loads(for_kubernetes("version = 3\n", True, "pause", settings))["plugins"]
    assert plugins["io.containerd.cri.v1.images"] == {
        "pinned_images": {"sandbox": "pause"},
        "registry": {"config_path": "/certs"},
        "snapshotter": "zfs",
    }
    assert plugins[V3].keys() == {"containerd", "cni", "enable_selinux"}
