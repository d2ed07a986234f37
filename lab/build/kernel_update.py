"""A repository with Debian's real kernel from its security archive, which is newer than the one that nodes start on."""

import os
import tempfile
from pathlib import Path

from lab import layout
from lab.build import repositories
from lab.build.cache import cached
from lab.build.containerd import KEYRING
from lab.build.debian import ARCHIVE
from lab.process import run, write

SECURITY_ARCHIVE = os.environ.get("LAB_DEBIAN_SECURITY_MIRROR", "http://deb.debian.org/debian-security")
# A stand-in that brings no kernel, so that a node can be upgraded from it without unpacking two.
OLD_METAPACKAGE = repositories.Package("linux-image-amd64", "6.1.0-1")


def build(system: Path) -> Path:
    inputs: list[Path | str] = [Path(__file__), str(system)]
    return cached("kernel-update", "fetching Debian's newest kernel", inputs, lambda folder: _fetch(folder, system))


def _fetch(folder: Path, system: Path) -> None:
    with tempfile.TemporaryDirectory(dir=layout.CACHE) as scratch:
        root, options = Path(scratch), f"[signed-by={KEYRING} target=Packages]"
        sources = f"deb {options} {ARCHIVE} bookworm main\ndeb {options} {SECURITY_ARCHIVE} bookworm-security main\n"
        write(root / "etc/apt/sources.list", sources)
        for partial in ("archives/partial", "var/lib/apt/lists/partial"):
            (root / partial).mkdir(parents=True)
        # The host's apt does the fetching, so that the host's proxy settings and certificates apply.
        apt = ["apt-get", f"-oDir={root}", f"-oDir::State::status={system}/root/var/lib/dpkg/status"]
        apt += ["-oAcquire::GzipIndexes=false", f"-oDir::Cache::pkgcache={root}/pkgcache.bin"]
        run(*apt, "update", "--error-on=any")
        download = ("install", "-qq", "--download-only", "--no-install-recommends")
        run(*apt, f"-oDir::Cache::archives={root}/archives", *download, "linux-image-amd64", "linux-headers-amd64")
        repositories.flat_apt(folder, [OLD_METAPACKAGE], list(root.glob("archives/*.deb")))
