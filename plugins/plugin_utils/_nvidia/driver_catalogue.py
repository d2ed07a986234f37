"""The driver packages of each system and source."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils._packages.repositories import Repository
from .driver_choice import serves

System = Mapping[str, Any]

SOURCES = {
    "distribution": "the distribution's packages",
    "signed": "Ubuntu's signed modules",
    "nvidia": "NVIDIA's repository",
}
SUPPORTED = "Ubuntu 22.04, 24.04 and 26.04, Debian 12 and 13, and RHEL, Rocky and Alma 9 and 10, on x86-64 and arm64"
ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "sbsa"}  # as NVIDIA's repository names them
ENTERPRISE_LINUX = ("rhel", "rocky", "almalinux")
# By NVIDIA's name for the system: its key, and its first branch that is still supported.
NVIDIA_REPOSITORIES = {
    "ubuntu2204": ("3bf863cc.pub", 580),
    "ubuntu2404": ("3bf863cc.pub", 580),
    "ubuntu2604": ("60DF8A40.pub", 595),
    "debian12": ("3bf863cc.pub", 580),
    "debian13": ("8793F200.pub", 590),
    "rhel9": ("D42D0685.pub", 580),
    "rhel10": ("CDF6BA43.pub", 580),
}
NVIDIA_BRANCHES = ("580", "595", "620", "590", "610", "615")  # in order of preference
DEBIAN_BRANCH = {"debian12": "535", "debian13": "550"}


class PackageSet(NamedTuple):
    source: str
    branch: str
    modules: str
    versioned: tuple[str, ...]  # all at the driver's version; the first tells this set from others
    others: tuple[str, ...] = ()
    kernel_module: str = "nvidia"

    @property
    def title(self) -> str:
        return f"driver {self.branch} ({self.modules})"


def system_name(system: System) -> str | None:
    """None for one that is not supported."""
    distribution, release = system["distribution"], system["release"] or ""
    name = f"rhel{release.split('.')[0]}" if distribution in ENTERPRISE_LINUX else f"{distribution}{release}"
    name = name.replace(".", "")
    return name if name in NVIDIA_REPOSITORIES and system["architecture"] in ARCHITECTURES else None


def package_sets(system: System) -> list[PackageSet]:
    """In order of preference."""
    if not (name := system_name(system)):
        return []
    archive = _debian(name) if name in DEBIAN_BRANCH else _ubuntu(name) if "ubuntu" in name else ()
    return [each for each in (*archive, *_nvidia(name)) if serves(each.branch, each.modules, ())]


def _debian(name: str) -> Iterator[PackageSet]:
    # Before 545 the open modules refuse workstation cards, so here the proprietary ones come first.
    for modules, dkms, kernel_module in (
        ("proprietary", "nvidia-kernel-dkms", "nvidia-current"),
        ("open", "nvidia-open-kernel-dkms", "nvidia-current-open"),
    ):
        versioned = (dkms, "nvidia-smi", "libcuda1")
        yield PackageSet(
            "distribution", DEBIAN_BRANCH[name], modules, versioned, ("nvidia-persistenced",), kernel_module
        )
    if name == "debian12":
        parts = ("nvidia-tesla-470-kernel-dkms", "nvidia-tesla-470-smi")
        libraries = ("libnvidia-tesla-470-cuda1", "libnvidia-tesla-470-cfg1")
        yield PackageSet(
            "distribution", "470", "proprietary", parts + libraries, ("nvidia-persistenced",), "nvidia-tesla-470"
        )


def _ubuntu(name: str) -> Iterator[PackageSet]:
    # The other retired branches are transitional packages, which would bring a newer driver.
    for source, headless in (("distribution", "nvidia-headless"), ("signed", "nvidia-headless-no-dkms")):
        for branch in ("580", "595", *["470"] * (name != "ubuntu2604")):
            for modules in ("open", "proprietary"):
                versioned = (f"{headless}-{branch}-server{_suffix(modules)}", f"nvidia-utils-{branch}-server")
                yield PackageSet(source, branch, modules, versioned)


def _nvidia(name: str) -> Iterator[PackageSet]:
    for branch in (branch for branch in NVIDIA_BRANCHES if int(branch) >= NVIDIA_REPOSITORIES[name][1]):
        for modules in ("open", "proprietary"):
            versioned: tuple[str, ...]
            if name.startswith("rhel"):
                versioned = (f"kmod-nvidia-{'open' if modules == 'open' else 'latest'}-dkms", "nvidia-driver-cuda")
            elif name.startswith("debian"):
                versioned = (f"nvidia-kernel{_suffix(modules)}-dkms", "nvidia-driver-cuda")
            elif branch == "580":  # the last with the branch in its names
                userland = ("libnvidia-compute-580", "nvidia-utils-580", "nvidia-compute-utils-580")
                versioned = (f"nvidia-dkms-580{_suffix(modules)}", *userland)
            else:
                versioned = (f"nvidia-dkms{_suffix(modules)}", "libnvidia-compute", "nvidia-persistenced")
            yield PackageSet("nvidia", branch, modules, versioned)


def _suffix(modules: str) -> str:
    return "-open" if modules == "open" else ""


def repositories(system: System, source: str) -> list[Repository]:
    if source != "nvidia":
        return []
    name = str(system_name(system))
    folder = f"/{name}/{ARCHITECTURES[system['architecture']]}"
    variable = "nvidia_driver_repository"
    wanted = [Repository("driver", variable, folder, variable, f"{folder}/{NVIDIA_REPOSITORIES[name][0]}")]
    if name.startswith("rhel"):
        release, variable = name.removeprefix("rhel"), "nvidia_driver_epel_repository"
        folder = f"/{release}/Everything/{system['architecture']}"
        wanted.append(Repository("dkms", variable, folder, variable, f"/RPM-GPG-KEY-EPEL-{release}", only="dkms"))
    return wanted


def components(system: System, source: str) -> list[str]:
    """Those of the distribution's own archive that the source needs."""
    if system["distribution"] == "debian":
        return ["contrib"] if source == "nvidia" else ["contrib", "non-free", "non-free-firmware"]
    return ["restricted", "multiverse"] if system["distribution"] == "ubuntu" and source != "nvidia" else []


