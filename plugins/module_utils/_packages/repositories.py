"""The package repositories that the collection adds to a node, and their files."""

from __future__ import annotations

import http.client
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from .._base.errors import GpuError
from .._base.files import read_file, replace_file
from .manager import Address, PackageManager, without_passwords
from .managers import MANAGERS

MAX_KEY_BYTES = 1 << 20
KUBERNETES_KEYS = {"apt": "Release.key", "dnf": "repodata/repomd.xml.key"}  # within the repository


class Repository(NamedTuple):
    """Addresses are named by their variables, since one may hold a password and a plan is printed."""

    name: str
    variable: str
    path: str
    key_variable: str
    key_path: str = ""
    signs_metadata: bool = False  # for dnf, where a repository signs either that or its packages
    only: str = ""  # for dnf: the one package to take from it

    def resolved(self, settings: Mapping[str, object]) -> Address:
        return Address(
            name=self.name,
            url=str(settings[self.variable]).rstrip("/") + self.path,
            key_url=str(settings[self.key_variable]).rstrip("/") + self.key_path,
            key_variable=self.key_variable,
            signs_metadata=self.signs_metadata,
            only=self.only,
        )


def all_paths(*names: str) -> list[str]:
    return [path for name in names for manager in MANAGERS.values() for path in manager.repository_paths(name)]


def fetch_keys(
    manager: PackageManager, addresses: Sequence[Address], open_url: Callable[..., IO[bytes]]
) -> dict[Address, str]:
    """A repository that the node has under a key of its own needs none."""
    return {address: _fetch_key(address, open_url) if manager.definition(address, "") else "" for address in addresses}


def renewed_keys(manager: PackageManager, open_url: Callable[..., IO[bytes]]) -> dict[Address, str]:
    """Kubernetes's key expires every two years or so. One that cannot be fetched stays as it is."""
    definition = read_file(str(manager.path(manager.repository_paths("kubernetes")[0]))) or ""
    with suppress(GpuError):
        if url := re.search(r"(?m)^(?:URIs: |baseurl=)(\S+)", definition):
            key_url = f"{url[1].rstrip('/')}/{KUBERNETES_KEYS[manager.name]}"
            return fetch_keys(manager, [Address("kubernetes", url[1], key_url, "kubeadm_cluster_repository")], open_url)
    return {}


def write_repositories(manager: PackageManager, keys: Mapping[Address, str], dry_run: bool = False) -> list[str]:
    """Return the paths that differed."""
    files: dict[str, str | None] = {}
    for address, key in keys.items():
        path, key_path = (str(manager.path(path)) for path in manager.repository_paths(address.name))
        if key:
            files[key_path] = key
        files[path] = manager.definition(address, key_path)
    changes = {path: text for path, text in files.items() if read_file(path) != text}
    if not dry_run:
        for path, text in changes.items():
            replace_file(path, text)
    return list(changes)


def _fetch_key(address: Address, open_url: Callable[..., IO[bytes]]) -> str:
    try:
        key = open_url(address.key_url, timeout=20).read(MAX_KEY_BYTES).decode(errors="replace")
        if "BEGIN PGP PUBLIC KEY" in key:
            return key
        problem = "it is not an ASCII-armoured key"
    except (OSError, ValueError, http.client.HTTPException) as error:
        problem = str(error)
    raise GpuError(
        f"The node cannot get a signing key from {without_passwords(address.key_url)}: {problem}. "
        f"Point {address.key_variable} at a mirror that it reaches, or set gpu_proxy."
    )
