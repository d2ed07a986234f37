"""A node's installed packages, under apt or dnf."""

from __future__ import annotations

import re
import shutil
import subprocess
from functools import cache

from .._base.record import Package
from .._base.system_facts import read_os_release, read_text

Packages = dict[str, Package]

DPKG_FORMAT = "${Package}\t${Version}\t${source:Package}\t${db:Status-Abbrev}\n"
RPM_FORMAT = "%{NAME}\t%{VERSION}-%{RELEASE}\t%{SOURCERPM}\n"
VERSION_LOCKS = "/etc/dnf/plugins/versionlock.list"
TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
KUBERNETES = ("kubelet", "kubeadm", "kubectl")
PIN = "nvidia-driver-pinning-"


@cache
def package_manager() -> str | None:
    release = read_os_release()
    family = f"{release.get('ID')} {release.get('ID_LIKE')}".split()
    if {"rhel", "fedora"}.intersection(family) and shutil.which("dnf"):
        return "dnf"
    return "apt" if shutil.which("apt-get") else None


def read_installed() -> Packages:
    """One that dpkg did not finish is not `configured`."""
    if package_manager() == "dnf":
        locked = set(re.findall(r"(?m)^([\w.+-]+)-\d+:", read_text(VERSION_LOCKS)))
        return {
            name: {"version": version, "source": source.rsplit("-", 2)[0], "held": name in locked, "configured": True}
            for name, version, source in _rows("rpm", "-qa", "--qf", RPM_FORMAT)
        }
    return {
        name: {"version": version, "source": source, "held": status[0] == "h", "configured": status[1] == "i"}
        for name, version, source, status in (_rows("dpkg-query", "-Wf", DPKG_FORMAT) if package_manager() else ())
        if status[1] not in "nc"
    }


def nvidia_packages(installed: Packages) -> Packages:
    return {
        name: package
        for name, package in installed.items()
        if re.search("nvidia|nvlsm|nvsdm", f"{name} {package['source']}")
    }


def upstream_version(version: str) -> str:
    """Without the epoch and the packager's revision."""
    return re.split(r"[-+~]", version.rpartition(":")[2])[0]


def packages_of(part: str, installed: Packages) -> list[str]:
    """Every source numbers the driver's packages as the driver, whatever it names them."""
    if part == "driver":
        versions = {name: upstream_version(each["version"]) for name, each in nvidia_packages(installed).items()}
        return sorted(name for name, version in versions.items() if re.fullmatch(r"\d{3}(\.\d+)*", version))
    return [name for name in (TOOLKIT if part == "toolkit" else KUBERNETES) if name in installed]


def _rows(*command: str) -> list[list[str]]:
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in listing.splitlines()]
