import base64
import json
import tomllib

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kubeadm import (
    ADMIN,
    CONFIG,
    NETWORK_MARK,
    PROGRAMS,
    SWAP_DROP_IN,
    SYSCTL_FILE,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.repositories import Repository
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.containerd_toml import for_kubernetes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.kubeconfig import is_saved, refresh, save
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._kubeadm.cluster_plan import (
    describe_member,
    disagreements,
    plan_lines,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._kubeadm.config import (
    check_settings,
    init_documents,
    join_document,
    upgrade_document,
)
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
    "containerd_release": [],
    "cgroup_driver": None,
    "api_server": None,
    "advertised_address": None,
    "unknown_names": [],
    "loopback_names": [],
    "has_swap": True,
    "has_bridge_filter": True,
    "firewall": None,
    "enforces_selinux": False,
    "is_kubelet_running": False,
    "image_archives": {},
    "files": {},
}
WORKER = {**BARE, "authority": "ours", "is_member": True}
HEAD = {**WORKER, "server_version": "1.34.3", "files": dict.fromkeys((ADMIN, CONFIG, NETWORK_MARK))}


def test_a_later_node_gets_the_control_plane_s_version():
    work = plan_member(BARE, HEAD, "worker", settings())
    assert list(work["steps"]) == ["swap", "swap-at-boot", "kernel", "install", "hold", "runtime", "join"]
    job = work["details"]["packages"]
    assert (job["version"], job["others"]) == ("1.34.3", ["containerd"])
    key = Repository(**job["repositories"][0]).resolved(settings()).key_url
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
        (BARE, {**HEAD, "cgroup_driver": "cgroupfs"}, "worker", "kubeadm_cluster_cgroup_driver is systemd"),
        ({**BARE, "containerd_release": [1, 7, 29]}, {**HEAD, "server_version": "1.38.0"}, "worker", "containerd 2"),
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


@pytest.mark.parametrize(
    ("files", "has_swap", "is_kubelet_running", "steps"),
    [
        ([SYSCTL_FILE], False, True, ["swap-at-boot"]),
        ([SYSCTL_FILE], True, False, ["swap", "swap-at-boot"]),
        ([SYSCTL_FILE], True, True, []),
        ([SYSCTL_FILE, SWAP_DROP_IN], False, True, []),
        ([], True, False, []),
    ],
    ids=["before its first reboot", "swap came back", "swap by choice", "done", "formed by others"],
)
def test_swap_stays_off_on_a_node_that_the_role_prepared(files, has_swap, is_kubelet_running, steps):
    facts = {**WORKER, "files": dict.fromkeys(files), "has_swap": has_swap, "is_kubelet_running": is_kubelet_running}
    assert list(plan_member(facts, HEAD, "worker", settings())["steps"]) == steps


def member(facts=BARE, **variables):
    chosen = settings(**{f"kubeadm_cluster_{name}": value for name, value in variables.items()})
    return describe_member("name", plan_member(facts, BARE, "worker", chosen), chosen)


@pytest.mark.parametrize(
    ("release", "version", "is_warned_of"),
    [([1, 6, 20], "1.35", True), ([1, 7, 28], "1.35", False), ([1, 7, 28], "1.37", True), ([2, 2, 0], "1.38", False)],
)
def test_the_plan_warns_of_a_containerd_that_is_not_recommended(release, version, is_warned_of):
    lines = plan_lines({"a": member({**BARE, "containerd_release": release}, version=version)})
    assert any("Warning: containerd" in line for line in lines) == is_warned_of


SHARED = {
    "endpoint": "api.test",
    "version": "1.34",
    "cgroup_driver": "cgroupfs",
    "image_repository": "mirror.test",
    "kubeconfig": "/other",
}
HEAD_ONLY = {
    "network": "none",
    "pod_subnet": "10.1.0.0/16",
    "api_address": "192.0.2.1",
    "backups": "/backups",
    "config": {"KubeletConfiguration": {"maxPods": 50}},
}
PER_HOST = {
    "enabled": True,
    "firewall_is_open": True,
    "containerd_settings": {"a": 1},
    "repository": "http://mirror.test",
    "image_archives": ["a"],
}


def refused(head, worker):
    return dict(disagreements({"worker": member(**worker), "head": member(**head)}, "head"))


def test_every_variable_has_one_of_the_three_scopes():
    names = {name.removeprefix("kubeadm_cluster_") for name in settings() if name.startswith("kubeadm_cluster_")}
    assert names == {*SHARED, *HEAD_ONLY, *PER_HOST}


@pytest.mark.parametrize(("name", "value"), [*SHARED.items(), *HEAD_ONLY.items(), *PER_HOST.items()])
def test_a_variable_counts_where_it_is_set_or_is_refused(name, value):
    on_worker = refused({}, {name: value})
    assert (f"kubeadm_cluster_{name}" in on_worker.get("worker", "")) == (name not in PER_HOST)
    assert list(refused({name: value}, {})) == (["worker"] if name in SHARED else [])
    assert refused({name: value}, {name: value}) == {}


def test_hosts_may_join_in_their_own_way_and_spell_a_value_differently():
    own = {
        "config": {"JoinConfiguration": {"skipPhases": ["preflight"]}},
        "version": "v1.35",
        "cgroup_driver": "SystemD",
    }
    assert refused({}, own) == {}


@pytest.mark.parametrize(
    ("typed", "written", "saved"),
    [
        ("api.example.com", "api.example.com", "api.example.com"),
        (" https://API.example.com:8443/ ", "api.example.com:8443", "api.example.com"),
        ("192.0.2.10:6443", "192.0.2.10:6443", "192.0.2.10"),
        ("2001:db8::1", "2001:db8::1", "2001:db8::1"),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", "2001:db8::1"),
    ],
)
def test_the_endpoint_reaches_kubeadm_and_the_saved_kubeconfig(typed, written, saved):
    cluster = init_documents(settings(kubeadm_cluster_endpoint=typed), "a", True, "1.35.0")[1]
    assert (cluster["controlPlaneEndpoint"], member(endpoint=typed)["api_address"]) == (written, saved)


@pytest.mark.parametrize(
    "typed", ["http://api", "api:port", "api:0", "api:70000", "a_b", "api/path", "me:secret@api", "192.0.2.300", "[::1"]
)
def test_an_endpoint_that_is_no_address_is_refused(typed):
    with pytest.raises(GpuError, match="kubeadm_cluster_endpoint is no address"):
        check_settings(settings(kubeadm_cluster_endpoint=typed))


def test_an_endpoint_must_resolve_and_cannot_be_changed():
    chosen = settings(kubeadm_cluster_endpoint="api.test")
    with pytest.raises(GpuError, match=r"cannot resolve api\.test"):
        plan_member({**BARE, "unknown_names": ["api.test"]}, BARE, "head", chosen)
    with pytest.raises(GpuError, match=r"was formed with 192\.0\.2\.1:6443"):
        plan_member(WORKER, {**HEAD, "api_server": "https://192.0.2.1:6443"}, "worker", chosen)
    assert plan_member(WORKER, {**HEAD, "api_server": "https://api.test:6443"}, "worker", chosen)["steps"] == {}
    other = {"ClusterConfiguration": {"controlPlaneEndpoint": "other.test"}}
    with pytest.raises(GpuError, match="Keep one"):
        check_settings({**chosen, "kubeadm_cluster_config": other})


ROCKY = {
    **BARE,
    "system": {"package_manager": "dnf", "kernel": "6.12.0-55.el10_0.x86_64"},
    "programs": {**BARE["programs"], "containerd": "/usr/bin/containerd"},
}


@pytest.mark.parametrize("firewall", ["firewalld", "ufw"])
def test_a_firewall_is_refused_with_its_ports_until_they_are_said_to_be_open(firewall):
    walled = {**ROCKY, "firewall": firewall}
    with pytest.raises(GpuError, match=f"{firewall}.* 6443.* 10250.* 8472/udp"):
        plan_member(walled, HEAD, "worker", settings())
    assert "join" in plan_member(walled, HEAD, "worker", settings(kubeadm_cluster_firewall_is_open=True))["steps"]
    assert "join" not in plan_member({**WORKER, "firewall": firewall}, HEAD, "worker", settings())["steps"]


def test_a_kernel_without_br_netfilter_gets_its_own_extra_modules_or_is_refused():
    work = plan_member({**ROCKY, "has_bridge_filter": False}, HEAD, "worker", settings())
    assert work["details"]["packages"]["others"] == ["kernel-modules-extra-6.12.0-55.el10_0.x86_64"]
    with pytest.raises(GpuError, match="br_netfilter"):
        plan_member({**BARE, "has_bridge_filter": False}, HEAD, "worker", settings())


def test_selinux_is_a_warning():
    work = plan_member({**ROCKY, "enforces_selinux": True}, HEAD, "worker", settings())
    assert "SELinux" in "".join(work["details"]["warnings"])


@pytest.mark.parametrize(
    ("given", "advertised", "used"),
    [
        ("127.0.0.1:6443", "192.0.2.1", "192.0.2.1:6443"),
        ("localhost:8443", "192.0.2.1", "192.0.2.1:8443"),
        ("[::1]:6443", "2001:db8::1", "[2001:db8::1]:6443"),
        ("api.example.com:6443", "192.0.2.1", "api.example.com:6443"),
    ],
)
def test_a_join_goes_to_the_control_plane_s_own_address_in_place_of_a_loopback_one(given, advertised, used):
    command = f"kubeadm join {given} --token a.b --discovery-token-ca-cert-hash sha256:c"
    document = join_document(settings(), "gpu01", command, advertised)
    assert document["discovery"]["bootstrapToken"]["apiServerEndpoint"] == used


@pytest.mark.parametrize(
    "variables",
    [
        {"kubeadm_cluster_endpoint": "127.0.0.1"},
        {"kubeadm_cluster_endpoint": "api.example.com"},
        {"kubeadm_cluster_config": {"ClusterConfiguration": {"controlPlaneEndpoint": "localhost:6443"}}},
    ],
)
def test_an_endpoint_that_leads_back_to_a_joining_host_is_refused(variables):
    facts = {**BARE, "loopback_names": ["api.example.com"]}
    assert "init" in plan_member(facts, facts, "head", settings(**variables))["steps"]
    with pytest.raises(GpuError, match="is a loopback address on this host"):
        plan_member(facts, HEAD, "worker", settings(**variables))


def test_an_upgrade_keeps_the_patches_and_leaves_out_the_add_ons_that_the_cluster_was_made_without():
    made = {"patches": {"directory": "/patches"}, "skipPhases": ["addon/kube-proxy", "mark-control-plane"]}
    chosen = settings(kubeadm_cluster_config={"InitConfiguration": made})
    assert upgrade_document(chosen, "1.35.1", is_head=True)["apply"] == {
        "kubernetesVersion": "v1.35.1",
        "patches": {"directory": "/patches"},
        "skipPhases": ["addon/kube-proxy"],
        "ignorePreflightErrors": ["CreateJob"],
    }


def test_a_saved_kubeconfig_gets_the_new_certificate_and_keeps_all_else(tmp_path):
    def config(certificate, server):
        return {
            "clusters": [{"name": "ours", "cluster": {"certificate-authority-data": "YQ==", "server": server}}],
            "contexts": [{"name": "ours", "context": {"cluster": "ours", "user": "admin"}}],
            "users": [{"name": "admin", "user": {"client-certificate-data": certificate}}],
        }

    def with_another(own):
        own["contexts"].append({"name": "reader", "context": {"cluster": "ours", "user": "reader"}})
        own["users"].append({"name": "reader", "user": {"token": "theirs"}})
        return own

    save(path := str(tmp_path / "config"), yaml.safe_dump(with_another(config("old", "https://far"))))
    refresh(path, yaml.safe_dump(config("new", "https://near")))
    assert yaml.safe_load((tmp_path / "config").read_text()) == with_another(config("new", "https://far"))
    assert (tmp_path / "config").stat().st_mode & 0o777 == 0o600
