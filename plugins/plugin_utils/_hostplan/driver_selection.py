"""The package set that a node gets: one that fits its cards, its board, Secure Boot and the inventory."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._packages.installed import upstream_version
from .._intent.driver_intent import DriverIntent
from .._nvidia.driver_catalogue import SOURCES, SUPPORTED, PackageSet, fabric_packages, package_sets
from .._nvidia.driver_choice import describe_needs, serves

SECURE_BOOT_STEPS = (
    "Secure Boot is on, and would reject the modules that DKMS builds. {signed}Turn it off, or enrol DKMS's key: "
    "install dkms and mokutil, create the key (`dkms generate_mok`; on Ubuntu `update-secureboot-policy --new-key`), "
    "pass it to `mokutil --import`, and confirm at the console during a reboot."
)


def installed_sets(facts: NodeRecord, is_own: bool) -> list[PackageSet]:
    """NVIDIA's repository uses some of the distributions' names, for other branches or other builds."""
    has_nvidia_s = is_own or facts["platform"]["has_cuda_repository"]
    found = [
        each
        for each in package_sets(facts["system"])
        if installed_version(facts, each).startswith(f"{each.branch}.") and (has_nvidia_s or each.source != "nvidia")
    ]
    # Ubuntu's DKMS set contains its signed set's first package.
    with_dkms = {(each.branch, each.modules) for each in found if each.source == "distribution"}
    return [each for each in found if each.source != "signed" or (each.branch, each.modules) not in with_dkms]


def installed_version(facts: NodeRecord, package_set: PackageSet) -> str:
    package = facts["packages"].get(package_set.versioned[0])
    return upstream_version(package["version"]) if package else ""


def is_asked_for(package_set: PackageSet, intent: DriverIntent) -> bool:
    asked = (intent.source, intent.branch, intent.modules)
    return all(value in (None, own) for value, own in zip(asked, package_set[:3], strict=False))


def choose(
    facts: NodeRecord, devices: Sequence[str], intent: DriverIntent, installed: Sequence[PackageSet], fabric: str | None
) -> PackageSet:
    system, platform = facts["system"], facts["platform"]
    title = f"{system['distribution']} {system['release']} on {system['architecture']}"
    if not (sets := package_sets(system)):
        raise GpuError(f"The driver can be installed on {SUPPORTED}, not {title}. Install it yourself, then run again.")
    if not (fitting := [each for each in sets if serves(each.branch, each.modules, devices)]):
        raise GpuError(f"No driver for {title} serves these cards: {describe_needs(devices)}.")
    if not (asked := [each for each in fitting if is_asked_for(each, intent)]):
        raise GpuError(
            f"nvidia_driver_source, _branch, _version and _modules ask for a driver that {title} lacks, or that "
            f"cannot serve the cards ({describe_needs(devices)}). Choose from {_listed(fitting)}."
        )
    if not (whole := [each for each in asked if fabric_packages(system, each, fabric) is not None]):
        raise GpuError(
            f"This board needs Fabric Manager, which is not among {SOURCES[asked[0].source]}. "
            "Set nvidia_driver_source: nvidia, with a branch that it has."
        )
    if not (loadable := [each for each in whole if each.source == "signed" or platform["secure_boot"] != "on"]):
        has_signed = any(each.source == "signed" and fabric_packages(system, each, fabric) for each in fitting)
        raise GpuError(SECURE_BOOT_STEPS.format(signed="Set nvidia_driver_source: signed. Or: " * has_signed))
    if installed:
        return _beside(installed[0], loadable)
    # Where NVIDIA's repository is present, apt prefers its packages to the archive's of the same name.
    return min(loadable, key=lambda each: platform["has_cuda_repository"] and each.source != "nvidia")


def _beside(old: PackageSet, sets: Sequence[PackageSet]) -> PackageSet:
    """What the inventory leaves open stays as it is."""
    if not (same_side := [each for each in sets if (each.source == "nvidia") == (old.source == "nvidia")]):
        raise GpuError(
            f"The node has {old.title} from {SOURCES[old.source]}, and {sets[0].title} is from "
            f"{SOURCES[sets[0].source]}. The two cannot be mixed: first remove the driver, as uninstall.yml does "
            "with gpu_uninstall_packages: true."
        )
    return max(same_side, key=lambda each: [mine == its for mine, its in zip(each[:3], old[:3], strict=False)])


def _listed(sets: Sequence[PackageSet]) -> str:
    by_source = {
        source: [f"{each.branch} {each.modules}" for each in sets if each.source == source] for source in SOURCES
    }
    return "; ".join(f"{source}: {', '.join(names)}" for source, names in by_source.items() if names)
