"""The nodes' Debian system, and a partial mirror of Debian's packages."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from lab.build import repositories
from lab.build.cache import cached
from lab.process import run

ARCHIVE = os.environ.get("LAB_DEBIAN_MIRROR", "http://deb.debian.org/debian")
COMPONENTS = "main,contrib,non-free,non-free-firmware"
# dkms and its compiler are here so that they are unpacked once, not once per node.
PACKAGES = (
    "systemd,systemd-sysv,systemd-container,dbus,openssh-server,sudo,iproute2,procps,kmod,pciutils,"
    "python3,python3-apt,python3-yaml,python3-grpcio,iptables,dkms,gcc,libc6-dev"
)
RUNTIME = "containerd containernetworking-plugins conntrack"
RDMA = "rdma-core ibverbs-providers ibverbs-utils infiniband-diags perftest"
MIRRORED_SETS = (f"linux-headers-amd64 nvidia-kernel-dkms nvidia-smi libcuda1 nvidia-persistenced {RDMA}", RUNTIME)
OTHER_DRIVERS = {
    "bookworm": (
        "nvidia-open-kernel-dkms",
        "nvidia-tesla-470-kernel-dkms nvidia-tesla-470-smi libnvidia-tesla-470-cuda1 libnvidia-tesla-470-cfg1",
    ),
}
DPKG_OPTIONS = ("force-unsafe-io", "path-exclude=/usr/share/doc/*", "path-exclude=/usr/share/locale/*")
UNPACK = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink --exclude=./usr/share/doc -C "$2"'


def build(suite: str) -> Path:
    """`root` and `mirror` in one step: the mirror must hold the versions that the system's indexes name."""
    title = f"building a Debian {suite} system (over a minute)"
    return cached(suite, title, [Path(__file__), repositories.signing_key()], lambda folder: _build(folder, suite))


def unpacked(system: Path, packages: str) -> Path:
    """A layer with these packages' files, and those of what they need. Their scripts are not run."""

    def build_layer(layer: Path) -> None:
        for name in ("bin", "sbin", "lib"):
            (layer / "usr" / name).mkdir(parents=True)
            (layer / name).symlink_to(f"usr/{name}")
        for archive in mirror_packages(system, packages):
            run("sh", "-ec", UNPACK, "sh", archive, layer)

    return cached(packages.split(maxsplit=1)[0], f"unpacking {packages}", [str(system), packages], build_layer)


def _build(folder: Path, suite: str) -> None:
    root = folder / "root"
    run(
        *("unshare", "--mount", "mmdebstrap", "--variant=minbase", "--skip=cleanup/apt/lists"),
        *(f"--components={COMPONENTS}", f"--include={PACKAGES}"),
        *(f"--dpkgopt={option}" for option in DPKG_OPTIONS),
        *(suite, root, ARCHIVE),
    )
    (folder / "lists/partial").mkdir(parents=True)
    for index in (root / "var/lib/apt/lists").glob("*_dists_*"):
        shutil.move(index, folder / "lists")
    for packages in (*MIRRORED_SETS, *OTHER_DRIVERS.get(suite, ())):
        mirror_packages(folder, packages)
    indexes = {component: _mirrored_entries(folder, component) for component in COMPONENTS.split(",")}
    repositories.apt_indexes(folder / "mirror", "Debian", suite, indexes)
    for host_key in (root / "etc/ssh").glob("ssh_host_*"):
        host_key.unlink()


def _mirrored_entries(system: Path, component: str) -> str:
    """Debian's own entries, for the files that the mirror holds. Its whole index would double the time of a run."""
    held = {str(file.relative_to(system / "mirror")) for file in (system / "mirror").rglob("*.deb")}
    entries = next((system / "lists").glob(f"*_{component}_binary-amd64_Packages")).read_text().split("\n\n")
    return "".join(f"{entry}\n\n" for entry in entries if held.intersection(re.findall(r"\nFilename: (.+)", entry)))


def mirror_packages(system: Path, packages: str) -> list[Path]:
    # The host's apt does the fetching, so that the host's proxy settings and certificates apply.
    root, downloads = system / "root", system / "downloads"
    (downloads / "archives/partial").mkdir(parents=True, exist_ok=True)
    folders = {"": root, "::State::status": root / "var/lib/dpkg/status", "::State::lists": system / "lists"}
    # Container images turn apt's cache off, and each call would parse Debian's whole index again.
    folders |= {"::Cache": downloads, "::Cache::pkgcache": system / "lists/pkgcache.bin"}
    install = ["apt-get", *(f"-oDir{key}={path}" for key, path in folders.items())]
    install += ["install", "-qq", "--no-install-recommends", *packages.split()]
    wanted = (line.split()[:2] for line in run(*install, "--print-uris").splitlines())
    targets = {name: system / "mirror/pool" / unquote(url.strip("'")).split("/pool/")[1] for url, name in wanted}
    if not all(map(Path.exists, targets.values())):
        run(*install, "--download-only")
        for name, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(downloads / "archives" / name, target)
    return list(targets.values())
