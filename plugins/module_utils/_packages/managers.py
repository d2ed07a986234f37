"""The package managers that the collection knows."""

from __future__ import annotations

from .._base.errors import GpuError
from .._base.system_facts import read_os_release
from .apt import Apt
from .dnf import Dnf
from .manager import PackageManager

# The first that serves a node is its own.
MANAGERS: dict[str, type[PackageManager]] = {manager.name: manager for manager in (Dnf, Apt)}


def find_manager() -> PackageManager | None:
    release = read_os_release()
    return next((manager() for manager in MANAGERS.values() if manager.serves(release)), None)


def require_manager() -> PackageManager:
    if manager := find_manager():
        return manager
    raise GpuError(f"The node has none of these package managers: {', '.join(MANAGERS)}.")
