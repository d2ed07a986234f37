"""The container runtimes that kubelet may use, and which one it does on this node."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from .._base.errors import GpuError
from .._base.system_facts import command_lines, read_text
from .cri import live_config

HANDLER = "nvidia"  # also the RuntimeClass's name, whatever the handler's
MICROK8S = "/var/snap/microk8s"
KUBELET_ROOT = "/var/lib/kubelet"


class Runtime(NamedTuple):
    name: str
    units: tuple[str, ...]  # after detection, the one that runs
    socket: str
    config: str  # the file that it keeps; others it writes anew at each start
    handler: str = HANDLER
    kubelet_root: str = KUBELET_ROOT


CONTAINERD = Runtime("containerd", ("containerd",), "/run/containerd/containerd.sock", "/etc/containerd/config.toml")
CRIO = Runtime("CRI-O", ("crio",), "/run/crio/crio.sock", "/etc/crio/crio.conf.d/99-gpufleet-nvidia.conf")
DOCKER = Runtime("Docker", ("docker",), "/run/docker.sock", "/etc/docker/daemon.json")
RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock"
K0S_CONFIG = "/etc/k0s/containerd.toml"
DISTRIBUTIONS = (
    Runtime("k3s", ("k3s", "k3s-agent"), RANCHER_SOCKET, "/etc/rancher/k3s/config.yaml.d/50-gpufleet.yaml"),
    Runtime("RKE2", ("rke2-server", "rke2-agent"), RANCHER_SOCKET, "/etc/rancher/rke2/config.yaml.d/50-gpufleet.yaml"),
    Runtime(
        "MicroK8s",
        ("snap.microk8s.daemon-containerd",),
        f"{MICROK8S}/common/run/containerd.sock",
        f"{MICROK8S}/current/args/containerd-template.toml",
        "nvidia-container-runtime",
        f"{MICROK8S}/common/var/lib/kubelet",
    ),
    Runtime(
        "k0s",
        ("k0sworker", "k0scontroller"),
        "/run/k0s/containerd.sock",
        "/etc/k0s/containerd.d/gpufleet-nvidia.toml",
        kubelet_root="/var/lib/k0s/kubelet",
    ),
)
RANCHER = ("k3s", "RKE2")  # these find NVIDIA's runtime themselves when they start
CONTROL_PLANE_UNITS = ("k3s", "rke2-server", "k0scontroller")
KUBELET_UNITS = (
    *("kubelet", "k3s", "k3s-agent", "rke2-server", "rke2-agent"),
    *("snap.microk8s.daemon-kubelite", "k0sworker", "k0scontroller"),
)
KUBECONFIGS = (
    *("/etc/rancher/rke2/rke2.yaml", "/etc/rancher/k3s/k3s.yaml", f"{MICROK8S}/current/credentials/client.config"),
    *("/var/lib/k0s/pki/admin.conf", "/etc/kubernetes/admin.conf"),
)


def find_program(name: str) -> str | None:
    """sudo's path lacks /usr/local on some systems."""
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/local/bin:/usr/local/sbin")


def detect() -> Runtime | None:
    """Docker brings a containerd of its own, so what is installed proves little."""
    kubelet = next(iter(command_lines("kubelet")), [])
    runtime = _bundled() or _named_by(kubelet) or _running()
    root = _flag(kubelet, "--root-dir")
    return runtime._replace(kubelet_root=root) if runtime and root else runtime


def _bundled() -> Runtime | None:
    # With a runtime from outside, a distribution starts no containerd of its own.
    for runtime in (each for each in DISTRIBUTIONS if Path(each.socket).exists()):
        for unit in runtime.units:
            if not subprocess.run(["systemctl", "is-active", "--quiet", unit], check=False).returncode:
                is_user_managed = runtime.name == "k0s" and "k0s_managed=true" not in read_text(K0S_CONFIG)
                return runtime._replace(units=(unit,), config=K0S_CONFIG if is_user_managed else runtime.config)
    return None


def _named_by(kubelet: list[str]) -> Runtime | None:
    configured = re.search(
        r"""(?m)^containerRuntimeEndpoint: *["']?([^\s"']+)""", read_text(_flag(kubelet, "--config"))
    )
    endpoint = _flag(kubelet, "--container-runtime-endpoint") or (configured[1] if configured else "")
    if "crio" in endpoint or "docker" in endpoint:
        return CRIO if "crio" in endpoint else DOCKER
    return _containerd(endpoint.removeprefix("unix://") or CONTAINERD.socket) if kubelet else None


def _running() -> Runtime | None:
    """On a host with no kubelet process."""
    if Path(CRIO.socket).exists():
        return CRIO
    if Path(DOCKER.socket).exists() and (Path("/run/cri-dockerd.sock").exists() or not _serves_cri()):
        return DOCKER
    return _containerd(CONTAINERD.socket) if find_program("containerd") else None


def _serves_cri() -> bool:
    try:
        return bool(live_config(CONTAINERD.socket))
    except GpuError:
        return False


def _containerd(socket: str) -> Runtime:
    paths = (_flag(words, "--config") or _flag(words, "-c") for words in command_lines("containerd"))
    config = next((path for path in paths if path.startswith("/etc/")), CONTAINERD.config)
    return CONTAINERD._replace(socket=socket, config=config)


def _flag(words: list[str], name: str) -> str:
    parts = [part for word in words for part in word.split("=", 1)]
    return next((value for flag, value in zip(parts, parts[1:]) if flag == name), "")
