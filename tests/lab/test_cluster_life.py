"""A cluster that the collection made is upgraded, renewed, restored and left. The tests run in order."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml
from support.cluster import A100, T4, cordoned, get, job_spec, offers, on, run_job, running_jobs
from support.fleets import write_fleet
from support.playbooks import Run, kill_in, kill_tree, play, read_until, started

from lab import fleet, layout
from lab.cluster import kubectl
from lab.process import wait_until

OLD, NEW = layout.OLDER_KUBERNETES_VERSION, layout.KUBERNETES_VERSION
CONTROL, CPU = "control", "cpu"
NODES = {
    CONTROL: {"control_plane": True},
    T4: {"cards": ["tesla-t4"]},
    A100: {"cards": ["a100-40gb"]},
    CPU: {},
}
INTENT = {T4: {"gpu_replicas": 8}, A100: {"gpu_mig": "all-balanced", "gpu_replicas": {"1g.5gb": 2}}}
OFFERS = {T4: {"gpu": 8}, A100: {"mig-1g.5gb": 4, "mig-2g.10gb": 1, "mig-3g.20gb": 1}}
IMAGES = "{{ ['/opt/images/all/*', '/opt/images/older/all/*'] + control_images * ('control_plane' in group_names) }}"
CONSENT = {"gpu_allow_disruption": True}
UPGRADE = {"kubeadm_cluster_version": NEW, "gpu_drain": "wait", **CONSENT}
MAINTAIN, UNINSTALL = "gpufleet.cluster.maintain", "gpufleet.cluster.uninstall"
RENEW, LEAVE = {"gpu_maintenance": "renew-certificates"}, {"gpu_uninstall_leave_cluster": True}


class Site:
    def __init__(self, folder, inventory):
        self.backups, self.log, self.options = folder / "backups", folder / "changes.jsonl", ("-i", inventory)

    def play(self, playbook, *options, **variables):
        return play(playbook, *self.options, *options, inventory=False, **variables)

    def started(self, **variables):
        return started("site.yml", *self.options, inventory=False, **variables)

    def kill_in(self, task, once, **variables):
        kill_in(task, "site.yml", *self.options, inventory=False, once=once, **variables)

    def newest_backup(self):
        return max(self.backups.iterdir())


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("life")
    fleet_file, inventory = write_fleet(
        folder,
        {name: {**node, "bare": True, "older_kubernetes": True} for name, node in NODES.items()},
        INTENT,
        "control_plane",
        kubeadm_cluster_enabled=True,
        kubeadm_cluster_version=None,
        kubeadm_cluster_image_archives=IMAGES,
        control_images=["/opt/images/control-plane/*", "/opt/images/older/control-plane/*"],
        kubeadm_cluster_backups=str(folder / "backups"),
        gpu_change_log=str(folder / "changes.jsonl"),
    )
    lab.start(fleet_file)
    made = Site(folder, inventory)
    made.play("site.yml", kubeadm_cluster_version=OLD, **CONSENT).passed()
    return made


def kubelets():
    return {
        node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"][1:] for node in get("nodes")["items"]
    }


def wait_for_api_server():
    wait_until(lambda: kubectl("get", "--raw=/readyz", "--request-timeout=5s"), "the API server", 300)


def job_process():
    return on(T4, "pgrep -f 'gpu-jo[b] 3600'")


@pytest.mark.parametrize(
    ("version", "options", "phrase"),
    [
        ("1.35", (), "No minor version may be skipped. Set it to 1.34 first"),
        ("1.33.2", (), "cannot be downgraded"),
        ("1.34.9", (), "this host cannot install that"),
        (NEW, ("-l", T4), "the control plane is upgraded first, and this run has not read control"),
    ],
)
def test_an_upgrade_that_cannot_work_is_refused(site, version, options, phrase):
    site.play("site.yml", *options, kubeadm_cluster_version=version, **CONSENT).failed(phrase).changed_nothing()


def test_no_upgrade_is_made_without_a_version_or_without_consent(site):
    site.play("site.yml", **CONSENT).passed().changed_nothing()
    site.play("site.yml", kubeadm_cluster_version="1.34").failed("would upgrade Kubernetes").changed_nothing()
    plan = site.play("site.yml", "--check", kubeadm_cluster_version="1.34", **CONSENT).passed().plan
    assert f"upgrade the control plane from {OLD} to {NEW}" in plan
    assert (set(kubelets().values()), site.backups.exists()) == ({OLD}, False)


def test_an_upgrade_that_is_killed_twice_is_finished_and_lets_a_job_end(site):
    end = "/var/lib/gpu-sim/end"
    spec = job_spec(A100, "mig-1g.5gb") | {"restartPolicy": "Never"}
    spec["containers"][0]["command"] = ["sh", "-c", f"nvidia-smi -L; until [ -e {end} ]; do sleep 1; done"]
    run_job("thesis", A100, **spec)
    user = yaml.safe_load(layout.KUBECONFIG.read_text())["users"]

    site.kill_in("Upgrade with kubeadm", lambda: on(CONTROL, f"grep v{NEW} /etc/kubernetes/manifests/*"), **UPGRADE)
    on(CONTROL, "pkill -KILL -x kubeadm")
    wait_until(lambda: NEW in kubectl("get", "--raw=/version"), "the new API server", 300)
    wait_for_api_server()
    assert (set(kubelets().values()), cordoned()) == ({OLD}, [CONTROL])

    with site.started(env={"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true"}, **UPGRADE) as run:
        read_until(run, "node 2 of 4 is out of service")
        read_until(run, "Upgrade kubelet]")
        kill_tree(run.pid)
    (worker,) = cordoned()
    assert worker in (T4, CPU)
    assert [name for name, version in kubelets().items() if version == NEW and name != worker] == [CONTROL]

    with site.started(**UPGRADE) as run:
        read_until(run, "cordoned, and waiting for default/thesis")
        assert [name for name, version in kubelets().items() if version == OLD] == [A100]
        on(A100, f"touch {end}")
        output, _ = run.communicate()
    Run(run.returncode, output).passed()
    assert get("pod", "thesis")["status"]["phase"] == "Succeeded"
    assert (set(kubelets().values()), cordoned(), {node: offers(node) for node in OFFERS}) == ({NEW}, [], OFFERS)
    assert on(CPU, "apt-mark showhold").split() == ["kubeadm", "kubectl", "kubelet"]
    assert "coredns" not in kubectl("get", "deployments", "--namespace=kube-system")
    assert yaml.safe_load(layout.KUBECONFIG.read_text())["users"] != user
    site.play("site.yml", **UPGRADE).passed().changed_nothing()

    last = {line["node"]: line for line in map(json.loads, site.log.read_text().splitlines())}
    assert last[A100]["packages"]["kubelet"] == {"old": f"{OLD}-1.1", "new": f"{NEW}-1.1"}
    first = min(site.backups.iterdir())
    with tarfile.open(first) as backup:
        assert {"etcd.db", "pki/ca.key", "pki/etcd/ca.key"} <= set(backup.getnames())
        assert json.load(backup.extractfile("backup.json"))["kubernetes"] == OLD
    assert (first.stat().st_mode & 0o777, site.backups.stat().st_mode & 0o777) == (0o600, 0o700)


def test_cgroup_v1_is_refused_from_1_35(site):
    run = site.play("site.yml", kubeadm_cluster_version="1.35", **CONSENT).failed().changed_nothing()
    assert ("it has cgroup v1" in run.text) == (on(T4, "stat -fc %T /sys/fs/cgroup") != "cgroup2fs")


def test_the_manual_s_restore_brings_back_what_was_deleted_after_a_renewal_s_backup(site):
    run_job("job", T4)
    process = job_process()
    kubectl("create", "configmap", "precious", "--from-literal=thesis=draft")
    site.play(MAINTAIN, **RENEW).passed()
    assert (job_process(), running_jobs(), cordoned()) == (process, ["job"], [])
    kubectl("delete", "configmap", "precious")

    page = (layout.PROJECT / "docs/new-cluster.md").read_text()
    (commands,) = [block for block in re.findall(r"(?s)```sh\n(.*?)```", page) if "snapshot restore" in block]
    shared = fleet.running(CONTROL).directory / "kubelet"
    shutil.copy(site.newest_backup(), shared / "backup.tar.gz")
    shutil.copy(layout.CONDA / "bin/etcdctl", shared / "etcdutl")  # until etcd 3.5 it restored, by the same command
    on(CONTROL, "cd /var/lib/kubelet && mv backup.tar.gz /root && mv etcdutl /usr/local/bin")
    fleet.running(CONTROL).run("bash", stdin=commands)
    for node in (T4, A100, CPU):
        on(node, "systemctl restart kubelet")
    wait_for_api_server()
    assert get("configmap", "precious")["data"] == {"thesis": "draft"}
    site.play("site.yml", **UPGRADE).passed()
    assert job_process() == process


def test_a_cluster_whose_certificates_have_expired_is_brought_back(site):
    process, saved = job_process(), yaml.safe_load(layout.KUBECONFIG.read_text())
    short = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": f"v{NEW}"}
    config = json.dumps(short | {"certificateValidityPeriod": "1s"})
    fleet.running(CONTROL).run("kubeadm certs renew all --config /dev/stdin", stdin=config)
    saved["users"] = yaml.safe_load(on(CONTROL, "cat /etc/kubernetes/admin.conf"))["users"]
    Path(layout.KUBECONFIG).write_text(yaml.safe_dump(saved))
    wait_until(lambda: "<invalid>" in on(CONTROL, "kubeadm certs check-expiration"), "the expiry")
    on(CONTROL, "pkill -KILL -x 'etcd|kube-apiserver'")
    site.play("validate.yml").failed()

    site.play(MAINTAIN, **RENEW).passed()

    site.play("validate.yml").passed()
    assert (job_process(), running_jobs()) == (process, ["job"])


def test_a_node_leaves_and_joins_again_though_admin_conf_has_a_loopback_address(site):
    on(CONTROL, f"sed -i s/{fleet.running(CONTROL).address}/127.0.0.1/ /etc/kubernetes/admin.conf")
    site.play(UNINSTALL, "-l", T4, **LEAVE).failed("take the node out of the cluster").changed_nothing()
    site.play(UNINSTALL, "-l", T4, **LEAVE, **CONSENT).passed()
    assert (T4 in kubelets(), running_jobs(), on(T4, "ls /etc/kubernetes | grep -c conf; true")) == (False, [], "0")
    site.play(UNINSTALL, "-l", T4, **LEAVE, **CONSENT).passed().changed_nothing()

    site.play("site.yml", **UPGRADE).passed()
    assert (kubelets()[T4], offers(T4), cordoned()) == (NEW, OFFERS[T4], [])


def test_a_worker_without_gpus_leaves_and_joins_again(site):
    site.play(UNINSTALL, "-l", CPU, **LEAVE, **CONSENT).passed()
    assert (CPU in kubelets(), {node: offers(node) for node in OFFERS}) == (False, OFFERS)
    site.play("site.yml", **CONSENT).passed()
    assert (kubelets()[CPU], cordoned()) == (kubelets()[CONTROL], [])


def test_the_node_of_a_dead_machine_is_deleted_once_it_is_not_ready(site):
    site.play(UNINSTALL, "-l", T4, ansible_user="stranger", **LEAVE, **CONSENT).failed(
        "its Node is Ready"
    ).changed_nothing()
    on(T4, "systemd-run --on-active=1 systemctl poweroff")
    wait_until(lambda: "NotReady" in kubectl("get", "node", T4), "the Node to be NotReady", 180)
    site.play(UNINSTALL, "-l", T4, **LEAVE).failed("delete the Node gpu-t4").changed_nothing()
    site.play(UNINSTALL, "-l", T4, **LEAVE, **CONSENT).passed()
    assert (sorted(kubelets()), offers(A100)) == ([CONTROL, CPU, A100], OFFERS[A100])
