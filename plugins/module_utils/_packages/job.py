"""What a plan asks of a node's package manager. It travels through the roles' tasks, so it is plain JSON."""

from __future__ import annotations

from typing import TypedDict


class KernelNeeds(TypedDict):
    release: str
    required: list[str]  # its headers, or its signed modules
    optional: list[str]  # installed if the repositories have them


class KernelJob(TypedDict):
    kernels: list[KernelNeeds]  # those that need the driver's modules; the last one boots next
    following: list[str]  # metapackages for later kernels, each installed only if it brings no kernel now
    is_signed: bool  # then each kernel's modules suit one version of the driver
    may_move: bool  # the driver is not in use, so it may take the version of its branch that the kernel needs
    upgrade_advice: str  # how to get a whole new kernel on this system


class PackageJob(TypedDict):
    repositories: list[dict[str, object]]  # the fields of each Repository
    components: list[str]  # of the distribution's archive, to enable
    versioned: list[str]  # these are installed at one version
    version: str  # that version, or its first parts
    is_nvidia_driver: bool  # from the first repository only, with NVIDIA's pinning package where there is one
    others: list[str]
    remove: list[str]
    kernel: KernelJob | None


class UpgradeJob(TypedDict):
    """Upgrading the system's packages around a driver that stays as it is."""

    driver_version: str | None  # None where the host has no driver of its own
    driver_package: str | None  # one that has the driver's version, where the collection knows the set
    module_prefix: str | None  # with a kernel's release after it, the package of its headers or signed modules
    is_signed: bool
    running_kernel: str


class Upgrade(TypedDict):
    """What such a job would do."""

    packages: dict[str, str]  # the new versions, by name
    kernel: str | None  # the release of a kernel that the node does not have yet
    obstacle: str | None  # why that kernel cannot get the driver's module
