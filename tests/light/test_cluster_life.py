"""Which hosts an upgrade, a renewal and a departure read, and what they plan. The lab has the real kubeadm."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kubeadm import CONFIG, SYSCTL_FILE
from support.light_fleet import HOST_VARIABLES, light_fleet

from lab import layout
from lab.light import NODES

MEMBER = {
    "system": {"package_manager": "apt"},
    "platform": {"apt_faults": []},
    "files": {CONFIG: "", SYSCTL_FILE: ""},
    "packages": dict.fromkeys(("kubelet", "kubeadm", "kubectl")),
    "authority": "ours",
    "is_member": True,
    "server_version": None,
    "image_archives": {},
    "etcd_folder": "/var/lib/etcd",
    "has_cgroup_v2": True,
    "file_with_pause_flag": None,
}
CONSENT = {"gpu_allow_disruption": True}
LEAVE = {"gpu_uninstall_leave_cluster": True}


@pytest.fixture(scope="module")
def fleet():
    """Its hosts `head` and `cpu` are outside gpu_nodes, and so lack that group's variables. `nfs` is no node."""
    with light_fleet("gpu-1", "gpu-2") as made:
        made.site().passed()
        made.cluster.call("DELETE", f"{NODES}/control")
        others = {}
        for name in ("head", "cpu", "nfs"):
            host = made.add(name)
            host.facts = host.facts | {"gpus": [], "pci": [], "driver": host.facts["driver"] | {"state": "absent"}}
            others[name] = HOST_VARIABLES | {"light_host_folder": str(host.folder)}
        made.cluster.call("DELETE", f"{NODES}/nfs")
        made.hosts["nfs"].set_reachable(False)
        role = {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}
        made.cluster.call("PATCH", f"{NODES}/head", role)
        for host in made.hosts.values():
            host.answer(kubeadm_facts={"record": MEMBER}, package_install={"versions": {"kubeadm": "1.35.1-1.1"}})
        made.others = {name: made.hosts.pop(name) for name in others}
        inventory = {"all": {"hosts": others}, "control_plane": {"hosts": {"head": {}}}}
        (made.folder / "others.json").write_text(json.dumps(inventory))
        made.variables["gpu_roll_batch"] = 2
        yield made


def play(fleet, playbook, *options, **variables):
    return fleet.play(playbook, "-i", fleet.folder / "others.json", *options, **variables)


def test_a_cluster_at_the_named_version_has_no_other_host_read(fleet):
    play(fleet, "site.yml", kubeadm_cluster_version=layout.KUBERNETES_VERSION).passed().changed_nothing()
    assert [host.modules for host in fleet.others.values()] == [[], [], []]


def test_an_upgrade_plans_the_hosts_without_gpus_too(fleet):
    plan = play(fleet, "site.yml", "--check", kubeadm_cluster_version="v1.35", **CONSENT).passed().plan
    assert plan.count(f"upgrade kubelet from {layout.KUBERNETES_VERSION} to 1.35.1") == 4
    assert (plan.count("upgrade the control plane"), "nfs" in plan) == (1, False)


def test_a_host_without_gpus_that_a_stopped_upgrade_left_out_comes_back_with_no_version_named(fleet):
    note = json.dumps({"format": 1, "cordoned": True, "changed": True, "reason": "an upgrade"})
    left_out = {"spec": {"unschedulable": True}, "metadata": {"annotations": {"gpufleet.cluster/roll": note}}}
    fleet.cluster.call("PATCH", f"{NODES}/cpu", left_out)
    play(fleet, "site.yml").passed()
    assert "unschedulable" not in fleet.node("cpu")["spec"]


def test_a_version_that_only_one_worker_names_is_refused(fleet):
    run = play(fleet, "site.yml", hosts={"gpu-2": {"kubeadm_cluster_version": "1.35"}}, **CONSENT)
    run.failed("gpu-2: kubeadm_cluster_version is not alike for all hosts").changed_nothing()


def test_a_version_that_the_tags_leave_no_room_for_is_warned_of(fleet):
    run = play(fleet, "site.yml", "-t", "plugin", kubeadm_cluster_version="1.35").passed().changed_nothing()
    assert "kubeadm_cluster_version has no effect" in run.text


@pytest.mark.parametrize(("kubeconfig", "saved"), [({}, "save etcd's"), ({"gpu_kubeconfig": "/gone"}, "save the cert")])
def test_a_renewal_needs_only_the_control_plane_s_host(fleet, kubeconfig, saved):
    fleet.hosts["gpu-1"].set_reachable(False)
    run = play(fleet, "playbooks/maintain.yml", "--check", gpu_maintenance="Renew-Certificates", **kubeconfig)
    fleet.hosts["gpu-1"].set_reachable(True)
    assert f"head: - {saved}" in " ".join(run.passed().plan.split())


def test_the_control_plane_cannot_leave(fleet):
    fleet.hosts["head"] = fleet.others["head"]
    run = play(fleet, "uninstall.yml", "-l", "head", **LEAVE, **CONSENT)
    del fleet.hosts["head"]
    run.failed("it is the control plane, which cannot leave").changed_nothing()


def test_only_a_node_that_is_down_is_deleted_without_its_host(fleet):
    fleet.cluster.call("POST", "/api/v1/namespaces/kube-system/configmaps", {"metadata": {"name": "kubeadm-config"}})
    fleet.hosts["gpu-2"].set_reachable(False)
    play(fleet, "uninstall.yml", "-l", "gpu-2", **LEAVE, **CONSENT).failed("its Node is Ready").changed_nothing()
    fleet.kubelets.set_down("gpu-2")
    play(fleet, "uninstall.yml", "-l", "gpu-2", **LEAVE).failed("would delete the Node gpu-2").changed_nothing()
    play(fleet, "uninstall.yml", "-l", "gpu-2", **LEAVE, **CONSENT).passed()
    assert [node["metadata"]["name"] for node in fleet.cluster.items(NODES)] == ["cpu", "gpu-1", "head"]
    play(fleet, "uninstall.yml", "-l", "gpu-2", **LEAVE, **CONSENT).failed("no Node has its name").changed_nothing()
    play(fleet, "validate.yml", "-l", "gpu-1").passed()


def test_a_worker_outside_gpu_nodes_leaves_too(fleet):
    play(fleet, "uninstall.yml", "-l", "cpu").failed("--limit leaves none of it")
    for limit in ("cpu", "cpu,gpu-1"):
        run = play(fleet, "uninstall.yml", "--check", "-l", limit, **LEAVE, **CONSENT).passed()
        assert run.plan.count("reset the node with kubeadm") == len(limit.split(","))
    play(fleet, "uninstall.yml", "-l", "head,gpu-1", **LEAVE, **CONSENT).failed("head: it is the control plane")
    fleet.others["cpu"].set_reachable(False)
    fleet.kubelets.set_down("cpu")
    play(fleet, "uninstall.yml", "-l", "cpu", **LEAVE, **CONSENT).passed()
    assert [node["metadata"]["name"] for node in fleet.cluster.items(NODES)] == ["gpu-1", "head"]
    play(fleet, "validate.yml", "-l", "gpu-1").passed()
