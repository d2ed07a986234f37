"""The packages that a node's driver needs, for the kernels that will load it."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._base.record import FabricKind, NodeRecord
from ...module_utils._base.stored import DRIVER_TRIAL
from ...module_utils._packages.installed import packages_of
from ...module_utils._packages.job import KernelJob
from ...module_utils._packages.versions import upstream_version
from .._intent.driver_intent import DriverIntent
from .._nvidia.driver_catalogue import SOURCES, FabricPackages, PackageSet
from .driver_selection import installed_version, require_catalogue
from .package_plan import package_job
from .work import DriverWork


def next_kernel_lacks_module(facts: NodeRecord) -> str | None:
    """What it lacks, to follow the word `has`."""
    system, platform = facts["system"], facts["platform"]
    if platform.get("rejects_next_module"):
        return "no NVIDIA module that Secure Boot would load"
    if platform["next_kernel_has_module"]:
        return None
    # A driver that came in no package may have been loaded from anywhere.
    is_packaged = facts["driver"]["root"] == "/" and bool(packages_of("driver", facts.get("packages", {})))
    return "no NVIDIA module" if is_packaged or system["next_kernel"] != system["kernel"] else None


def plan_packages(
    work: DriverWork,
    facts: NodeRecord,
    intent: DriverIntent,
    wanted: PackageSet,
    installed: Sequence[PackageSet],
    is_taken_over: bool,
) -> None:
    """`work` already says whether the driver is loaded, reloaded or booted into, and so which kernels need it."""
    catalogue, packages, fabric = require_catalogue(facts), facts["packages"], fabric_of(facts, intent)
    old = [package_set for package_set in installed if package_set != wanted]
    for_fabric = catalogue.fabric_packages(wanted, fabric) or FabricPackages()
    versioned = [*wanted.versioned, *for_fabric.versioned]
    version = intent.version or (installed_version(facts, wanted) if wanted in installed else wanted.branch)
    is_whole = all(name in packages and packages[name]["configured"] for name in (*versioned, *wanted.others))
    is_at_version = is_whole and all(upstream_version(packages[name]["version"]) == version for name in versioned)
    lacks_infiniband = fabric == "nvlink5" and not facts["fabric"]["has_umad"]
    # With all installed and nothing loaded, the running kernel may lack its headers, and so its module.
    is_changing = bool(old) or not is_at_version or not facts["driver"]["loaded_version"] or lacks_infiniband
    # A run was killed before its proof, or the packages were upgraded with none.
    only_proves = not is_changing and (DRIVER_TRIAL in facts["files"] or facts["driver"]["state"] == "mismatch")
    is_changing |= only_proves
    if not (is_changing or next_kernel_lacks_module(facts) or is_taken_over):
        return
    kernel = _kernel_job(work, facts, intent, wanted, is_changing)
    work["steps"]["install"] = _describe(intent, wanted, old, fabric, kernel, version)
    if only_proves:
        work["steps"]["install"] = f"prove that the installed driver {version} has its module"
    if is_taken_over and not is_changing and not next_kernel_lacks_module(facts):
        work["steps"]["install"] = f"take charge of the installed driver {version}, from {SOURCES[wanted.source]}"
    work["details"]["packages"] = package_job(
        facts,
        versioned,
        version,
        catalogue.repositories(wanted.source),
        [*wanted.others, *for_fabric.others, *catalogue.build_tools(wanted)],
        components=catalogue.components(wanted.source),
        is_nvidia_driver=wanted.source == "nvidia",
        remove=_replaced(facts, wanted, old),
        kernel=kernel,
    )


def fabric_of(facts: NodeRecord, intent: DriverIntent) -> FabricKind | None:
    return facts["fabric"]["kind"] if intent.fabric_manager else None


def _kernel_job(
    work: DriverWork, facts: NodeRecord, intent: DriverIntent, wanted: PackageSet, is_changing: bool
) -> KernelJob:
    catalogue, system = require_catalogue(facts), facts["system"]
    needs_infiniband = fabric_of(facts, intent) == "nvlink5"
    kernels = []
    if is_changing and "reboot" not in work["steps"]:
        kernels.append(system["kernel"])
    if (is_changing or next_kernel_lacks_module(facts)) and system["next_kernel"] not in kernels:
        kernels.append(system["next_kernel"])
    needs = [catalogue.kernel_needs(wanted, kernel, needs_infiniband) for kernel in kernels]
    if is_changing and system["kernel"] not in kernels and wanted.source != "signed":
        # For a boot loader that was misread, or that falls back.
        needs[-1]["optional"] += catalogue.kernel_needs(wanted, system["kernel"], needs_infiniband)["required"]
    return {
        "kernels": needs,
        "following": catalogue.following(wanted, needs_infiniband),
        "is_signed": wanted.source == "signed",
        "may_move": wanted.source == "signed" and not intent.version and not facts["driver"]["loaded_version"],
        "upgrade_advice": catalogue.upgrade_advice(),
    }


def _describe(
    intent: DriverIntent,
    wanted: PackageSet,
    old: Sequence[PackageSet],
    fabric: FabricKind | None,
    kernel: KernelJob,
    version: str,
) -> str:
    text = f"install driver {intent.version or wanted.branch} ({wanted.modules})"
    if fabric:
        text += " and its NVLink packages"
    text += f" from {SOURCES[wanted.source]}"
    if old:
        text += f", in place of {', '.join(package_set.title for package_set in old)}"
    releases = [needs["release"] for needs in kernel["kernels"]]
    if releases:
        text += f", for the {'kernel' if len(releases) == 1 else 'kernels'} {' and '.join(releases)}"
    if kernel["may_move"] and version != wanted.branch:
        text += f", leaving {version} if that kernel's modules need another version"
    return text


def _replaced(facts: NodeRecord, wanted: PackageSet, old: Sequence[PackageSet]) -> list[str]:
    """The old sets' own packages, and all that goes with another branch."""
    packages, kept = facts["packages"], {*wanted.versioned, *wanted.others}
    names = {old_set.versioned[0] for old_set in old}
    if wanted.source == "signed":
        names |= {old_set.versioned[0].replace("headless", "dkms") for old_set in old}
    elif wanted.source == "distribution":
        kept.add(wanted.versioned[0].replace("headless", "headless-no-dkms"))
    for old_set in old:
        if old_set.source == "signed":
            # Its modules for every kernel, which would shadow or conflict with the new ones.
            prefix = f"linux-modules-nvidia-{old_set.branch}-server-"
            is_open = old_set.modules == "open"
            names |= {name for name in packages if name.startswith(prefix) and ("-open-" in name) == is_open}
        if old_set.branch == wanted.branch:
            continue
        names |= {name for name in packages if f"-{old_set.branch}" in name}
        # NVIDIA builds all branches from the same sources, and there a package replaces its namesake.
        if old_set.source != "nvidia":
            sources = {packages[name]["source"] for name in old_set.versioned if name in packages}
            names |= {name for name, package in packages.items() if package["source"] in sources}
    return sorted(name for name in names - kept if name in packages)
