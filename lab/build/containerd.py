"""containerd 2, from a suite of Debian that is newer than the nodes' own."""

import shutil
import tempfile
from pathlib import Path

from lab import layout
from lab.build.cache import cached
from lab.build.debian import ARCHIVE
from lab.process import run, write

SUITE = "forky"  # a code name goes on working when the suite is released
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
SOURCE = layout.STANDINS / "containerd-2"


def build_programs() -> Path:
    """A layer with the programs of whichever version the suite has today. They need only the C library."""
    return cached("containerd2", f"fetching containerd 2 from Debian {SUITE}", [Path(__file__)], _fetch)


def build_layers() -> list[Path]:
    """To lie over the layers of containerd 1, whose unit, runc and CNI plugins stay."""

    def copy_config(layer: Path) -> None:
        shutil.copytree(SOURCE, layer, dirs_exist_ok=True)
        run("chmod", "-R", "u=rwX,go=rX", layer)  # a checkout's modes follow its owner's umask

    return [cached("containerd2-config", "copying containerd 2's config", [SOURCE], copy_config), build_programs()]


def _fetch(layer: Path) -> None:
    with tempfile.TemporaryDirectory(dir=layout.CACHE) as scratch:
        root = Path(scratch)
        write(root / "etc/apt/sources.list", f"deb [signed-by={KEYRING} target=Packages] {ARCHIVE} {SUITE} main\n")
        write(root / "var/lib/dpkg/status", "")
        # The host's apt does the fetching, so that the host's proxy settings and certificates apply.
        apt = ["env", "-C", scratch, "apt-get", f"-oDir={root}", f"-oDir::State::status={root}/var/lib/dpkg/status"]
        # Container images compress apt's index and turn its cache off, which doubles the time.
        apt += ["-oAcquire::GzipIndexes=false", f"-oDir::Cache::pkgcache={root}/pkgcache.bin"]
        run(*apt, "update", "--error-on=any")
        run(*apt, "download", "containerd")
        run("dpkg-deb", "--extract", next(root.glob("containerd_*.deb")), root / "files")
        (layer / "usr/bin").mkdir(parents=True)
        for program in PROGRAMS:
            shutil.move(root / "files/usr/bin" / program, layer / "usr/bin")
