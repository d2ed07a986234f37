"""Proving that a kernel which is not running has a module of the installed driver."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from .._base.system_facts import read_text
from .job import UpgradeJob
from .manager import PackageManager
from .versions import version_order

# Debian names its modules nvidia-current and nvidia-current-uvm.
UVM_MODULE = re.compile(r"(?m)^(\S*/nvidia[\w-]*?)[-_]uvm(\.ko[.\w]*):")


def installed_kernels(root: Path = Path("/")) -> list[str]:
    """Their releases, oldest first."""
    releases = [path.name.removeprefix("vmlinuz-") for path in root.glob("boot/vmlinuz-[0-9]*")]
    with_modules = [release for release in releases if _folder(root, release).is_dir()]
    return sorted(with_modules, key=version_order)


def module_path(release: str, root: Path = Path("/")) -> Path | None:
    """Of the driver's main module, as depmod has listed it."""
    found = UVM_MODULE.search(read_text(_folder(root, release) / "modules.dep"))
    return _folder(root, release) / f"{found[1]}{found[2]}" if found else None


def _folder(root: Path, release: str) -> Path:
    return root / "lib/modules" / release


class KernelModules:
    def __init__(self, manager: PackageManager, job: UpgradeJob) -> None:
        self._manager, self._job = manager, job

    def build(self, release: str) -> None:
        """On Enterprise Linux, DKMS would otherwise build only while that kernel boots."""
        if self._job["driver_version"] and not module_path(release, self._manager.root) and shutil.which("dkms"):
            self._manager.read("dkms", "autoinstall", "--kernelver", release)

    def fault(self, release: str) -> str | None:
        """Why the node would have no GPUs under that kernel."""
        wanted, path = self._job["driver_version"], module_path(release, self._manager.root)
        if wanted is None:
            return None
        if path is None:
            return "it has no NVIDIA module."
        if (version := self._field(path, "version")) != wanted:
            return f"its NVIDIA module is of the driver {version or 'unknown'}."
        if not self._job["has_secure_boot"]:
            return None
        if not (signer := self._field(path, "signer")):
            return "Secure Boot is on, and its NVIDIA module is not signed."
        # DKMS makes itself a new key if the enrolled one is gone, and the firmware would not trust that.
        loaded = module_path(self._job["running_kernel"], self._manager.root)
        is_built_here = bool({"dkms", "extra"}.intersection(path.parts))
        if is_built_here and loaded and signer != self._field(loaded, "signer"):
            return f"Secure Boot is on, and its NVIDIA module is signed by {signer}, unlike the one that is loaded."
        return None

    def _field(self, path: Path, name: str) -> str:
        return self._manager.ask("modinfo", "-F", name, path).stdout.strip()
