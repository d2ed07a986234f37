"""Build results, kept under a digest of what went into them."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from lab import layout
from lab.process import step


def cached(name: str, title: str, inputs: list[Path | str], build: Callable[[Path], None]) -> Path:
    """Return a folder that `build` has filled."""
    folder = location(name, inputs)
    if not folder.exists():
        fill(folder, title, build)
    return folder


def location(name: str, inputs: list[Path | str]) -> Path:
    """A path among the inputs counts by its contents."""
    digest = hashlib.sha256()
    for source in inputs:
        if isinstance(source, str):
            digest.update(source.encode())
            continue
        for file in (source, *sorted(source.rglob("*"))):
            if file.is_file() and file.suffix != ".pyc":
                digest.update(file.name.encode() + file.read_bytes())
    return layout.CACHE / f"{name}-{digest.hexdigest()[:12]}"


def fill(folder: Path, title: str, build: Callable[[Path], None]) -> None:
    """The folder appears whole or not at all."""
    unfinished = folder.with_name(f"{folder.name.rpartition('-')[0]}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    with step(title):
        build(unfinished)
    unfinished.rename(folder)
