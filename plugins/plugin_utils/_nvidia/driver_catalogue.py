"""The driver packages of each system and source. A release is a row of RELEASES, and a family of systems a class."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._base.record import FabricKind, SystemFacts
from ...module_utils._packages.job import KernelNeeds
from ...module_utils._packages.repositories import Repository
from .driver_choice import serves

SOURCES = {
    "distribution": "the distribution's packages",
    "signed": "Ubuntu's signed modules",
    "nvidia": "NVIDIA's repository",
}
SUPPORTED = "Ubuntu 22.04, 24.04 and 26.04, Debian 12 and 13, and RHEL, Rocky and Alma 9 and 10, on x86-64 and arm64"
ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "sbsa"}  # as NVIDIA's repository names them
ENTERPRISE_LINUX = ("rhel", "rocky", "almalinux")
NVIDIA_BRANCHES = ("580", "595", "620", "590", "610", "615")  # in order of preference
MODULES = ("open", "proprietary")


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


class FabricPackages(NamedTuple):
    versioned: tuple[str, ...] = ()  # at the driver's version
    others: tuple[str, ...] = ()


class Release(NamedTuple):
    family: type[Catalogue]
    key: str  # of NVIDIA's repository
    first_nvidia_branch: int  # the oldest there that is still supported
    own_branches: tuple[str, ...] = ()  # in the distribution's archive, in order of preference


class Catalogue(ABC):
    """The packages for one node."""

    infiniband_tools: tuple[str, ...] = ("infiniband-diags",)
    needs_daemon_settings = False  # the packaged service does not turn persistence mode on

    def __init__(self, name: str, system: SystemFacts) -> None:
        self.name, self.system, self.release = name, system, RELEASES[name]

    def package_sets(self) -> list[PackageSet]:
        """In order of preference."""
        sets = list(self._own_sets())
        for branch in NVIDIA_BRANCHES:
            if int(branch) >= self.release.first_nvidia_branch:
                sets += [PackageSet("nvidia", branch, kind, self._nvidia_packages(branch, kind)) for kind in MODULES]
        return [package_set for package_set in sets if serves(package_set.branch, package_set.modules, ())]

    def repositories(self, source: str) -> list[Repository]:
        if source != "nvidia":
            return []
        folder, variable = f"/{self.name}/{ARCHITECTURES[self.system['architecture']]}", "nvidia_driver_repository"
        return [Repository("driver", variable, folder, variable, f"{folder}/{self.release.key}")]

    def fabric_packages(self, wanted: PackageSet, fabric: FabricKind | None) -> FabricPackages | None:
        """None if the source lacks them."""
        if fabric is None:
            return FabricPackages()
        if wanted.source != "nvidia":
            return self._own_fabric_packages(wanted, fabric)
        if fabric == "imex":
            return FabricPackages(("nvidia-imex",))
        if fabric == "nvswitch":
            return FabricPackages(("nvidia-fabricmanager", "libnvidia-nscq"))
        monitoring = ("libnvsdm",) if self.system["architecture"] == "x86_64" else ()
        return FabricPackages(("nvidia-fabricmanager", *monitoring), ("nvlsm", *self.infiniband_tools))

    def components(self, source: str) -> list[str]:
        """Those of the distribution's own archive that the source needs."""
        return []

    def build_tools(self, wanted: PackageSet) -> list[str]:
        """Those that the set's own dependencies do not bring."""
        return []

    def module_prefix(self, wanted: PackageSet) -> str | None:
        """Before a kernel's release, it names the package that gives that kernel the module. None if upgrades do."""
        return None

    @abstractmethod
    def kernel_needs(self, wanted: PackageSet, kernel: str, needs_infiniband: bool) -> KernelNeeds: ...

    @abstractmethod
    def following(self, wanted: PackageSet, needs_infiniband: bool) -> list[str]:
        """The metapackages that give later kernels the same."""

    @abstractmethod
    def upgrade_advice(self) -> str:
        """What to do when the repositories have nothing for the node's kernel."""

    @abstractmethod
    def _nvidia_packages(self, branch: str, modules: str) -> tuple[str, ...]: ...

    def _own_sets(self) -> Iterator[PackageSet]:
        return iter(())

    def _own_fabric_packages(self, wanted: PackageSet, fabric: FabricKind) -> FabricPackages | None:
        return None


