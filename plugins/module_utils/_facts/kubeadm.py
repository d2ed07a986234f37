"""Whether a host belongs to a cluster, and what it lacks to join one."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._base.system_facts import digest, read_digests, read_system, read_text
from .._packages.apt_sources import find_faults, read_sources
from .._packages.installed import package_manager, read_installed
from .._runtime.detection import detect
from .._runtime.programs import find_program
from .._runtime.runtimes import DISTRIBUTIONS, Distribution

CONFIG = "/etc/kubernetes/gpufleet-kubeadm.yml"
NETWORK_MARK = "/etc/kubernetes/gpufleet-network"  # there once the pod network is applied, which is done only once
ADMIN = "/etc/kubernetes/admin.conf"
PROGRAMS = ("containerd", "kubelet", "kubeadm", "kubectl")


def read_membership(image_archives: Iterable[str]) -> dict[str, Any]:
    runtime, installed = detect(), read_installed()
    others = [kind.name for kind in DISTRIBUTIONS if Path(kind.member_folder).exists()]
    if isinstance(runtime, Distribution):
        others.append(runtime.name)
    authority = read_text("/etc/kubernetes/pki/ca.crt")
    server = re.search(r"image: \S+:v([\d.]+)", read_text("/etc/kubernetes/manifests/kube-apiserver.yaml"))
    return {
        "system": {**read_system(), "package_manager": package_manager()},
        "platform": {"apt_faults": find_faults(read_sources(Path("/etc/apt")))},
        "packages": {name: installed[name] for name in PROGRAMS if name in installed},
        "programs": {name: find_program(name) for name in (*PROGRAMS, "ctr")},
        "other_cluster": next(iter(others), None),
        "authority": digest(authority) if authority else None,
        "is_member": Path("/etc/kubernetes/kubelet.conf").exists(),
        "server_version": server[1] if server else None,
        "has_swap": len(read_text("/proc/swaps").splitlines()) > 1,
        "image_archives": {pattern: sorted(glob.glob(pattern)) for pattern in image_archives},
        "files": read_digests((CONFIG, NETWORK_MARK, ADMIN)),
    }
