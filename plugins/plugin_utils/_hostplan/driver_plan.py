"""What a node's driver needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord, usable_cards
from ...module_utils._facts.fabric import MANAGED
from ...module_utils._packages.installed import packages_of
from .._intent.driver_intent import DriverIntent
from .._nvidia.driver_catalogue import SOURCES, PackageSet
from .._nvidia.driver_vgpu import is_vgpu
from .driver_files import BLACKLIST, DAEMON_DROP_IN, OPTIONS, held_driver_files, options_file, own_files
from .driver_packages import fabric_of, next_kernel_lacks_module, plan_packages
from .driver_selection import choose, installed_sets, is_asked_for
from .gpu_settings import plan_settings
from .signing_plan import plan_signing
from .toolkit_plan import reload_harms_jobs
from .unloaded_driver import obstacle_to_loading
from .work import ACTIVATIONS, DriverStep, DriverWork, no_work, want_files

RIVAL_DRIVERS = ("nouveau", "nova_core", "NovaCore")
VGA_CLASS = "0x0300"


def plan_driver(facts: NodeRecord, intent: DriverIntent) -> DriverWork:
    work: DriverWork = no_work()
    driver, is_marked = facts["driver"], BLACKLIST in facts["files"]
    if driver["state"] == "hung" or (driver["state"] == "broken" and driver["loaded_version"]):
        return work  # no package fixes this; validation reports it
    # After uninstall.yml the mark is gone, and the record of the packages is not.
    was_installed_here = is_marked or bool(facts["own_packages"]["driver"])
    installed = [] if facts["platform"]["driver_owner"] else installed_sets(facts, was_installed_here)
    is_own = is_marked or any(intent.adopt or old.versioned[0] in facts["own_packages"]["driver"] for old in installed)
    is_kept = not is_own and driver["state"] in ("working", "mismatch") and _is_as_asked(facts, intent, installed)
    if is_kept:
        files = _plan_kept(work, facts, intent)
        kernel_module, is_signed = installed[0].kernel_module if installed else "nvidia", False
    else:
        _refuse_foreign(facts, installed, is_own)
        _refuse_unsuited(facts, is_first_install=not installed and not is_own)
        # A change that was cut short leaves two sets, and the one asked for counts.
        installed = sorted(installed, key=lambda package_set: not is_asked_for(package_set, intent))
        wanted = choose(facts, intent, installed, fabric_of(facts, intent))
        plan_signing(work, facts, intent, wanted)
        if "enrol" in work["steps"]:
            return work
        _plan_own(work, facts, intent, wanted, installed)
        files = own_files(facts, intent, wanted, work["details"]["load"])
        kernel_module, is_signed = wanted.kernel_module, wanted.source == "signed"
    if intent.module_options or OPTIONS in facts["files"]:
        files[OPTIONS] = options_file(kernel_module, intent)
    want_files(work, facts, files, "write the driver's settings")
    _plan_reload(work, facts, intent, is_signed)
    if is_kept and "reboot" in work["steps"] and (lack := next_kernel_lacks_module(facts)):
        raise GpuError(
            f"The driver needs a reboot, and the kernel {facts['system']['next_kernel']}, which would boot, has "
            f"{lack}. The driver is from elsewhere, so build or install its modules for that kernel first."
        )
    _plan_daemons(work, facts, intent, is_kept)
    if work["steps"].keys() & {"install", "persistence", "fabric"} and facts["driver"]["state"] == "working":
        work["needs_idle_gpus"] |= reload_harms_jobs(facts)
    plan_settings(work, facts, intent, len(usable_cards(facts)))
    needs_initramfs = "reboot" in work["steps"] or OPTIONS in work["files"]
    work["details"]["initramfs_command"] = facts["platform"]["initramfs_command"] if needs_initramfs else None
    work["steps"] = {step: work["steps"][step] for step in get_args(DriverStep) if step in work["steps"]}
    return work


def _is_as_asked(facts: NodeRecord, intent: DriverIntent, installed: Sequence[PackageSet]) -> bool:
    loaded = facts["driver"]["loaded_version"] or ""
    return (
        intent.branch in (None, _branch_of(loaded))
        and intent.version in (None, loaded)
        and intent.modules in (None, facts["driver"]["modules"])
        and (not installed or intent.source in (None, installed[0].source))
    )


def _branch_of(version: str) -> str:
    return version.partition(".")[0]


def _refuse_foreign(facts: NodeRecord, installed: Sequence[PackageSet], is_own: bool) -> None:
    driver, owner = facts["driver"], facts["platform"]["driver_owner"]
    is_present = driver["state"] != "absent" or driver["loaded_version"]
    if owner or (is_present and not installed and not is_own):
        origin = owner or "a source that the collection does not manage"
        if driver["state"] == "working":
            raise GpuError(
                f"Driver {facts['driver_version']} is from {origin}, so it is left alone. "
                "Unset nvidia_driver_branch, _version and _modules, or remove that driver."
            )
        cause, cure = obstacle_to_loading(facts) or (driver["message"].rstrip("."), "Mend it as you installed it.")
        raise GpuError(
            f"The driver is from {origin}, and does not work: {cause}. {cure} To have the collection install a driver "
            "instead, remove this one."
        )


def _refuse_unsuited(facts: NodeRecord, is_first_install: bool) -> None:
    """Machines on which the headless data-centre driver would not work, or would do harm."""
    cards = usable_cards(facts)
    if virtual := [card for card in cards if is_vgpu(card)]:
        raise GpuError(
            f"The GPU at {virtual[0]['bus_id']} is a vGPU, which works only with NVIDIA's guest (GRID) driver. The "
            "collection cannot fetch that. Install it from your cloud or NVIDIA's licensing portal, then run again."
        )
    screens = [card for card in cards if card["pci_class"].startswith(VGA_CLASS) and card["boot_vga"] is not False]
    if is_first_install and screens and facts["platform"]["starts_desktop"]:
        raise GpuError(
            f"This machine shows a desktop on the GPU at {screens[0]['bus_id']}, and the collection's headless driver "
            "cannot drive a screen. To keep the desktop, install the distribution's desktop driver (on Ubuntu, "
            "`ubuntu-drivers install`) and reboot; the collection then uses that. To give the desktop up, run "
            "`systemctl set-default multi-user.target`. Then run again."
        )


def _plan_kept(work: DriverWork, facts: NodeRecord, intent: DriverIntent) -> dict[str, str]:
    """Return the files. Adopting packages that are none of the collection's sets is holding them, and no more."""
    work["details"]["load"] = ["nvidia-uvm"]
    if not intent.adopt:
        return {}
    owner, packages = facts["platform"]["driver_owner"], packages_of("driver", facts["packages"])
    if owner or not packages:
        raise GpuError(
            f"nvidia_driver_adopt is set, and the driver is from {owner or 'no package'}, so the collection cannot "
            "manage it. Unset nvidia_driver_adopt for this host."
        )
    _plan_hold(work, facts)
    return held_driver_files(facts, intent, "nvidia" if facts["platform"]["has_cuda_repository"] else "distribution")