class Debian(Catalogue):
    def components(self, source: str) -> list[str]:
        return ["contrib"] if source == "nvidia" else ["contrib", "non-free", "non-free-firmware"]

    def module_prefix(self, wanted: PackageSet) -> str:
        return "linux-headers"

    def kernel_needs(self, wanted: PackageSet, kernel: str, needs_infiniband: bool) -> KernelNeeds:
        return {"release": kernel, "required": [f"linux-headers-{kernel}"], "optional": []}

    def following(self, wanted: PackageSet, needs_infiniband: bool) -> list[str]:
        return [f"linux-headers-{series}" for series in kernel_series(self.system)]

    def upgrade_advice(self) -> str:
        return _apt_upgrade_advice(self.system)

    def _nvidia_packages(self, branch: str, modules: str) -> tuple[str, ...]:
        return f"nvidia-kernel{_suffix(modules)}-dkms", "nvidia-driver-cuda"

    def _own_sets(self) -> Iterator[PackageSet]:
        branch, daemon = self.release.own_branches[0], ("nvidia-persistenced",)
        # Before 545 the open modules refuse workstation cards, so here the proprietary ones come first.
        for modules, dkms, kernel_module in (
            ("proprietary", "nvidia-kernel-dkms", "nvidia-current"),
            ("open", "nvidia-open-kernel-dkms", "nvidia-current-open"),
        ):
            yield PackageSet("distribution", branch, modules, (dkms, "nvidia-smi", "libcuda1"), daemon, kernel_module)
        for branch in self.release.own_branches[1:]:
            tesla = f"nvidia-tesla-{branch}"
            versioned = (f"{tesla}-kernel-dkms", f"{tesla}-smi", f"lib{tesla}-cuda1", f"lib{tesla}-cfg1")
            yield PackageSet("distribution", branch, "proprietary", versioned, daemon, tesla)


class Ubuntu(Catalogue):
    needs_daemon_settings = True

    def components(self, source: str) -> list[str]:
        return [] if source == "nvidia" else ["restricted", "multiverse"]

    def build_tools(self, wanted: PackageSet) -> list[str]:
        # NVIDIA's dkms replaces Ubuntu's, which is what brings the compiler of 22.04's newer kernels.
        has_newer_kernel = not self.system["next_kernel"].startswith("5.")
        return ["gcc-12"] if self.name == "ubuntu2204" and wanted.source == "nvidia" and has_newer_kernel else []

    def kernel_needs(self, wanted: PackageSet, kernel: str, needs_infiniband: bool) -> KernelNeeds:
        # Cloud images lack ib_umad. The newest kernels have no such package, and have the module anyway.
        optional = [f"linux-modules-extra-{kernel}"] if needs_infiniband else []
        return {"release": kernel, "required": [f"{self.module_prefix(wanted)}-{kernel}"], "optional": optional}

    def following(self, wanted: PackageSet, needs_infiniband: bool) -> list[str]:
        names = [f"{self.module_prefix(wanted)}-{series}" for series in kernel_series(self.system)]
        if needs_infiniband:
            names += map(extra_modules_of, kernel_series(self.system))
        return names

    def upgrade_advice(self) -> str:
        return _apt_upgrade_advice(self.system)

    def module_prefix(self, wanted: PackageSet) -> str:
        if wanted.source == "signed":
            return f"linux-modules-nvidia-{wanted.branch}-server{_suffix(wanted.modules)}"
        return "linux-headers"

    def _nvidia_packages(self, branch: str, modules: str) -> tuple[str, ...]:
        if branch == "580":  # the last with the branch in its names
            userland = ("libnvidia-compute-580", "nvidia-utils-580", "nvidia-compute-utils-580")
            return f"nvidia-dkms-580{_suffix(modules)}", *userland
        return f"nvidia-dkms{_suffix(modules)}", "libnvidia-compute", "nvidia-persistenced"

    def _own_sets(self) -> Iterator[PackageSet]:
        for source, headless in (("distribution", "nvidia-headless"), ("signed", "nvidia-headless-no-dkms")):
            for branch in self.release.own_branches:
                for modules in MODULES:
                    versioned = (f"{headless}-{branch}-server{_suffix(modules)}", f"nvidia-utils-{branch}-server")
                    yield PackageSet(source, branch, modules, versioned)

    def _own_fabric_packages(self, wanted: PackageSet, fabric: FabricKind) -> FabricPackages | None:
        if fabric == "imex":
            return FabricPackages((f"nvidia-imex-{wanted.branch}",))
        if fabric == "nvswitch":
            return FabricPackages((f"nvidia-fabricmanager-{wanted.branch}", f"libnvidia-nscq-{wanted.branch}"))
        return None


