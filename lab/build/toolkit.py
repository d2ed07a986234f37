"""Stand-ins with the names and shape of NVIDIA's toolkit repository."""

import shutil
from pathlib import Path

from lab import layout
from lab.build import repositories
from lab.build.cache import cached
from lab.build.repositories import Package

VERSIONS = ("1.19.0-1", "1.19.1-1", "1.20.0-1", "1.20.1-1")
DEPENDS = {
    "libnvidia-container1": (),
    "libnvidia-container-tools": ("libnvidia-container1",),
    "nvidia-container-toolkit-base": (),
    "nvidia-container-toolkit": ("libnvidia-container-tools", "nvidia-container-toolkit-base"),
}


def _package(name: str, version: str) -> Package:
    if name != "nvidia-container-toolkit-base":
        return Package(name, version, depends=DEPENDS[name])
    files: dict[str, str | Path] = {
        "/": layout.STANDINS / "toolkit",
        "/usr/lib/nvidia-container-toolkit/version": f"{version.partition('-')[0]}\n",
    }
    return Package(name, version, files)


PACKAGES = [_package(name, version) for name in DEPENDS for version in VERSIONS]
INPUTS: list[Path | str] = [Path(__file__), Path(repositories.__file__), layout.STANDINS / "toolkit"]


def build() -> Path:
    return cached("toolkit", "building the stand-in toolkit", [*INPUTS, repositories.signing_key()], _build)


def _build(web: Path) -> None:
    repositories.flat_apt(web / "libnvidia-container/stable/deb/amd64", PACKAGES)
    shutil.copy(repositories.signing_key() / "public", web / "libnvidia-container/gpgkey")
