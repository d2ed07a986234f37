"""Reading and replacing the files that the collection keeps on a node."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from .errors import GpuError


def replace_file(path: str, text: str | None, mode: int = 0o644) -> None:
    """Atomically, and through a link. A file keeps its mode and owner; None removes it."""
    target = Path(path).resolve()
    if text is None:
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as draft:
        draft.write(text.encode())
    os.chmod(draft.name, mode)
    if target.exists():
        shutil.copymode(target, draft.name)
        os.chown(draft.name, target.stat().st_uid, target.stat().st_gid)
    os.replace(draft.name, target)


def read_file(path: str) -> str | None:
    return Path(path).read_bytes().decode() if Path(path).exists() else None


def read_record(path: str, known_format: int) -> dict[str, Any] | None:
    """A JSON file that says which format it has."""
    try:
        record = json.loads(read_file(path) or "null")
        if record is None or record["format"] == known_format:
            return record  # type: ignore[no-any-return]
    except (ValueError, KeyError, TypeError):
        pass
    raise GpuError(f"{path} is damaged, or from a later release of the collection. Upgrade, or remove it.")
