"""Where the collection keeps its records on a node, and how it marks its files there."""

from __future__ import annotations

from typing import TypedDict

RECORDS = "/var/lib/gpufleet"  # what was done to a node, for uninstall.yml
HEADER = "# Managed by gpufleet.cluster (format 1)\n"
DRIVER_TRIAL = f"{RECORDS}/driver-trial.json"  # there while a driver is installed and its module is not proven
DKMS_SIGNING = "/etc/dkms/framework.conf.d/gpufleet-signing.conf"
REBOOT_FLAG = "/run/reboot-required"  # Debian's and Ubuntu's packages leave it, and so does a patch


class PackageList(TypedDict):
    packages: list[str]


class BootLayouts(TypedDict):
    layouts: dict[str, str | dict[str, int]]  # by bus id
