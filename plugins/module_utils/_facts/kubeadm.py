"""Whether a host belongs to a cluster, and what it lacks to join one."""

from __future__ import annotations

import glob
import re
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from .._base.files import read_file
from .._base.record import Identity, Package
from .._base.system_facts import command_lines, digest, read_digests, read_system, read_text
from .._packages.apt_sources import find_faults, read_sources
from .._packages.installed import package_manager, read_installed
from .._runtime.containerd_files import Surroundings, installed_release
from .._runtime.detection import containerd_as_started, detect
from .._runtime.programs import find_program, output_of, release_in
from .._runtime.runtimes import DISTRIBUTIONS, KUBEADM_KUBECONFIG, Distribution
from .._smi.command import run_within

CONFIG = "/etc/kubernetes/gpufleet-kubeadm.yml"
NETWORK_MARK = "/etc/kubernetes/gpufleet-network"  # there once the pod network is applied, which is done only once
SYSCTL_FILE = "/etc/sysctl.d/90-gpufleet-kubernetes.conf"  # also marks a host as one that the role prepared
SWAP_DROP_IN = "/etc/systemd/system/kubelet.service.d/gpufleet-swap.conf"
ADMIN = KUBEADM_KUBECONFIG
MANIFESTS = "/etc/kubernetes/manifests"
KUBELET_ARGUMENTS = ("/etc/default/kubelet", "/etc/sysconfig/kubelet")
PROGRAMS = ("containerd", "kubelet", "kubeadm", "kubectl")


class HostSystem(Identity):
    package_manager: str | None


class HostPlatform(TypedDict):
    apt_faults: list[str]


class Membership(TypedDict):
    system: HostSystem
    platform: HostPlatform
    packages: dict[str, Package]
    programs: dict[str, str | None]  # the path of each
    containerd_release: list[int]  # on a host that is no node: what it has or apt would install; empty if unknown
    other_cluster: str | None  # the name of a distribution, such as k3s
    authority: str | None  # a digest of its cluster's CA certificate
    is_member: bool
    server_version: str | None  # on a control plane
    api_server: str | None  # on a control plane: the URL in its admin.conf
    advertised_address: str | None  # on a control plane
    etcd_folder: str | None  # on a control plane that runs its own etcd
    unknown_names: list[str]  # of those asked about, the ones that it cannot resolve
    loopback_names: list[str]  # and those that lead back to it
    has_cgroup_v2: bool
    file_with_pause_flag: str | None  # one of the user's, that gives kubelet --pod-infra-container-image
    cgroup_driver: str | None  # of its kubelet
    has_swap: bool
    has_bridge_filter: bool  # the running kernel has br_netfilter
    firewall: str | None  # the name of one that is on
    enforces_selinux: bool
    is_kubelet_running: bool
    image_archives: dict[str, list[str]]  # the paths that each pattern matches
    files: dict[str, str]  # digests, by path


class ContainerdConfig(TypedDict):
    path: str
    text: str
    surroundings: Surroundings


def read_membership(image_archives: Iterable[str], names: Iterable[str]) -> Membership:
    installed, is_member = read_installed(), Path("/etc/kubernetes/kubelet.conf").exists()
    authority = read_text("/etc/kubernetes/pki/ca.crt")
    addresses = {name: _addresses_of(name) for name in names}
    with_flag = (path for path in KUBELET_ARGUMENTS if _find(r"^[^#\n]*(--pod-infra-container-image)", path))
    return {
        "system": {**read_system(), "package_manager": package_manager()},
        "platform": {"apt_faults": find_faults(read_sources(Path("/etc/apt")))},
        "packages": {name: installed[name] for name in PROGRAMS if name in installed},
        "programs": {name: find_program(name) for name in (*PROGRAMS, "ctr")},
        "containerd_release": [] if is_member else _containerd_release(),
        "other_cluster": _other_cluster(),
        "authority": digest(authority) if authority else None,
        "is_member": is_member,
        "server_version": _find(r"image: \S+:v([\d.]+)", f"{MANIFESTS}/kube-apiserver.yaml"),
        "api_server": _find(r"^ +server: *(\S+)", ADMIN),
        "advertised_address": _find(r"--advertise-address=(\S+)", f"{MANIFESTS}/kube-apiserver.yaml"),
        "etcd_folder": _find(r"--data-dir=(\S+)", f"{MANIFESTS}/etcd.yaml"),
        "unknown_names": [name for name, found in addresses.items() if not found],
        "loopback_names": [name for name, found in addresses.items() if any(map(is_loopback, found))],
        "has_cgroup_v2": Path("/sys/fs/cgroup/cgroup.controllers").exists(),
        "file_with_pause_flag": next(with_flag, None),
        "cgroup_driver": _find(r"^cgroupDriver: *(\w+)", "/var/lib/kubelet/config.yaml"),
        "has_swap": len(read_text("/proc/swaps").splitlines()) > 1,
        "has_bridge_filter": is_member or _has_module("br_netfilter"),
        "firewall": _firewall(),
        "enforces_selinux": read_text("/sys/fs/selinux/enforce") == "1",
        "is_kubelet_running": bool(command_lines("kubelet")),
        "image_archives": {pattern: sorted(glob.glob(pattern)) for pattern in image_archives},
        "files": read_digests((CONFIG, NETWORK_MARK, ADMIN, SYSCTL_FILE, SWAP_DROP_IN)),
    }


def read_containerd_config() -> ContainerdConfig:
    """Of the file that holds its CRI settings, which may hold a registry's password too."""
    containerd = containerd_as_started()
    path = containerd.file_to_edit()
    return {"path": path, "text": read_file(path) or "", "surroundings": containerd.surroundings_of(path)}


def is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"127(\.\d+){3}|::1|localhost", host))


def _find(pattern: str, path: str) -> str | None:
    match = re.search(pattern, read_text(path), re.MULTILINE)
    return match[1] if match else None


def _has_module(name: str) -> bool:
    if Path("/sys/module", name).exists() or not (program := find_program("modprobe")):
        return True
    answer = run_within(30, [program, "--dry-run", name])
    return answer is None or answer.status == 0


def _firewall() -> str | None:
    if command_lines("firewalld"):
        return "firewalld"
    return "ufw" if re.search(r"(?m)^ENABLED=yes", read_text("/etc/ufw/ufw.conf")) and find_program("ufw") else None


def _addresses_of(name: str) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(name, None)]
    except OSError:
        return []


def _other_cluster() -> str | None:
    names = [kind.name for kind in DISTRIBUTIONS if Path(kind.member_folder).exists()]
    if isinstance(runtime := detect(), Distribution):
        names.append(runtime.name)
    return next(iter(names), None)


def _containerd_release() -> list[int]:
    if find_program("containerd"):
        return installed_release()
    if package_manager() != "apt":
        return []
    # The installed version comes first, and there is none. No word of this answer is relied on, as apt translates it.
    return release_in(output_of("apt-cache", "policy", "containerd"))
