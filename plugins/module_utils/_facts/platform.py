"""What decides whether, and from where, a driver can be installed on a node."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .._base.holders import find_resident_holders
from .._base.record import Kernels, PlatformFacts, SecureBoot
from .._base.system_facts import read_text
from .._packages.apt_sources import find_faults, read_sources
from .._packages.kernel_module import installed_kernels, module_path
from .._packages.versions import version_order

EFI = Path("/sys/firmware/efi")
DKMS_KEYS = ("/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub")
INITRAMFS_COMMANDS = (["update-initramfs", "-u", "-k", "all"], ["dracut", "--force", "--regenerate-all"])


def read_kernels(running: str, installed: Iterable[str]) -> Kernels:
    """The newest kernel is taken for the one that will boot."""
    return {
        "next_kernel": max([running, *installed_kernels()], key=version_order),
        "kernel_series": [name.removeprefix("linux-image-") for name in installed if name.startswith("linux-image-")],
    }


def read_platform(next_kernel: str) -> PlatformFacts:
    sources = read_sources(Path("/etc/apt"))
    repositories = [source.uri for source in sources] + list(map(read_text, Path("/etc/yum.repos.d").glob("*.repo")))
    options = re.findall(r'(?m)^(\w+): "?(.*?)"?$', read_text("/proc/driver/nvidia/params"))
    return {
        "secure_boot": _secure_boot(),
        "apt_faults": find_faults(sources),
        "has_cuda_repository": any("/compute/cuda/repos/" in text for text in repositories),
        "initramfs_command": next((command for command in INITRAMFS_COMMANDS if shutil.which(command[0])), None),
        "driver_owner": _driver_owner(),
        "module_options": {f"NVreg_{name}": value for name, value in options},
        "next_kernel_has_module": module_path(next_kernel) is not None,
        "starts_desktop": starts_desktop(),
        "resident_holders": find_resident_holders(),
    }


def starts_desktop(units: Path = Path("/etc/systemd/system")) -> bool:
    """A server's default target is graphical too, but it has no display manager."""
    default = units / "default.target"
    is_graphical = not default.is_symlink() or default.readlink().name == "graphical.target"
    return is_graphical and (units / "display-manager.service").exists()


def _secure_boot() -> SecureBoot:
    """off, on, or `enrolled` where it is on and trusts the key that DKMS signs with."""
    is_on = any(_read_bytes(path).endswith(b"\1") for path in EFI.glob("efivars/SecureBoot-*"))
    if not is_on or _read_bytes(EFI / "mok-variables/MokSBStateRT") == b"\1":
        return "off"
    trusted = _read_bytes(EFI / "mok-variables/MokListRT")
    return "enrolled" if any(key and key in trusted for key in map(_read_bytes, DKMS_KEYS)) else "on"


def _driver_owner() -> str | None:
    if shutil.which("nvidia-uninstall"):
        return "NVIDIA's runfile"
    return "DGX OS" if Path("/etc/dgx-release").exists() else None


def _read_bytes(path: str | Path) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""
