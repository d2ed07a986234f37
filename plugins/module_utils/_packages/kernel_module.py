"""Proving that a kernel has a module of the installed driver, and would load it."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from .._base.system_facts import read_text
from .._smi.command import run_within
from .manager import PackageManager
from .secure_boot import Firmware
from .versions import version_order

# Debian names its modules nvidia-current and nvidia-current-uvm.
UVM_MODULE = re.compile(r"(?m)^(\S*/nvidia[\w-]*?)[-_]uvm(\.ko[.\w]*):")
DKMS_MODULE = re.compile(r"(?m)^(nvidia[\w-]*)[/,] ?([\d.]+),")  # in `dkms status`
SECURE_BOOT = "Secure Boot is on, and its NVIDIA module is"


def installed_kernels(root: Path = Path("/")) -> list[str]:
    """Their releases, oldest first."""
    releases = [path.name.removeprefix("vmlinuz-") for path in root.glob("boot/vmlinuz-[0-9]*")]
    with_modules = [release for release in releases if _folder(root, release).is_dir()]
    return sorted(with_modules, key=version_order)


def module_path(release: str, root: Path = Path("/")) -> Path | None:
    """Of the driver's main module, as depmod has listed it."""
    found = UVM_MODULE.search(read_text(_folder(root, release) / "modules.dep"))
    return _folder(root, release) / f"{found[1]}{found[2]}" if found else None


def module_field(path: Path, name: str) -> str:
    answer = run_within(30, ["modinfo", "-F", name, str(path)]) if shutil.which("modinfo") else None
    return answer.text.strip() if answer and not answer.status else ""


def signature_fault(release: str, root: Path = Path("/")) -> str | None:
    """Why Secure Boot would reject the module that this kernel has."""
    firmware, path = Firmware(root), module_path(release, root)
    if path is None or firmware.state() == "off":
        return None
    if not module_field(path, "signer"):
        return f"{SECURE_BOOT} not signed."
    # A distribution's modules are signed with a key that is built into its kernel.
    is_built_here = bool({"dkms", "extra"}.intersection(path.relative_to(root).parts))
    if is_built_here and not firmware.trusts(serial := module_field(path, "sig_key")):
        return f"{SECURE_BOOT} signed with the key {serial}, which is not enrolled."
    return None


def _folder(root: Path, release: str) -> Path:
    return root / "lib/modules" / release


class KernelModules:
    def __init__(self, manager: PackageManager, driver_version: str | None) -> None:
        """There is no version where the host has no driver of its own."""
        self._manager, self._version = manager, driver_version

    def build(self, release: str) -> bool:
        """Return whether DKMS ran. On Enterprise Linux, it would otherwise build only while that kernel boots."""
        manager = self._manager
        if not self.fault(release) or not shutil.which("dkms"):
            return False
        if signature_fault(release, manager.root):
            if Firmware(manager.root).state() != "enrolled":
                return False
            # DKMS signs only what it builds.
            for name, version in DKMS_MODULE.findall(manager.read("dkms", "status", "-k", release)):
                manager.read("dkms", "remove", f"{name}/{version}", "-k", release)
                manager.read("dkms", "install", f"{name}/{version}", "-k", release)
        else:
            manager.read("dkms", "autoinstall", "--kernelver", release)
        return True

    def fault(self, release: str) -> str | None:
        """Why the node would have no GPUs under that kernel."""
        path = module_path(release, self._manager.root)
        if self._version is None:
            return None
        if path is None:
            return "it has no NVIDIA module."
        if (version := module_field(path, "version")) != self._version:
            return f"its NVIDIA module is of the driver {version or 'unknown'}."
        return signature_fault(release, self._manager.root)
