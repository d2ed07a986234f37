"""What makes a Debian node pass for another system, or run another container runtime."""

import shutil
from pathlib import Path
from typing import NamedTuple

from lab import layout
from lab.process import write

SOURCE = layout.STANDINS / "poses"
DEBIAN_SUITES = {"debian-12": "bookworm", "debian-13": "trixie"}
# These two are Debian 12 beneath. Each starts on a kernel that is behind its mirror's newest.
KERNELS = {"ubuntu-24.04": "6.8.0-45-generic", "rocky-9": "5.14.0-570.12.1.el9_6.x86_64"}
REAL_PACKAGES = {"rocky-9": "dnf dnf-plugins-core rpm", "docker": "docker.io"}
MICROK8S_KUBELET = "/var/snap/microk8s/common/var/lib/kubelet"
UNIT = """[Unit]
Description=Stand-in for {name}

[Service]
Type={kind}
ExecStart=/usr/bin/python3 /usr/local/lib/lab/runtime.py {name} {socket}
KillMode=process
Delegate=yes

[Install]
WantedBy=multi-user.target
"""


class Runtime(NamedTuple):
    unit: str
    socket: str


RUNTIMES = {
    "containerd": Runtime("containerd", "/run/containerd/containerd.sock"),
    "docker": Runtime("docker", "/run/docker.sock"),
    "cri-o": Runtime("crio", "/run/crio/crio.sock"),
    "k3s": Runtime("k3s", "/run/k3s/containerd/containerd.sock"),
    "rke2": Runtime("rke2-agent", "/run/k3s/containerd/containerd.sock"),
    "microk8s": Runtime("snap.microk8s.daemon-containerd", "/var/snap/microk8s/common/run/containerd.sock"),
    "k0s": Runtime("k0sworker", "/run/k0s/containerd.sock"),
}


def lay_out(root: Path, system: str, runtime: str) -> None:
    for folder in (SOURCE / system, SOURCE / runtime):
        if folder.is_dir():
            shutil.copytree(folder, root, dirs_exist_ok=True)
    if system in KERNELS:
        write(root / "etc/lab-kernel", KERNELS[system])
    if runtime not in ("containerd", "docker"):
        unit, socket = RUNTIMES[runtime]
        text = UNIT.format(name=runtime, socket=socket, kind="exec" if runtime == "cri-o" else "notify")
        write(root / f"etc/systemd/system/{unit}.service", text)
        write(root / "usr/local/lib/lab/runtime.py", (SOURCE / "runtime.py").read_text())


def switch_command(runtime: str, is_node: bool) -> str:
    """A node joins on the system's containerd, as kubeadm knows no other, and changes over afterwards."""
    unit, socket = RUNTIMES[runtime]
    commands = ["systemctl start containerd" if runtime == "docker" else "systemctl mask --now containerd"]
    commands += [f"systemctl enable --now {unit}", f"timeout 30 sh -c 'until [ -S {socket} ]; do sleep 0.2; done'"]
    if is_node:
        files = "/var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env"
        if runtime == "microk8s":  # it keeps kubelet's folder elsewhere, with a link between the two
            commands += [f"mkdir -p {MICROK8S_KUBELET}", f"ln -s /var/lib/kubelet/pod-resources {MICROK8S_KUBELET}"]
        commands += [f"sed -i 's,{RUNTIMES['containerd'].socket},{socket},' {files}", "systemctl restart kubelet"]
    return " && ".join(commands)
