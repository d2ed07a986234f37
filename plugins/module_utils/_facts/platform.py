"""What decides whether, and from where, a driver can be installed on a node."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from .._base.holders import find_resident_holders
from .._base.record import Kernels, PlatformFacts
from .._base.system_facts import read_text
from .._packages.apt_sources import find_faults, read_sources
from .._packages.boot_loader import boot_kernel
from .._packages.kernel_module import module_path, signature_fault
from .._packages.secure_boot import Firmware, digest_of

INITRAMFS_COMMANDS = (["update-initramfs", "-u", "-k", "all"], ["dracut", "--force", "--regenerate-all"])


def read_kernels(running: str, installed: Iterable[str]) -> Kernels:
    kernel = boot_kernel(running)
    return {
        "next_kernel": kernel.release,
        "is_kernel_pinned": kernel.is_pinned,
        "kernel_series": [name.removeprefix("linux-image-") for name in installed if name.startswith("linux-image-")],
    }


def read_platform(kernel: str, next_kernel: str) -> PlatformFacts:
    sources = read_sources(Path("/etc/apt"))
    repositories = [source.uri for source in sources] + list(map(read_text, Path("/etc/yum.repos.d").glob("*.repo")))
    options = re.findall(r'(?m)^(\w+): "?(.*?)"?$', read_text("/proc/driver/nvidia/params"))
    firmware = Firmware()
    secure_boot, certificate = firmware.state(), firmware.signing_certificate()
    enrolled = [] if secure_boot == "off" else firmware.enrolled()
    return {
        "secure_boot": secure_boot,
        "enrolled_keys": list(map(digest_of, enrolled)),
        "signing_key": digest_of(certificate) if certificate else None,
        # Only root can read the owner's keys.
        "rejects_next_module": bool(enrolled) and os.geteuid() == 0 and signature_fault(next_kernel) is not None,
        "apt_faults": find_faults(sources),
        "has_cuda_repository": any("/compute/cuda/repos/" in text for text in repositories),
        "initramfs_command": next((command for command in INITRAMFS_COMMANDS if shutil.which(command[0])), None),
        "driver_owner": _driver_owner(),
        "module_options": {f"NVreg_{name}": value for name, value in options},
        "kernel_has_module": module_path(kernel) is not None,
        "next_kernel_has_module": module_path(next_kernel) is not None,
        "starts_desktop": starts_desktop(),
        "resident_holders": find_resident_holders(),
    }


def starts_desktop(units: Path = Path("/etc/systemd/system")) -> bool:
    """A server's default target is graphical too, but it has no display manager."""
    default = units / "default.target"
    is_graphical = not default.is_symlink() or default.readlink().name == "graphical.target"
    return is_graphical and (units / "display-manager.service").exists()


def _driver_owner() -> str | None:
    if shutil.which("nvidia-uninstall"):
        return "NVIDIA's runfile"
    return "DGX OS" if Path("/etc/dgx-release").exists() else None