def _plan_own(
    work: DriverWork, facts: NodeRecord, intent: DriverIntent, wanted: PackageSet, installed: Sequence[PackageSet]
) -> None:
    _plan_activation(work, facts, intent, wanted, installed)
    plan_packages(work, facts, intent, wanted, installed, is_taken_over=BLACKLIST not in facts["files"])
    _plan_hold(work, facts)
    work["details"]["modules"] = wanted.modules
    work["details"]["load"] = ["nvidia-uvm"]
    if fabric_of(facts, intent) == "nvlink5":
        work["details"]["load"] += ["mlx5_ib", "ib_umad"]


def _plan_activation(
    work: DriverWork, facts: NodeRecord, intent: DriverIntent, wanted: PackageSet, installed: Sequence[PackageSet]
) -> None:
    loaded, is_signed = facts["driver"]["loaded_version"] or "", wanted.source == "signed"
    is_other_driver = _branch_of(loaded) != wanted.branch or facts["driver"]["modules"] != wanted.modules
    if any(card["driver"] in RIVAL_DRIVERS for card in facts["pci"]):
        work["steps"]["reboot"] = "reboot, because nouveau holds the cards"
    elif not loaded:
        work["steps"]["load"] = "load the driver"
    elif is_other_driver or intent.version not in (None, loaded):
        change = f"change the driver in use to {intent.version or wanted.branch} ({wanted.modules})"
        _reload_or_reboot(work, facts, change, is_signed)
    elif wanted not in installed:
        _reload_or_reboot(work, facts, f"change the driver in use to that from {SOURCES[wanted.source]}", is_signed)


