"""The processes, and the one kernel module, that have a GPU open."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The driver's own daemons let go when a GPU is reconfigured. Names are cut as the kernel cuts them.
DRIVER_DAEMONS = ("nvidia-persiste", "nv-fabricmanage")
# These keep a GPU open for as long as the machine runs, so no drain frees it.
RESIDENTS = (
    *("Xorg", "X", "Xwayland", "gnome-shell", "kwin_wayland", "kwin_x11", "cosmic-comp", "sway"),
    *("nv-hostengine", "dcgm-exporter", "nvidia-imex", "nvidia-gridd", "nvidia-powerd"),
)
MODESET = Path("/sys/module/nvidia_drm/parameters/modeset")
# A static pod has the hash of its manifest in place of a UID, with no dashes.
POD_IN_CGROUP = re.compile(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4,12}){4}|[0-9a-f]{32})")


def find_holders(minors: Collection[int] | None = None) -> list[str]:
    """Describe each process that holds one of these GPUs, or any GPU."""
    holders = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it ended while being read
            held = _open_minors(process)
            name = name_of_process(process)
            if held and (minors is None or held.intersection(minors)) and name not in DRIVER_DAEMONS:
                uid = pod_uid_of(process)
                where = f"in the pod with UID {uid}" if uid else "outside Kubernetes"
                holders.append(f"{name} (pid {process.name}, {where})")
    return holders


def find_resident_holders(processes: Path = Path("/proc")) -> list[str]:
    """Their names. One in a pod does not count, since a roll can stop that."""
    names = set()
    for process in processes.glob("[0-9]*"):
        with suppress(OSError):
            name = name_of_process(process)
            if name in RESIDENTS and _open_minors(process) and not pod_uid_of(process):
                names.add(name)
    return sorted(names)


@contextmanager
def without_modesetting() -> Iterator[None]:
    """With it on, nvidia_drm holds every card, and none can be reset. Under a desktop that module stays loaded."""
    is_unloaded = False
    with suppress(OSError):
        if MODESET.read_text().strip() == "Y":
            is_unloaded = subprocess.run(["rmmod", "nvidia_drm"], capture_output=True, check=False).returncode == 0
    try:
        yield
    finally:
        if is_unloaded:
            subprocess.run(["modprobe", "nvidia-drm"], capture_output=True, check=False)


def name_of_process(process: Path) -> str:
    return (process / "comm").read_text(errors="replace").strip()


def pod_uid_of(process: Path) -> str | None:
    pod = POD_IN_CGROUP.search((process / "cgroup").read_text(errors="replace"))
    return pod[1].replace("_", "-") if pod else None


def _open_minors(process: Path) -> set[int]:
    minors = set()
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            if device := re.fullmatch(r"/dev/nvidia(\d+)", os.readlink(descriptor)):
                minors.add(int(device[1]))
    return minors