def kernel_packages(system: System, wanted: PackageSet) -> list[str]:
    """Headers or prebuilt modules: for the running kernel, the one that will boot, and those that follow."""
    kernels = list(dict.fromkeys((system["kernel"], system["next_kernel"])))
    if system["package_manager"] == "dnf":
        variant = f"kernel-{system['kernel'].partition('+')[2]}-devel".replace("--", "-")
        return [*(f"{variant}-{kernel.partition('+')[0]}" for kernel in kernels), f"{variant}-matched"]
    prefix = "linux-headers"
    if wanted.source == "signed":
        prefix = f"linux-modules-nvidia-{wanted.branch}-server{_suffix(wanted.modules)}"
    return [f"{prefix}-{name}" for name in (*kernels, *_flavours(system))]


def _flavours(system: System) -> list[str]:
    """Releases look like 6.1.0-40-cloud-amd64, 6.12.43+deb13-amd64 or 6.8.0-45-generic-64k."""
    flavour = "-".join(part for part in system["kernel"].split("-")[1:] if re.fullmatch(r"[a-z]\w*|\d+k", part))
    # Ubuntu has several series of one flavour, and the installed metapackage tells which.
    series = [name for name in system["kernel_series"] if re.fullmatch(rf"{re.escape(flavour)}-(hwe|lts)-[\d.]+", name)]
    return series or [flavour] * bool(flavour)


def fabric_packages(system: System, wanted: PackageSet, fabric: str | None) -> tuple[list[str], list[str]] | None:
    """Those at the driver's version, and the others. None if the source lacks them."""
    is_nvidia = wanted.source == "nvidia"
    if fabric is None:
        return [], []
    if not is_nvidia and (system["distribution"] == "debian" or fabric == "nvlink5"):
        return None
    suffix = "" if is_nvidia else f"-{wanted.branch}"
    if fabric == "imex":
        return [f"nvidia-imex{suffix}"], []
    if fabric == "nvswitch":
        return [f"nvidia-fabricmanager{suffix}", f"libnvidia-nscq{suffix}"], []
    monitoring = ["libnvsdm"] if system["architecture"] == "x86_64" else []
    others = ["nvlsm", "infiniband-diags", *["libibumad"] * (system["package_manager"] == "dnf")]
    return ["nvidia-fabricmanager", *monitoring], others