def _reload_or_reboot(work: DriverWork, facts: NodeRecord, change: str, is_signed: bool) -> None:
    system, residents = facts["system"], facts["platform"]["resident_holders"]
    if residents:
        work["steps"]["reboot"] = f"{change}, by a reboot, because it is held by {', '.join(residents)}"
    elif is_signed and system["next_kernel"] != system["kernel"]:
        # The running kernel's signed modules suit only the driver of its day.
        work["steps"]["reboot"] = f"{change}, by a reboot into the kernel {system['next_kernel']}"
    else:
        work["steps"]["reload"] = change


def _plan_hold(work: DriverWork, facts: NodeRecord) -> None:
    is_held = all(facts["packages"][name]["held"] for name in packages_of("driver", facts["packages"]))
    if "install" in work["steps"] or not is_held:
        work["steps"]["hold"] = "hold the driver's packages"


def _plan_reload(work: DriverWork, facts: NodeRecord, intent: DriverIntent, is_signed: bool) -> None:
    live, steps = facts["platform"]["module_options"], work["steps"]
    differs = any(_decimal(live.get(name, value)) != _decimal(value) for name, value in intent.module_options.items())
    if not steps.keys() & ACTIVATIONS:
        if facts["driver"]["state"] == "mismatch":
            _reload_or_reboot(work, facts, "reload the driver, whose libraries no longer match its module", is_signed)
        elif differs or OPTIONS in work["files"]:
            _reload_or_reboot(work, facts, "reload the driver, for its module options", is_signed=False)
    if restart := steps.get("reload") or steps.get("reboot"):
        work["disrupts"].append(restart)
        work["needs_idle_gpus"] = bool(facts["driver"]["loaded_version"])


def _decimal(option: str) -> str:
    """As the driver lists numbers."""
    try:
        return str(int(option, 0))
    except ValueError:
        return option


def _plan_daemons(work: DriverWork, facts: NodeRecord, intent: DriverIntent, is_kept: bool) -> None:
    """Beside a driver from elsewhere, only what a reload stopped is started."""
    starts, fabric = bool(work["steps"].keys() & ACTIVATIONS), facts["fabric"]
    is_off = any(gpu["persistence_mode"] is False for gpu in facts["gpus"])
    if is_kept:
        persistence = facts["driver"]["has_persistence_daemon"] and (starts or (intent.adopt and is_off))
        manager = starts and fabric["is_running"]
    else:
        persistence = starts or is_off
        manager = fabric_of(facts, intent) in MANAGED and (starts or not fabric["is_running"])
    if persistence:
        work["steps"]["persistence"] = "turn persistence mode on"
        # Under an old runc, a reload takes the cards from pods that started before their links in /dev/char.
        work["details"]["reloads_systemd"] = bool(work["disrupts"]) or DAEMON_DROP_IN in work["files"]
    if manager:
        work["steps"]["fabric"] = "start Fabric Manager"
