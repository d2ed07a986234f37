"""A node's installed packages, and which part of the node each belongs to."""

from __future__ import annotations

import re

from .._base.record import Package
from .managers import find_manager
from .versions import upstream_version

Packages = dict[str, Package]

TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
KUBERNETES = ("kubelet", "kubeadm", "kubectl")
RDMA = ("rdma-core", "ibverbs-providers", "ibverbs-utils", "libibverbs-utils", "infiniband-diags", "perftest", "opensm")
PIN = "nvidia-driver-pinning-"
# Ubuntu's prebuilt modules, which are numbered as their kernel is.
SIGNED_MODULES = re.compile(r"linux-(modules|objects|signatures)-nvidia-")
# These sources are numbered as a driver is, but work with any. Open MPI needs libxnvctrl0, from nvidia-settings.
INDEPENDENT_SOURCES = re.compile(r"nvidia-(settings|xconfig)")


def package_manager() -> str | None:
    manager = find_manager()
    return manager.name if manager else None


def read_installed() -> Packages:
    manager = find_manager()
    return manager.installed() if manager else {}


def nvidia_packages(installed: Packages) -> Packages:
    return {
        name: package
        for name, package in installed.items()
        if re.search("nvidia|nvlsm|nvsdm", f"{name} {package['source']}")
    }


def packages_of(part: str, installed: Packages) -> list[str]:
    """Those that must stay at one version. Every source numbers the driver's as the driver, whatever it names them."""
    if part == "driver":
        return sorted(
            name
            for name, package in nvidia_packages(installed).items()
            if re.fullmatch(r"\d{3}(\.\d+)*", upstream_version(package["version"]))
            and not INDEPENDENT_SOURCES.match(package["source"])
        )
    return [name for name in {"toolkit": TOOLKIT, "kubernetes": KUBERNETES}.get(part, ()) if name in installed]


def companions_of(part: str, installed: Packages) -> list[str]:
    """Those that have numbers of their own, and are of no use without the part's packages."""
    if part == "driver":
        return [name for name in installed if SIGNED_MODULES.match(name) or name == "nvlsm"]
    if part == "toolkit":
        return [name for name in installed if re.fullmatch(r"nvidia-(docker2|container-runtime(-hook)?)", name)]
    return [name for name in RDMA if name in installed] if part == "rdma" else []
