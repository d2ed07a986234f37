"""What a node's driver needs."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord, usable_cards
from ...module_utils._base.stored import HEADER
from ...module_utils._facts.fabric import MANAGED
from ...module_utils._packages.installed import packages_of, upstream_version
from .._intent.driver_intent import DriverIntent
from .._nvidia.driver_catalogue import SOURCES, PackageSet, components, fabric_packages, kernel_packages, repositories
from .driver_selection import choose, installed_sets, installed_version, is_asked_for
from .gpu_settings import plan_settings
from .package_plan import package_job
from .work import ACTIVATIONS, DriverWork, no_work, want_files

# Written before anything is installed, so it also marks the driver as this collection's.
BLACKLIST = "/etc/modprobe.d/gpufleet-nouveau.conf"
AT_BOOT = "/etc/modules-load.d/gpufleet-nvidia.conf"
OPTIONS = "/etc/modprobe.d/gpufleet-nvidia.conf"
DAEMON_DROP_IN = "/etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf"
FILES = (BLACKLIST, AT_BOOT, OPTIONS, DAEMON_DROP_IN)
# Ubuntu's unit leaves persistence mode off, and cannot be enabled.
DAEMON_SETTINGS = """[Unit]
StopWhenUnneeded=false

[Service]
ExecStart=
ExecStart=/usr/bin/nvidia-persistenced --persistence-mode

[Install]
WantedBy=multi-user.target
"""
RIVAL_DRIVERS = ("nouveau", "nova_core", "NovaCore")


def plan_driver(facts: NodeRecord, intent: DriverIntent) -> DriverWork:
    work: DriverWork = no_work()
    driver, is_own = facts["driver"], BLACKLIST in facts["files"]
    if driver["state"] == "hung" or (driver["state"] == "broken" and driver["loaded_version"]):
        return work  # no package mends this; validation reports it
    installed = [] if facts["platform"]["driver_owner"] else installed_sets(facts, is_own)
    is_kept = not is_own and driver["state"] in ("working", "mismatch") and _is_as_asked(facts, intent, installed)
    if is_kept:
        files, kernel_module = {}, installed[0].kernel_module if installed else "nvidia"
        work["details"]["load"] = ["nvidia-uvm"]
    else:
        _refuse_foreign(facts, installed, is_own)
        wanted = _plan_own(work, facts, intent, installed)
        files, kernel_module = _own_files(facts, work["details"]["load"]), wanted.kernel_module
    if intent.module_options or OPTIONS in facts["files"]:
        options = " ".join(f'{name}="{value}"' for name, value in sorted(intent.module_options.items()))
        files[OPTIONS] = HEADER + f"options {kernel_module} {options}\n" * bool(options)
    want_files(work, facts, files, "write the kernel modules' settings")
    _plan_reload(work, facts, intent)
    _plan_daemons(work, facts, intent, is_kept)
    plan_settings(work, facts, intent, len(usable_cards(facts)))
    needs_initramfs = "reboot" in work["steps"] or OPTIONS in work["files"]
    work["details"]["initramfs_command"] = facts["platform"]["initramfs_command"] if needs_initramfs else None
    return work


def _is_as_asked(facts: NodeRecord, intent: DriverIntent, installed: list[PackageSet]) -> bool:
    loaded = facts["driver"]["loaded_version"] or ""
    return (
        intent.branch in (None, loaded[:3])
        and intent.version in (None, loaded)
        and intent.modules in (None, facts["driver"]["modules"])
        and (not installed or intent.source in (None, installed[0].source))
    )


def _refuse_foreign(facts: NodeRecord, installed: list[PackageSet], is_own: bool) -> None:
    driver, owner = facts["driver"], facts["platform"]["driver_owner"]
    is_present = driver["state"] != "absent" or driver["loaded_version"]
    if owner or (is_present and not installed and not is_own):
        origin = owner or "a source that the collection does not manage"
        if driver["state"] == "working":
            raise GpuError(
                f"Driver {facts['driver_version']} is from {origin}, so it is left alone. "
                "Unset nvidia_driver_branch, _version and _modules, or remove that driver."
            )
        raise GpuError(f"The driver is from {origin}, and does not work: {driver['message']}. Mend or remove it.")


def _plan_own(work: DriverWork, facts: NodeRecord, intent: DriverIntent, installed: list[PackageSet]) -> PackageSet:
    driver, fabric = facts["driver"], facts["fabric"]["kind"] if intent.fabric_manager else None
    # A change that was cut short leaves two sets, and the one asked for counts.
    installed = sorted(installed, key=lambda each: not is_asked_for(each, intent))
    wanted = choose(facts, [card["pci_device"] for card in usable_cards(facts)], intent, installed, fabric)
    _plan_packages(work, facts, intent, wanted, installed, fabric)
    loaded = driver["loaded_version"] or ""
    if any(card["driver"] in RIVAL_DRIVERS for card in facts["pci"]):
        work["steps"]["reboot"] = "reboot, because nouveau holds the cards"
        work["disrupts"].append(work["steps"]["reboot"])
    elif not loaded:
        work["steps"]["load"] = "load the driver"
    elif (loaded[:3], driver["modules"]) != (wanted.branch, wanted.modules) or intent.version not in (None, loaded):
        work["steps"]["reload"] = f"change the driver in use to {intent.version or wanted.branch} ({wanted.modules})"
    elif "install" in work["steps"] and wanted not in installed:
        work["steps"]["reload"] = f"change the driver in use to that from {SOURCES[wanted.source]}"
    held = (facts["packages"][name]["held"] for name in packages_of("driver", facts["packages"]))
    if "install" in work["steps"] or not all(held):
        work["steps"]["hold"] = "hold the driver's packages"
    work["details"]["load"] = ["nvidia-uvm", *["mlx5_ib", "ib_umad"] * (fabric == "nvlink5")]
    return wanted


def _plan_packages(
    work: DriverWork,
    facts: NodeRecord,
    intent: DriverIntent,
    wanted: PackageSet,
    installed: list[PackageSet],
    fabric: str | None,
) -> None:
    system, packages, old = facts["system"], facts["packages"], [each for each in installed if each != wanted]
    fabric_versioned, fabric_others = fabric_packages(system, wanted, fabric) or ([], [])
    versioned = [*wanted.versioned, *fabric_versioned]
    version = intent.version or (installed_version(facts, wanted) if wanted in installed else wanted.branch)
    is_complete = all(
        name in packages and packages[name]["configured"] for name in (*versioned, *wanted.others)
    ) and all(upstream_version(packages[name]["version"]) == version for name in versioned)
    lacks_module = system["next_kernel"] != system["kernel"] and not facts["platform"]["next_kernel_has_module"]
    # With all installed and nothing loaded, the running kernel may lack its headers, and so its module.
    if not (old or not is_complete or lacks_module or not facts["driver"]["loaded_version"]):
        return
    title = f"driver {intent.version} ({wanted.modules})" if intent.version else wanted.title
    work["steps"]["install"] = (
        f"install {title}{' and its NVLink packages' * bool(fabric)} from {SOURCES[wanted.source]}"
        + (f", in place of {', '.join(each.title for each in old)}" if old else "")
        + (f", for the kernel {system['next_kernel']} too" if lacks_module else "")
    )
    work["details"]["packages"] = package_job(
        facts,
        versioned,
        version,
        repositories(system, wanted.source),
        [*kernel_packages(system, wanted), *wanted.others, *fabric_others],
        components=components(system, wanted.source),
        pin=wanted.source == "nvidia" and system["package_manager"] == "apt",
        remove=_replaced(facts, wanted, old),
        # Only Debian's own branches can be installed side by side.
        removes_first=system["distribution"] != "debian" or wanted.source == "nvidia",
    )


def _replaced(facts: NodeRecord, wanted: PackageSet, old: list[PackageSet]) -> list[str]:
    """The old sets' own packages, and all that goes with another branch."""
    packages, kept = facts["packages"], {*wanted.versioned, *wanted.others}
    names = {each.versioned[0] for each in old}
    if wanted.source == "signed":
        names |= {each.versioned[0].replace("headless", "dkms") for each in old}
    elif wanted.source == "distribution":
        kept.add(wanted.versioned[0].replace("headless", "headless-no-dkms"))
    for each in (each for each in old if each.branch != wanted.branch):
        names |= {name for name in packages if f"-{each.branch}" in name}
        # NVIDIA builds all branches from the same sources, and there a package replaces its namesake.
        sources = {packages[name]["source"] for name in each.versioned if name in packages and each.source != "nvidia"}
        names |= {name for name, package in packages.items() if package["source"] in sources}
    return sorted(name for name in names - kept if name in packages)