class EnterpriseLinux(Catalogue):
    infiniband_tools = ("infiniband-diags", "libibumad")

    def repositories(self, source: str) -> list[Repository]:
        major, variable = self.name.removeprefix("rhel"), "nvidia_driver_epel_repository"
        folder = f"/{major}/Everything/{self.system['architecture']}"
        epel = Repository("dkms", variable, folder, variable, f"/RPM-GPG-KEY-EPEL-{major}", only="dkms")
        return [*super().repositories(source), epel]

    def kernel_needs(self, wanted: PackageSet, kernel: str, needs_infiniband: bool) -> KernelNeeds:
        version = kernel.partition("+")[0]
        required = [f"{self._kernel_package()}-devel-{version}"]
        if kernel == self.system["next_kernel"]:
            # dkms needs this, and it brings the headers of later kernels. Without a version it brings a kernel too.
            required.append(f"{self._kernel_package()}-devel-matched-{version}")
        return {"release": kernel, "required": required, "optional": []}

    def following(self, wanted: PackageSet, needs_infiniband: bool) -> list[str]:
        return []

    def upgrade_advice(self) -> str:
        return (
            "A minor release leaves the mirrors when the next one comes out. "
            f"Run `dnf upgrade {self._kernel_package()}` on the node, reboot it, and run again. "
            "Or give the node the archived repositories of its own minor release (the vault, or RHEL's EUS)."
        )

    def _kernel_package(self) -> str:
        """A release like 5.14.0-570.el9.aarch64+64k is from kernel-64k."""
        variant = self.system["kernel"].partition("+")[2]
        return f"kernel-{variant}" if variant else "kernel"

    def _nvidia_packages(self, branch: str, modules: str) -> tuple[str, ...]:
        return f"kmod-nvidia-{'open' if modules == 'open' else 'latest'}-dkms", "nvidia-driver-cuda"


# By NVIDIA's name for each. Ubuntu's other retired branches are transitional packages, which bring a newer driver.
RELEASES = {
    "ubuntu2204": Release(Ubuntu, "3bf863cc.pub", 580, ("580", "595", "470")),
    "ubuntu2404": Release(Ubuntu, "3bf863cc.pub", 580, ("580", "595", "470")),
    "ubuntu2604": Release(Ubuntu, "60DF8A40.pub", 595, ("580", "595")),
    "debian12": Release(Debian, "3bf863cc.pub", 580, ("535", "470")),
    "debian13": Release(Debian, "8793F200.pub", 590, ("550",)),
    "rhel9": Release(EnterpriseLinux, "D42D0685.pub", 580),
    "rhel10": Release(EnterpriseLinux, "CDF6BA43.pub", 580),
}


def catalogue_for(system: SystemFacts) -> Catalogue | None:
    """None for a system that is not supported."""
    distribution, release = system["distribution"], system["release"] or ""
    if distribution in ENTERPRISE_LINUX:
        name = f"rhel{release.split('.')[0]}"
    else:
        name = f"{distribution}{release.replace('.', '')}"
    if name not in RELEASES or system["architecture"] not in ARCHITECTURES:
        return None
    return RELEASES[name].family(name, system)


def extra_modules_of(series: str) -> str:
    """The package that brings them with each later kernel of Ubuntu's."""
    return f"linux-image-{series}" if "generic" in series else f"linux-modules-extra-{series}"


def kernel_series(system: SystemFacts) -> list[str]:
    """The ends of the names of the metapackages that follow the node's kernel, like amd64 or oem-24.04."""
    return list(dict.fromkeys(name.replace("virtual", "generic") for name in _image_metapackages(system)))


def _image_metapackages(system: SystemFacts) -> list[str]:
    """Releases look like 6.1.0-40-cloud-amd64, 6.12.43+deb13-amd64 or 6.8.0-45-generic-64k."""
    parts = system["next_kernel"].split("-")[1:]
    flavour = "-".join(part for part in parts if re.fullmatch(r"[a-z]\w*|\d+k", part))
    if not flavour:
        return []
    # Ubuntu has several series of one flavour, and only the installed metapackage tells which.
    pattern = rf"{re.escape(flavour)}(-(hwe|lts))?(-[\d.]+[a-z]?)?(-edge)?"
    found = [name for name in system["kernel_series"] if re.fullmatch(pattern, name.replace("virtual", "generic"))]
    return [name for name in found if name.replace("virtual", "generic") != flavour] or found or [flavour]


def _apt_upgrade_advice(system: SystemFacts) -> str:
    images = " ".join(f"linux-image-{name}" for name in _image_metapackages(system))
    if not images:
        return "Install the headers of that kernel yourself, or boot one of the distribution's, and run again."
    return f"Run `apt-get update` and `apt-get install {images}` on the node, reboot it, and run again."


def _suffix(modules: str) -> str:
    return "-open" if modules == "open" else ""
