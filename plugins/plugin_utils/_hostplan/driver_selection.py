"""The package set that a node gets: one that fits its cards, its board, Secure Boot and the inventory."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import FabricKind, NodeRecord, usable_cards
from ...module_utils._packages.versions import upstream_version
from .._intent.driver_intent import DriverIntent
from .._nvidia.driver_catalogue import SOURCES, SUPPORTED, Catalogue, PackageSet, catalogue_for
from .._nvidia.driver_choice import describe_needs, serves
from .signing_plan import can_sign

UBUNTU_BUILD = re.compile(r"ubuntu0[.~]")  # as in 580.142-0ubuntu0.24.04.1; NVIDIA's end in ubuntu1


def require_catalogue(facts: NodeRecord) -> Catalogue:
    if catalogue := catalogue_for(facts["system"]):
        return catalogue
    raise GpuError(
        f"The driver can be installed on {SUPPORTED}, not {_system_title(facts)}. Install it yourself, then run again."
    )


def installed_sets(facts: NodeRecord, is_own: bool) -> list[PackageSet]:
    catalogue = catalogue_for(facts["system"])
    found = [
        package_set
        for package_set in (catalogue.package_sets() if catalogue else ())
        if installed_version(facts, package_set).startswith(f"{package_set.branch}.")
        and (is_own or package_set.source != "nvidia" or _is_built_by_nvidia(facts, package_set))
    ]
    # Ubuntu's DKMS set contains its signed set's first package.
    with_dkms = {(found_set.branch, found_set.modules) for found_set in found if found_set.source == "distribution"}
    return [
        found_set
        for found_set in found
        if found_set.source != "signed" or (found_set.branch, found_set.modules) not in with_dkms
    ]


def _is_built_by_nvidia(facts: NodeRecord, package_set: PackageSet) -> bool:
    """The distributions use some of NVIDIA's names, for other branches or for their desktop drivers."""
    version = facts["packages"][package_set.versioned[0]]["version"]
    return facts["platform"]["has_cuda_repository"] and not UBUNTU_BUILD.search(version)


def installed_version(facts: NodeRecord, package_set: PackageSet) -> str:
    package = facts["packages"].get(package_set.versioned[0])
    return upstream_version(package["version"]) if package else ""


def is_asked_for(package_set: PackageSet, intent: DriverIntent) -> bool:
    return (
        intent.source in (None, package_set.source)
        and intent.branch in (None, package_set.branch)
        and intent.modules in (None, package_set.modules)
    )


def choose(
    facts: NodeRecord, intent: DriverIntent, installed: Sequence[PackageSet], fabric: FabricKind | None
) -> PackageSet:
    catalogue, platform, title = require_catalogue(facts), facts["platform"], _system_title(facts)
    devices = [card["pci_device"] for card in usable_cards(facts)]
    fitting = [option for option in catalogue.package_sets() if serves(option.branch, option.modules, devices)]
    if not fitting:
        raise GpuError(f"No driver for {title} serves these cards: {describe_needs(devices)}.")
    asked = [option for option in fitting if is_asked_for(option, intent)]
    if not asked:
        raise GpuError(
            f"nvidia_driver_source, _branch, _version and _modules ask for a driver that {title} lacks, or that "
            f"cannot serve the cards ({describe_needs(devices)}). Choose from {_listed(fitting)}."
        )
    with_fabric = [option for option in fitting if catalogue.fabric_packages(option, fabric) is not None]
    whole = [option for option in asked if option in with_fabric]
    if not whole:
        raise GpuError(
            f"This board needs Fabric Manager, which is not among {SOURCES[asked[0].source]}. "
            "Set nvidia_driver_source: nvidia, with a branch that it has."
        )
    # Where none would load, a key has to be enrolled. NVIDIA's packages cannot give way to the signed ones in place.
    loadable = [option for option in whole if can_sign(facts, intent, option)]
    if not loadable or (installed and installed[0].source == "nvidia"):
        loadable = whole
    if installed:
        return _keep_installed_choices(installed[0], loadable)
    # Where NVIDIA's repository is present, apt prefers its packages to the archive's of the same name.
    from_nvidia = [option for option in loadable if option.source == "nvidia"]
    return from_nvidia[0] if from_nvidia and platform["has_cuda_repository"] else loadable[0]


def _keep_installed_choices(old: PackageSet, options: Sequence[PackageSet]) -> PackageSet:
    """Of the source, the branch and the kind of modules, those that the inventory leaves open stay as they are."""
    same_packager = [option for option in options if (option.source == "nvidia") == (old.source == "nvidia")]
    if not same_packager:
        raise GpuError(
            f"The node has {old.title} from {SOURCES[old.source]}, and {options[0].title} is from "
            f"{SOURCES[options[0].source]}. The two cannot be mixed, so remove the driver first. If the collection "
            "installed it, uninstall.yml does that with gpu_uninstall_packages: true."
        )
    return max(
        same_packager,
        key=lambda option: (option.source == old.source, option.branch == old.branch, option.modules == old.modules),
    )


def _system_title(facts: NodeRecord) -> str:
    system = facts["system"]
    return f"{system['distribution']} {system['release']} on {system['architecture']}"


def _listed(options: Sequence[PackageSet]) -> str:
    by_source: dict[str, list[str]] = {}
    for option in options:
        by_source.setdefault(option.source, []).append(f"{option.branch} {option.modules}")
    return "; ".join(f"{source}: {', '.join(names)}" for source, names in by_source.items())
