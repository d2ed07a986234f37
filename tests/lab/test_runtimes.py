"""The handler alone, on running runtimes with no driver and no cluster."""

import json

import pytest
from support.cluster import on
from support.containerd_configs import V2, V3, systemd_runc
from support.fleets import write_fleet
from support.playbooks import play

from lab import layout

NODES = {
    "imports": {"containerd_2": True},
    "mixed": {"containerd_2": True},
    **{runtime: {"runtime": runtime} for runtime in ("k3s", "microk8s", "k0s", "cri-o", "docker")},
}
MAIN = 'imports = ["/etc/containerd/conf.d/*.toml"]\n'
CONFIGS = {
    "imports": (f"version = 3\n{MAIN}", f"version = 3\n{systemd_runc(V3)}"),
    "mixed": (f"version = 2\n{MAIN}", f"version = 2\n{systemd_runc(V2)}".replace("SystemdCgroup", "systemdCgroup")),
}
FILES = "cat /etc/containerd/config.toml /etc/docker/daemon.json /var/snap/microk8s/current/args/*template.toml 2>&1"
FILES += "; find /etc -name '*gpufleet*'"


@pytest.fixture(scope="module")
def run(lab, tmp_path_factory):
    fleet, inventory = write_fleet(tmp_path_factory.mktemp("fleet"), NODES)
    lab.start(fleet)
    for node in NODES:
        on(node, "ln -s /bin/true /usr/bin/nvidia-container-runtime")
    for node, (main, imported) in CONFIGS.items():
        write = f"mkdir -p conf.d && echo '{main}' > config.toml && echo '{imported}' > conf.d/site.toml"
        on(node, f"cd /etc/containerd && {write} && systemctl restart containerd")
    env = {"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}
    return lambda state: play(
        "tests/lab/playbooks/handler.yml", "-i", inventory, inventory=False, env=env, handler_state=state
    ).passed()


def started_with(node):
    """containerd logs the CRI config that it runs with."""
    entries = map(json.loads, on(node, "journalctl -u containerd -o json --all").splitlines())
    message = [entry["MESSAGE"] for entry in entries if "starting cri plugin" in entry["MESSAGE"]][-1]
    return json.loads(json.loads(message.partition("config=")[2]))["containerd"]


def test_each_runtime_takes_the_handler_and_gives_it_back(run):
    before = {node: on(node, FILES) for node in NODES}
    assert run("present").changed == dict.fromkeys(NODES, 1)
    run("present").changed_nothing()
    for node in CONFIGS:
        live = started_with(node)
        options = {key.lower(): value for key, value in live["runtimes"]["nvidia"]["options"].items()}
        assert (live["defaultRuntimeName"], options["systemdcgroup"]) == ("nvidia", True)
    assert run("absent").changed == dict.fromkeys(NODES, 1)
    assert {node: on(node, FILES) for node in NODES} == before
