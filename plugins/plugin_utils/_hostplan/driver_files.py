"""The files that keep a node's driver working: at boot, under a reset, and through the system's own upgrades."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._base.record import NodeRecord
from ...module_utils._base.stored import HEADER
from .._intent.driver_intent import DriverIntent
from .._nvidia.driver_catalogue import PackageSet, catalogue_for

# Written before anything is installed, so it also marks the driver as this collection's.
BLACKLIST = "/etc/modprobe.d/gpufleet-nouveau.conf"
AT_BOOT = "/etc/modules-load.d/gpufleet-nvidia.conf"
OPTIONS = "/etc/modprobe.d/gpufleet-nvidia.conf"
HEADLESS = "/etc/modprobe.d/zz-gpufleet-headless.conf"  # the last file counts, and NVIDIA's are named nvidia-*
DAEMON_DROP_IN = "/etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf"
UNATTENDED = "/etc/apt/apt.conf.d/gpufleet-kernels"
NEEDRESTART = "/etc/needrestart/conf.d/gpufleet.conf"
DNF_PLUGINS = {
    "rhel9": "/usr/lib/python3.9/site-packages/dnf-plugins/gpufleet_kernels.py",
    "rhel10": "/usr/lib/python3.12/site-packages/dnf-plugins/gpufleet_kernels.py",
}
FILES = (BLACKLIST, AT_BOOT, OPTIONS, HEADLESS, DAEMON_DROP_IN, UNATTENDED, NEEDRESTART, *DNF_PLUGINS.values())

# Ubuntu's unit leaves persistence mode off, and cannot be enabled.
DAEMON_SETTINGS = """[Unit]
StopWhenUnneeded=false

[Service]
{before}ExecStart=
ExecStart=/usr/bin/nvidia-persistenced{options} --persistence-mode

[Install]
WantedBy=multi-user.target
"""
# The driver is held, so nothing but a patch's proof says that a new kernel gets its module.
NO_KERNELS = 'Unattended-Upgrade::Package-Blacklist { "linux-(image|headers|modules|objects|signatures)-"; };\n'
# dnf-automatic has one config file, which is the owner's, and no folder for more.
NO_AUTOMATIC_KERNELS = """import sys

import dnf


class NoAutomaticKernels(dnf.Plugin):
    name = "gpufleet_kernels"

    def config(self):
        if "dnf.automatic.main" in sys.modules:
            self.base.conf.exclude_pkgs(["kernel", "kernel-*"])
"""
NO_RESTARTS = "$nrconf{override_rc}{qr(^(nvidia-|gpufleet-|containerd|crio|docker|kubelet|k3s|k0s|rke2))} = 0;\n"


def own_files(
    facts: NodeRecord, intent: DriverIntent, wanted: PackageSet, modules_at_boot: Sequence[str]
) -> dict[str, str]:
    files = {
        BLACKLIST: f"{HEADER}blacklist nouveau\nblacklist nova_core\noptions nouveau modeset=0\n",
        AT_BOOT: HEADER + "".join(f"{name}\n" for name in modules_at_boot),
        **held_driver_files(facts, intent, wanted.source),
    }
    if not facts["platform"]["starts_desktop"]:
        # With modesetting on, that module holds every card, and none can be reset.
        files[HEADLESS] = f"{HEADER}options {wanted.kernel_module}-drm modeset=0\n"
    elif HEADLESS in facts["files"]:
        files[HEADLESS] = HEADER
    return files


def held_driver_files(facts: NodeRecord, intent: DriverIntent, source: str) -> dict[str, str]:
    """For an adopted driver too."""
    files, catalogue = {}, catalogue_for(facts["system"])
    if catalogue and catalogue.needs_daemon_settings:
        files[DAEMON_DROP_IN] = HEADER + _daemon_settings(has_account=source != "nvidia")
    if facts["system"]["package_manager"] == "apt":
        files[UNATTENDED] = HEADER + ("" if intent.unattended_kernels else NO_KERNELS)
        files[NEEDRESTART] = HEADER + NO_RESTARTS
    elif catalogue and catalogue.name in DNF_PLUGINS:
        files[DNF_PLUGINS[catalogue.name]] = HEADER + ("" if intent.unattended_kernels else NO_AUTOMATIC_KERNELS)
    return files


def options_file(kernel_module: str, intent: DriverIntent) -> str:
    options = " ".join(f'{name}="{value}"' for name, value in sorted(intent.module_options.items()))
    return f"{HEADER}options {kernel_module} {options}\n" if options else HEADER


def _daemon_settings(has_account: bool) -> str:
    """Ubuntu's packages make the account, and the purge of an old branch deletes it from under the new one."""
    if not has_account:
        return DAEMON_SETTINGS.format(before="", options="")
    before = 'ExecStartPre=systemd-sysusers --inline "u nvidia-persistenced"\n'
    return DAEMON_SETTINGS.format(before=before, options=" --user nvidia-persistenced")
