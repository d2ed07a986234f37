"""The lab's nodes, as a fleet file describes them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from lab import layout, poses
from lab.process import LabError, run

DEFAULT_FLEET = layout.SOURCE / "fleet.yml"
RUNNING_FLEET = layout.STATE / "fleet.yml"


@dataclass(frozen=True)
class Node:
    name: str
    number: int
    ssh_port: int
    control_plane: bool = False
    cards: list[str] = field(default_factory=list)
    nouveau: bool = False  # nouveau takes the cards at boot, unless it is blacklisted
    passthrough: bool = False  # as in a virtual machine: the cards cannot be reset
    system: str = "debian-12"
    runtime: str = "containerd"
    containerd_2: bool = False  # containerd 2 with a config of version 3, in place of the system's own
    board: str = ""  # nvswitch, or nvlink5 as under B200s
    infiniband: int = 0  # ports for the GPUs; with any, there is also an uncabled Ethernet port
    dcgm: int = 0  # 3 or 4, for the stand-in dcgmi of that version
    nvidia_packages: bool = False  # the mirror also has NVIDIA's stand-in packages, for a driver newer than Debian's
    secure_boot: bool = False
    compiles: bool = False  # DKMS compiles the real modules, which takes minutes
    kernel_update: bool = False  # the mirror also has a newer real kernel, under kernel-update
    bare: bool = False  # with swap on, and no container runtime or Kubernetes
    older_kubernetes: bool = False  # the mirror, and /opt/images/older, also have the minor version before

    @property
    def address(self) -> str:
        return f"10.77.0.{10 + self.number}"

    @property
    def pod_network(self) -> str:
        return f"10.78.{self.number}.0/24"

    @property
    def cni_config(self) -> str:
        addresses = {"type": "host-local", "subnet": self.pod_network, "dataDir": "/run/cni"}
        bridge = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "ipam": addresses}
        return json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [bridge]})

    @property
    def namespace(self) -> str:
        return f"{layout.NAME}-{self.number}"

    @property
    def directory(self) -> Path:
        return layout.NODES / self.name

    def ssh_command(self) -> list[str]:
        return [
            *("ssh", "-F", "/dev/null", "-i", str(layout.SSH_KEY), "-p", str(self.ssh_port)),
            *("-o", f"UserKnownHostsFile={layout.KNOWN_HOSTS}", "-o", "BatchMode=yes", "root@127.0.0.1"),
        ]

    def run(self, command: str, stdin: str = "") -> str:
        return run(*self.ssh_command(), command, stdin=stdin)


def known_cards() -> dict[str, dict[str, Any]]:
    return dict(yaml.safe_load((layout.SOURCE / "cards.yml").read_text()))


def load(path: Path, only: list[str] | None = None) -> list[Node]:
    described = yaml.safe_load(path.read_text())
    nodes = [Node(name, number, **keys) for number, (name, keys) in enumerate(described.items())]
    for wanted, known, kind in (
        ({card for node in nodes for card in node.cards}, known_cards(), "card"),
        ({node.system for node in nodes}, [*poses.DEBIAN_SUITES, *poses.KERNELS], "system"),
        ({node.runtime for node in nodes}, poses.RUNTIMES, "runtime"),
        (set(only or ()), described, "node"),
    ):
        if unknown := wanted - set(known):
            raise LabError(f"No {kind} is named {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    return [node for node in nodes if not only or node.name in only]


def running(name: str) -> Node:
    if not RUNNING_FLEET.exists():
        raise LabError("The lab is not up. Start it with `make up`.")
    return load(RUNNING_FLEET, [name])[0]
