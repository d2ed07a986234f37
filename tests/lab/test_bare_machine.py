"""One machine with nothing but its system becomes a cluster."""

import re
import tempfile
from pathlib import Path

import pytest
import yaml
from support.cluster import boot_id, on, reboot
from support.fleets import VARIABLES, write_fleet
from support.playbooks import play, typed

from lab import fleet, layout

HOST = "gpu01"
MACHINE = {"control_plane": True, "cards": ["tesla-t4"], "bare": True}
# As systemd does for a swap partition of a GPT disk: at every boot, with no line in fstab.
SWAP_PARTITION = """
cat > /etc/systemd/system/swap-partition.service << END
[Unit]
Before=kubelet.service
[Service]
Type=oneshot
ExecStart=sh -c "echo /dev/sda3 partition 1000 0 -2 >> /proc/swaps"
[Install]
WantedBy=multi-user.target
END
systemctl enable --now swap-partition
"""


@pytest.fixture
def home():
    """A home with the collection installed. Its path is short, as ssh's sockets go there."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ".ansible").mkdir()
        Path(folder, ".ansible/collections").symlink_to(layout.PROJECT / "collections")
        # The lab's address and mirrors, where an air-gapped site would have its own.
        variables = {name: value for name, value in VARIABLES.items() if not name.endswith("_kubeconfig")}
        variables["kubeadm_cluster_config"] = {
            **VARIABLES["kubeadm_cluster_config"],
            "KubeletConfiguration": {**VARIABLES["kubeadm_cluster_config"]["KubeletConfiguration"], "failSwapOn": True},
        }
        Path(folder, "group_vars").mkdir()
        Path(folder, "group_vars/all.yml").write_text(
            yaml.safe_dump({**variables, "ansible_port": 22210, "dcgm_exporter_enabled": True})
        )
        yield folder


def test_the_manual_makes_a_cluster_of_one_machine_that_outlives_a_reboot(lab, home):
    page = (layout.PROJECT / "docs/new-cluster.md").read_text()
    (commands,) = [block for block in re.findall(r"(?s)```sh\n(.*?)```", page) if "kubeadm_cluster_enabled" in block]
    lab.start(write_fleet(Path(home), {HOST: {**MACHINE, "nouveau": True}})[0])
    on(HOST, SWAP_PARTITION)
    first_boot = boot_id(HOST)

    run = typed(f"{commands}\nkubectl get nodes --no-headers", home).passed()

    assert "because nouveau holds the cards" in run.text
    assert boot_id(HOST) != first_boot
    assert run.output.splitlines()[-1].split()[:2] == [HOST, "Ready"]

    reboot(HOST)

    assert "partition" not in on(HOST, "cat /proc/swaps")
    wait = "kubectl --kubeconfig /etc/kubernetes/admin.conf get --raw /readyz"
    on(HOST, f"timeout 120 sh -c 'until {wait}; do sleep 1; done'")
    run = typed("ansible-playbook gpufleet.cluster.validate -i hosts.ini", home).passed()
    assert re.search(rf"(?m)^{HOST} .* gpu=1 +gpu=1 +ok$", run.output)
    typed(commands, home).passed().changed_nothing()


def test_a_machine_with_docker_s_containerd_and_a_proxy_becomes_a_cluster_with_an_endpoint(lab, tmp_path):
    fleet_file, inventory = write_fleet(tmp_path, {HOST: MACHINE}, control_group="control_plane")
    lab.start(fleet_file)
    on(HOST, "apt-get update && apt-get install --yes containerd")
    on(HOST, "echo https_proxy=http://127.0.0.1:9 >> /etc/environment")  # nothing listens there
    assert on(HOST, "echo $https_proxy")

    def form(*options, **variables):
        variables = {
            "kubeadm_cluster_image_archives": ["/opt/images/*/*"],
            "kubeadm_cluster_network": VARIABLES["kubeadm_cluster_network"],
            "kubeadm_cluster_endpoint": "api.lab",
            "kubeadm_cluster_api_address": "127.0.0.1",
            **variables,
        }
        env = {"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}
        return play(layout.SOURCE / "form.yml", "-i", inventory, *options, inventory=False, env=env, **variables)

    form().failed(f"{HOST}: it cannot resolve api.lab").changed_nothing()
    on(HOST, f"echo {fleet.running(HOST).address} api.lab >> /etc/hosts")
    on(HOST, "echo 'disabled_plugins = 3' > /etc/containerd/config.toml")
    form().failed(f"{HOST}: containerd rejects its config").changed_nothing()
    on(HOST, """echo 'disabled_plugins = ["cri"]' > /etc/containerd/config.toml && systemctl restart containerd""")
    missing = f"http://{layout.MIRROR_HOST}/missing.yml"
    form("--check", kubeadm_cluster_network=missing).failed("kubeadm_cluster_network cannot be fetched", "404")
    assert "swapfile" in on(HOST, "cat /proc/swaps")

    config = VARIABLES["kubeadm_cluster_config"]
    short_lived = {
        **config,
        "ClusterConfiguration": {**config["ClusterConfiguration"], "certificateValidityPeriod": "240h"},
    }
    assert "Warning: containerd 1.6" in form(kubeadm_cluster_config=short_lived).passed().output

    assert "127.0.0.1:9" not in on(HOST, "cat /etc/kubernetes/manifests/*")
    assert "server: https://api.lab:26443" in on(HOST, "cat /etc/kubernetes/admin.conf")
    form().passed().changed_nothing()
    run = play("validate.yml", "-i", inventory, inventory=False, gpu_validate_ssh=False, gpu_validate_timeout=1)
    assert "cluster.certificates-expire" in run.ids[HOST]
