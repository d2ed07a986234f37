"""A K80, a V100 beside a P4000, and an H100 on a switched board: three systems, on a stand-in for MicroK8s.

The inventory is shaped as Kubespray's, and logs in as a user with sudo. These tests share one lab, and run in order.
"""

import pytest
from support.cluster import NAMESPACE, apply, delete_jobs, get, job_spec, offers, on, run_job
from support.fleets import write_fleet
from support.playbooks import play

from lab import fleet
from lab.cluster import helm, kubectl
from lab.faults import objects
from lab.process import in_parallel, wait_until

NODES = {
    "control": {"control_plane": True},
    "kepler": {"cards": ["tesla-k80"], "runtime": "microk8s"},
    "volta": {"cards": ["tesla-v100", "quadro-p4000"], "runtime": "microk8s", "system": "rocky-9"},
    "hopper": {"cards": ["h100-80gb"], "runtime": "microk8s", "system": "ubuntu-24.04", "board": "nvswitch"},
}
INTENT = {
    "kepler": {"nvidia_container_toolkit_default_runtime": True, "nvidia_container_toolkit_version": "1.19.0"},
    "volta": {"gpu_isolation": False},
}
ADD_USER = "useradd -mp '*' ops; cp -r .ssh ~ops; chown -R ops ~ops; echo 'ops ALL=NOPASSWD: ALL' >> /etc/sudoers"
ARGUMENTS = "/var/snap/microk8s/current/args"


@pytest.fixture(scope="module")
def run(lab, tmp_path_factory):
    variables = {"ansible_user": "ops", "gpu_kubeconfig": None, "dcgm_exporter_enabled": True}
    nodes, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NODES, INTENT, "kube_control_plane", **variables)
    lab.start(nodes)
    in_parallel(lambda node: on(node, ADD_USER), NODES)
    return lambda playbook, *options, **keywords: play(playbook, "-i", inventory, *options, inventory=False, **keywords)


def sees_without_asking(node):
    spec = job_spec(node)
    spec["containers"][0] |= {"resources": {}, "command": ["sh", "-c", "nvidia-smi -L || echo no GPU"]}
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": node}, "spec": {**spec, "restartPolicy": "Never"}})
    wait_until(lambda: "GPU" in kubectl("logs", node), "the pod's answer", 60)
    return "GPU 0" in kubectl("logs", node)


def test_the_gpu_operator_and_a_second_plugin_are_never_doubled(run):
    installs = {"kepler": "operator", "volta": "static"}
    for node, name in installs.items():
        objects.install(fleet.running(node), name)
    refusal = run("site.yml")
    in_parallel(lambda node: objects.uninstall(fleet.running(node), installs[node]), installs)
    refusal.changed_nothing().failed(
        "kepler: the GPU Operator manages this node",
        "volta: the DaemonSet kube-system/nvidia-device-plugin-daemonset runs another device plugin here",
    )


def test_one_inventory_provisions_and_validates(run):
    first = run("site.yml").passed()
    assert [offers(node) for node in ("kepler", "volta", "hopper")] == [{"gpu": 1}, {"gpu": 2}, {"gpu": 1}]
    assert first.ids == {"kepler": {"toolkit.insecure"}, "volta": {"gfd.mixed-models"}}
    assert "470." in on("kepler", "dpkg-query -W nvidia-tesla-470-kernel-dkms")
    assert "kmod-nvidia-latest-dkms-580.105.08" in on("volta", "rpm -qa")
    assert "Open Kernel Module" in on("hopper", "cat /proc/driver/nvidia/version")
    assert get("runtimeclass", "nvidia")["handler"] == "nvidia-container-runtime"
    on("kepler", "systemctl restart snap.microk8s.daemon-containerd")
    assert 'default_runtime_name = "nvidia-container-runtime"' in on("kepler", f"cat {ARGUMENTS}/containerd.toml")
    run("site.yml").passed().changed_nothing()


def test_isolation_hides_the_gpus_from_a_pod_that_asks_for_none(run):
    assert (sees_without_asking("volta"), sees_without_asking("hopper")) == (True, False)
    assert "H100" in run_job("job", "hopper")
    delete_jobs()


def test_the_exporter_has_the_distribution_s_kubelet_folder_and_is_validated(run):
    daemonset = get("daemonset", "-n", NAMESPACE, "dcgm-exporter")
    assert daemonset["status"]["numberReady"] == 3
    folder = daemonset["spec"]["template"]["spec"]["volumes"][0]["hostPath"]["path"]
    assert folder == "/var/snap/microk8s/common/var/lib/kubelet/pod-resources"
    kubectl("delete", "daemonset", "-n", NAMESPACE, "dcgm-exporter", "--cascade=foreground")
    on("hopper", "systemctl stop nvidia-fabricmanager")
    found = run("validate.yml", gpu_validate_timeout=0).failed("Fabric Manager is not running")
    assert found.errors == {"kepler": "exporter", "volta": "exporter", "hopper": "fabric"}
    assert "restore the deleted DaemonSet dcgm-exporter" in run("site.yml").passed().plan


def test_the_exporter_steps_aside_for_mig_and_for_a_driver_change(run):
    run_job("in-the-way", "hopper")
    change = {"hopper": {"gpu_mig": "all-3g.40gb", "nvidia_driver_branch": 595}}
    run("site.yml", "-l", "hopper", hosts=change, gpu_allow_disruption=True).passed()
    assert offers("hopper") == {"mig-3g.40gb": 2}
    assert on("hopper", "nv-fabricmanager --version").endswith("595.91.07")


def test_uninstall_takes_away_the_exporter_and_the_packages_of_apt_and_dnf(run):
    run("uninstall.yml", gpu_allow_disruption=True, gpu_uninstall_packages=True).passed()
    assert helm("list", "-Aq") == ""
    for node in ("kepler", "volta", "hopper"):
        assert on(node, "command -v nvidia-smi nvidia-ctk; find /etc -name '*gpufleet*' ! -path '*kube*'") == ""
    assert '"${RUNTIME}"' in on("kepler", f"cat {ARGUMENTS}/containerd-template.toml")
