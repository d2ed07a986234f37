"""The files that make up containerd's config, and what containerd makes of them."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import TypedDict

from .._base.errors import GpuError
from .._base.system_facts import read_text
from .programs import output_of, release_in
from .toml_text import config_version, imports_in, without_comments

CRI_TABLE = re.compile(r"""plugins\.["']?(cri|io\.containerd\.grpc\.v1\.cri)\b""")  # as containerd 1 names it


class ConfigFile(TypedDict):
    path: str
    text: str


class Surroundings(TypedDict):
    """What decides how containerd reads one file of its config."""

    release: list[int]  # containerd's own version; empty where it is not known
    version: int | None  # for a file that is imported: the version of the config's format
    earlier: list[ConfigFile]  # the files that containerd merges with it, in its order
    later: list[ConfigFile]
    merged: str  # the whole config as containerd prints it, if it can be asked


def alone(version: int | None = None) -> Surroundings:
    return {"release": [], "version": version, "earlier": [], "later": [], "merged": ""}


def installed_release() -> list[int]:
    answer = output_of("containerd", "--version")
    if not (release := release_in(answer)):
        raise GpuError(f"containerd --version names no version: {answer.strip():.100}")
    return release


def merged_config(main: str) -> str:
    chosen = ["--config", main] if Path(main).exists() else []
    return output_of("containerd", *chosen, "config", "dump", failure="rejects its config")


def file_with_cri_settings(main: str) -> str:
    """containerd 2 merges its imports key by key. In containerd 1 the last one with a CRI table replaces that table."""
    with_cri = [path for path in _load_order(main)[1:] if CRI_TABLE.search(without_comments(read_text(path)))]
    if not with_cri or installed_release() >= [2]:
        return main
    merged = merged_config(main)  # it lists the files that were read, and some versions skip a relative wildcard
    return next((path for path in reversed(with_cri) if path in merged), main)


def surroundings_of(path: str, main: str) -> Surroundings:
    found = alone(None if path == main else config_version(read_text(main)) or 1)
    found["release"], found["merged"] = installed_release(), merged_config(main)
    paths = _load_order(main)
    if found["release"] >= [2] and path in paths:
        files: list[ConfigFile] = [{"path": other, "text": read_text(other)} for other in paths]
        found["earlier"], found["later"] = files[: paths.index(path)], files[paths.index(path) + 1 :]
    return found


def _load_order(main: str) -> list[str]:
    paths = [main]
    for path in paths:  # the list grows, as an import may have imports
        for pattern in imports_in(read_text(path)):
            matches = sorted(glob.glob(os.path.normpath(Path(path).parent / pattern)))
            paths += [match for match in matches if match not in paths]
    return paths
