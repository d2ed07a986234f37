"""Stand-ins with the names and shape of NVIDIA's toolkit repository. They can hold NVIDIA's own programs."""

import shutil
from dataclasses import replace
from pathlib import Path

from lab import layout
from lab.build import repositories
from lab.build.cache import cached
from lab.build.repositories import Package
from lab.process import LabError

VERSIONS = ("1.19.0-1", "1.19.1-1", "1.20.0-1", "1.20.1-1")
DEPENDS = {
    "libnvidia-container1": (),
    "libnvidia-container-tools": ("libnvidia-container1",),
    "nvidia-container-toolkit-base": (),
    "nvidia-container-toolkit": ("libnvidia-container-tools", "nvidia-container-toolkit-base"),
}

BASE = "nvidia-container-toolkit-base"
REAL_PROGRAMS = ("nvidia-ctk", "nvidia-container-runtime", "nvidia-container-runtime-hook", "nvidia-cdi-hook")
# As the real package does when it is installed. It keeps a config that is there.
WRITE_CONFIG = "nvidia-ctk --quiet config --config-file=/etc/nvidia-container-runtime/config.toml --in-place"


def _package(name: str, version: str) -> Package:
    if name != BASE:
        return Package(name, version, depends=DEPENDS[name])
    files: dict[str, str | Path] = {
        "/": layout.STANDINS / "toolkit",
        "/usr/lib/nvidia-container-toolkit/version": f"{version.partition('-')[0]}\n",
    }
    return Package(name, version, files, after_install=WRITE_CONFIG)


PACKAGES = [_package(name, version) for name in DEPENDS for version in VERSIONS]
INPUTS: list[Path | str] = [Path(__file__), Path(repositories.__file__), layout.STANDINS / "toolkit"]


def build(real: Path | None = None) -> Path:
    """`real` is a folder with NVIDIA's programs, which every version then holds."""
    programs = _real_programs(real) if real else {}
    packages = [
        replace(package, files={**package.files, **programs}) if package.name == BASE else package
        for package in PACKAGES
    ]

    def build_repository(web: Path) -> None:
        repositories.flat_apt(web / "libnvidia-container/stable/deb/amd64", packages)
        shutil.copy(repositories.signing_key() / "public", web / "libnvidia-container/gpgkey")

    inputs = [*INPUTS, repositories.signing_key(), *programs.values()]
    return cached("toolkit", "building the toolkit's packages", inputs, build_repository)


def build_kernel_layer() -> Path:
    """What NVIDIA's own programs need of a node, and the stand-ins do for themselves."""
    source = layout.STANDINS / "kernel"

    def copy(layer: Path) -> None:
        shutil.copytree(source, layer, dirs_exist_ok=True)

    return cached("kernel", "copying the runc wrapper", [source], copy)


def _real_programs(folder: Path) -> dict[str, Path]:
    if missing := [name for name in REAL_PROGRAMS if not (folder / name).is_file()]:
        raise LabError(f"{folder} lacks {', '.join(missing)}. --toolkit takes a folder with the toolkit's programs.")
    return {f"/usr/bin/{name}": (folder / name).resolve() for name in REAL_PROGRAMS}
