"""Reading and replacing the files that the collection keeps on a node."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from .errors import GpuError

Stored = TypeVar("Stored")

SELINUX_LABEL = "security.selinux"


def replace_file(path: str, text: str | bytes | None, mode: int = 0o644) -> None:
    """Atomically, and through a link. A file keeps its mode, owner and SELinux label; None removes it."""
    target = Path(path).resolve()
    try:
        if text is None:
            target.unlink(missing_ok=True)
        else:
            _write(target, text, mode)
    except OSError as error:
        raise GpuError(f"{path} cannot be written: {error.strerror}") from error


def _write(target: Path, text: str | bytes, mode: int) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    is_new = not target.exists()
    descriptor, draft = tempfile.mkstemp(dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            os.chmod(draft, mode)
        else:
            _copy_permissions(target, draft)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)
    if is_new and shutil.which("restorecon"):
        # A new file gets its folder's label, and the policy may have another for its name.
        subprocess.run(["restorecon", str(target)], capture_output=True, check=False)


def _copy_permissions(source: Path, draft: str) -> None:
    with suppress(PermissionError):  # only root can give a file away, and administrators may share a change log
        os.chown(draft, -1, source.stat().st_gid)
        os.chown(draft, source.stat().st_uid, -1)
    shutil.copymode(source, draft)
    with suppress(OSError):  # the file has no label, or its file system gives one to all
        os.setxattr(draft, SELINUX_LABEL, os.getxattr(source, SELINUX_LABEL))


def read_file(path: str) -> str | None:
    return Path(path).read_bytes().decode() if Path(path).exists() else None


def read_record(path: str, known_format: int, _shape: type[Stored]) -> Stored | None:
    """A JSON file that says which format it has. The shape of that format tells mypy its keys."""
    try:
        record = json.loads(read_file(path) or "null")
        if record is None or record["format"] == known_format:
            return record  # type: ignore[no-any-return]
    except (ValueError, KeyError, TypeError):
        pass
    raise GpuError(f"{path} is damaged, or from a later release of the collection. Upgrade, or remove it.")
