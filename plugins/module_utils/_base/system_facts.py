"""A node's identity, processes and files."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .record import Identity


def read_text(path: str | Path) -> str:
    """Empty if the file is missing or closed to this user."""
    with suppress(OSError):
        return Path(path).read_text(errors="replace").strip()
    return ""


def read_os_release(root: Path = Path("/")) -> dict[str, str]:
    return dict(re.findall(r'^(\w+)="?([^"\n]*)', read_text(root / "etc/os-release"), re.MULTILINE))


def lasting_python(link: str = "/usr/bin/python3") -> str:
    """For boot units. Ansible prefers names like python3.11, which the next upgrade of the system removes."""
    version = re.fullmatch(r"python3\.(\d+)", Path(link).resolve().name)
    return link if version and int(version[1]) >= 9 and os.access(link, os.X_OK) else sys.executable


def read_system() -> Identity:
    release = read_os_release()
    return {
        "hostname": platform.node(),
        "distribution": release.get("ID"),
        "release": release.get("VERSION_ID"),
        "architecture": platform.machine(),
        "kernel": platform.release(),
        "python": lasting_python(),
        "boot_id": read_text("/proc/sys/kernel/random/boot_id"),
        "machine_id": read_text("/etc/machine-id"),
        "system_uuid": read_text("/sys/class/dmi/id/product_uuid"),
    }


def process_ids(program: str) -> list[str]:
    """The kernel cuts the names of processes at 15 characters."""
    return [path.name for path in Path("/proc").glob("[0-9]*") if read_text(path / "comm") == program[:15]]


def command_lines(program: str) -> list[list[str]]:
    return [read_text(f"/proc/{process}/cmdline").split("\0") for process in process_ids(program)]


def digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def read_digests(paths: Iterable[str]) -> dict[str, str]:
    readable = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
    return {path: digest(Path(path).read_text(errors="replace")) for path in readable}
