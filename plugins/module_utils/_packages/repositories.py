"""The package repositories that the collection adds to a node, and their files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._base.stored import HEADER
from .apt_sources import Source, has_repository, read_sources, render


class Repository(NamedTuple):
    """Addresses are named by their variables, since one may hold a password and a plan is printed."""

    name: str
    variable: str
    path: str
    key_variable: str
    key_path: str = ""
    signs_metadata: bool = False  # for dnf, where a repository signs either that or its packages
    only: str = ""  # for dnf: the one package to take from it

    def resolved(self, settings: Mapping[str, object]) -> dict[str, Any]:
        """As the module package_repositories takes it."""
        return {
            "name": self.name,
            "url": str(settings[self.variable]).rstrip("/") + self.path,
            "key_url": str(settings[self.key_variable]).rstrip("/") + self.key_path,
            "signs_metadata": self.signs_metadata,
            "only": self.only,
        }


def paths_of(name: str, manager: str) -> tuple[str, str]:
    """Its definition, and its key."""
    if manager == "dnf":
        return f"/etc/yum.repos.d/gpufleet-{name}.repo", f"/etc/pki/rpm-gpg/gpufleet-{name}.asc"
    return f"/etc/apt/sources.list.d/gpufleet-{name}.sources", f"/etc/apt/keyrings/gpufleet-{name}.asc"


def all_paths(*names: str) -> list[str]:
    return [path for name in names for manager in ("apt", "dnf") for path in paths_of(name, manager)]


def definition(repository: Mapping[str, Any], manager: str, apt: Path = Path("/etc/apt")) -> str | None:
    """None if apt has it already: it fails when two entries give one repository different keys."""
    path, key = paths_of(repository["name"], manager)
    if manager == "apt":
        is_there = has_repository(read_sources(apt, skip=Path(path)), repository["url"])
        return None if is_there else render([Source(repository["url"], "/", (), key)])
    fields = {
        "name": f"gpufleet-{repository['name']}",
        "baseurl": repository["url"],
        "gpgkey": f"file://{key}",
        "gpgcheck": int(not repository["signs_metadata"]),
        "repo_gpgcheck": int(repository["signs_metadata"]),
        # Exact versions and locks choose the branch, so module streams must not hide any.
        "module_hotfixes": 1,
        **({"includepkgs": repository["only"]} if repository["only"] else {}),
    }
    return f"{HEADER}[{fields['name']}]\n" + "".join(f"{name}={value}\n" for name, value in fields.items())
