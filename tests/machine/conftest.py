import json

import pytest
from support.fleets import VARIABLES
from support.playbooks import play

from lab import host, layout
from lab.guest import machine
from lab.process import run

# Without KVM the guest is tens of times slower than a machine.
PATIENCE = {"gpu_smi_timeout": 300, "gpu_validate_timeout": 900, "gpu_reboot_timeout": 1200, "ansible_timeout": 120}
ONLY_FOR_CONTAINERS = ("kubeadm_cluster_cgroup_driver", "kubeadm_cluster_containerd_settings")


class Site:
    """The guest as a site of one machine, which has the lab's mirrors and otherwise the collection's defaults."""

    def __init__(self, guest):
        self.guest, self.kubeconfig, self.inventory = guest, guest.folder / "kubeconfig", guest.folder / "hosts.json"
        shared = json.loads(json.dumps(VARIABLES).replace(f":{layout.WEB_PORT}/", f":{guest.web_port}/"))
        init = shared["kubeadm_cluster_config"]["InitConfiguration"] | {
            "localAPIEndpoint": {"bindPort": guest.api_port},
            "nodeRegistration": {"imagePullPolicy": "Never"},
            "timeouts": dict.fromkeys(
                ("controlPlaneComponentHealthCheck", "kubeletHealthCheck", "kubernetesAPICall"), "15m"
            ),
        }
        cluster = shared["kubeadm_cluster_config"]["ClusterConfiguration"]
        variables = (
            {name: value for name, value in shared.items() if name not in ONLY_FOR_CONTAINERS}
            | PATIENCE
            | {
                "ansible_port": guest.ssh_port,
                "ansible_ssh_private_key_file": str(guest.ssh_key),
                "ansible_ssh_common_args": f"-o UserKnownHostsFile={guest.folder}/known_hosts",
                **dict.fromkeys(("gpu_kubeconfig", "kubeadm_cluster_kubeconfig"), str(self.kubeconfig)),
                "kubeadm_cluster_enabled": True,
                "kubeadm_cluster_image_archives": [],
                "kubeadm_cluster_config": {"InitConfiguration": init, "ClusterConfiguration": cluster},
            }
        )
        groups = {"gpu_nodes": {"hosts": {"guest": variables}}, "control_plane": {"hosts": {"guest": {}}}}
        self.inventory.write_text(json.dumps(groups))

    def play(self, playbook, *options, **variables):
        env = {
            "ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections"),
            "ANSIBLE_LOG_PATH": f"{self.guest.folder}/ansible.log",
        }
        return play(playbook, "-i", self.inventory, *options, inventory=False, env=env, **variables)

    def kubectl(self, *arguments, stdin=""):
        return run(layout.CONDA / "bin/kubectl", "--kubeconfig", self.kubeconfig, *arguments, stdin=stdin)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    if obstacles := host.obstacles():
        pytest.skip(f"the guest is built from the lab, which needs {'; '.join(obstacles)}")
    with machine.started(tmp_path_factory.mktemp("guest")) as started:
        yield started


@pytest.fixture(scope="module")
def site(guest):
    return Site(guest)