def _own_files(facts: NodeRecord, modules_at_boot: list[str]) -> dict[str, str]:
    files = {
        BLACKLIST: f"{HEADER}blacklist nouveau\nblacklist nova_core\noptions nouveau modeset=0\n",
        AT_BOOT: HEADER + "".join(f"{name}\n" for name in modules_at_boot),
    }
    return files | ({DAEMON_DROP_IN: HEADER + DAEMON_SETTINGS} if facts["system"]["distribution"] == "ubuntu" else {})


def _plan_reload(work: DriverWork, facts: NodeRecord, intent: DriverIntent) -> None:
    live = facts["platform"]["module_options"]
    differs = any(_plain(live.get(name, value)) != _plain(value) for name, value in intent.module_options.items())
    if not work["steps"].keys() & ACTIVATIONS:
        if facts["driver"]["state"] == "mismatch":
            work["steps"]["reload"] = "reload the driver, whose libraries no longer match its module"
        elif differs or OPTIONS in work["files"]:
            work["steps"]["reload"] = "reload the driver, for its module options"
    if "reload" in work["steps"]:
        work["disrupts"].append(work["steps"]["reload"])
        work["needs_idle_gpus"] = True


def _plain(option: str) -> str:
    """The driver lists numbers in decimal."""
    try:
        return str(int(option, 0))
    except ValueError:
        return option


def _plan_daemons(work: DriverWork, facts: NodeRecord, intent: DriverIntent, is_kept: bool) -> None:
    """Beside a driver from elsewhere, only what a reload stopped is started."""
    starts, fabric = bool(work["steps"].keys() & ACTIVATIONS), facts["fabric"]
    if is_kept:
        persistence, manager = starts and facts["driver"]["has_persistence_daemon"], starts and fabric["is_running"]
    else:
        persistence = starts or any(gpu["persistence_mode"] is False for gpu in facts["gpus"])
        manager = intent.fabric_manager and fabric["kind"] in MANAGED and (starts or not fabric["is_running"])
    if persistence:
        work["steps"]["persistence"] = "turn persistence mode on"
    if manager:
        work["steps"]["fabric"] = "start Fabric Manager"
