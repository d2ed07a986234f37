import base64
import json
import tomllib

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kubeadm import (
    ADMIN,
    CONFIG,
    NETWORK_MARK,
    PROGRAMS,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.repositories import Repository
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.containerd_toml import for_kubernetes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.kubeconfig import is_saved, save
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._kubeadm.config import check_settings, init_documents
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._kubeadm.plan import plan_member
from support.cases import settings

BARE = {
    "system": {"package_manager": "apt"},
    "platform": {"apt_faults": []},
    "packages": {},
    "programs": dict.fromkeys(PROGRAMS),
    "other_cluster": None,
    "authority": None,
    "is_member": False,
    "server_version": None,
    "has_swap": True,
    "image_archives": {},
    "files": {},
}
WORKER = {**BARE, "authority": "ours", "is_member": True}
HEAD = {**WORKER, "server_version": "1.34.3", "files": dict.fromkeys((ADMIN, CONFIG, NETWORK_MARK))}


def test_a_later_node_gets_the_control_plane_s_version():
    work = plan_member(BARE, HEAD, "worker", settings())
    assert list(work["steps"]) == ["kernel", "swap", "install", "hold", "runtime", "join"]
    job = work["details"]["packages"]
    assert (job["version"], job["others"]) == ("1.34.3", ["containerd"])
    key = Repository(**job["repositories"][0]).resolved(settings())["key_url"]
    assert key == "https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key"


@pytest.mark.parametrize(
    ("facts", "role", "steps"),
    [
        (WORKER, "worker", []),
        (HEAD, "head", []),
        ({**HEAD, "files": {ADMIN: ""}}, "head", []),
        ({**HEAD, "files": {ADMIN: "", CONFIG: ""}}, "head", ["network"]),
    ],
)
def test_a_node_is_not_touched_again(facts, role, steps):
    assert list(plan_member(facts, HEAD, role, settings())["steps"]) == steps


@pytest.mark.parametrize(
    ("facts", "head", "role", "cause"),
    [
        ({**WORKER, "authority": "theirs"}, HEAD, "worker", "belongs to another cluster"),
        (WORKER, BARE, "worker", "belongs to another cluster"),
        (WORKER, WORKER, "head", "is not its control plane"),
        ({**BARE, "other_cluster": "k3s"}, BARE, "head", "belongs to a k3s cluster"),
        ({**HEAD, "server_version": None}, HEAD, "head", "did not finish"),
        (BARE, HEAD, "control-plane", "one control plane"),
        ({**BARE, "system": {"package_manager": "dnf"}}, HEAD, "worker", "containerd is installed only on Debian"),
        ({**BARE, "image_archives": {"/images/*": []}}, HEAD, "worker", "names /images/"),
    ],
)
def test_refusals(facts, head, role, cause):
    with pytest.raises(GpuError, match=cause):
        plan_member(facts, head, role, settings())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("version", "1.30"),
        ("version", 1.3),
        ("pod_subnet", "10.0.0.0/8"),
        ("pod_subnet", "x"),
        ("config", {"Init": {}}),
    ],
)
def test_bad_input_names_its_variable(name, value):
    with pytest.raises(GpuError, match=f"kubeadm_cluster_{name}"):
        check_settings(settings(**{f"kubeadm_cluster_{name}": value}))


@pytest.mark.parametrize("takes_jobs", [True, False])
def test_only_a_control_plane_with_gpus_loses_its_taint(takes_jobs):
    assert ("taints" in init_documents(settings(), "a", takes_jobs, "1.35.0")[0]["nodeRegistration"]) == takes_jobs


@pytest.mark.parametrize("text", ["", "# mine\nversion = 2\nroot = '/data'\n", "# mine\nversion = 3\nroot = '/data'\n"])
def test_containerd_gets_kubelet_s_cgroup_driver_and_keeps_the_rest(text):
    edited = for_kubernetes(text, True, "registry.example.com/pause:3.10", {})
    assert text in edited
    assert all(part in json.dumps(tomllib.loads(edited)) for part in ('"SystemdCgroup": true', "example.com/pause"))
    assert for_kubernetes(edited, True, "registry.example.com/pause:3.10", {}) == edited


def test_a_kubeconfig_is_private_and_never_overwritten(tmp_path):
    path = tmp_path / "new/config"
    text = json.dumps({"clusters": [{"cluster": {"certificate-authority-data": base64.b64encode(b"CA\n").decode()}}]})
    assert not is_saved(str(path), None)
    save(str(path), text)
    assert (path.stat().st_mode & 0o777, is_saved(str(path), digest("CA"))) == (0o600, True)
    for overwrite in (
        lambda: is_saved(str(path), digest("other")),
        lambda: is_saved(str(path), None),
        lambda: save(str(path), ""),
    ):
        with pytest.raises(GpuError, match="kubeadm_cluster_kubeconfig"):
            overwrite()
    assert path.read_text() == text
