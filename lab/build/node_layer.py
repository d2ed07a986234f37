"""The layer over Debian that makes a container pass for a GPU machine."""

import shutil
import tempfile
from pathlib import Path

from lab import layout
from lab.build.cache import cached
from lab.build.repositories import signing_key
from lab.process import run, write

KEY = "/etc/lab-key.asc"
SOURCES = ("node", "nvml", "cuda", "c")
IN_OVERLAY = """
mount -t overlay overlay -o "lowerdir=$1,upperdir=$2,workdir=$3/work" "$3/root"
mount --bind /dev "$3/root/dev"
exec chroot "$3/root" /usr/src/lab/prepare-node.sh "$4"
"""


def build(system: Path, suite: str) -> Path:
    base, mirror = system / "root", system / "mirror"
    inputs: list[Path | str] = [Path(__file__), layout.STANDINS / "prepare-node.sh", str(base)]
    inputs += [layout.STANDINS / name for name in SOURCES]
    return cached("node", "building the simulated hardware", inputs, lambda layer: _build(layer, base, mirror, suite))


def _build(layer: Path, base: Path, mirror: Path, suite: str) -> None:
    shutil.copytree(layout.STANDINS / "node", layer, dirs_exist_ok=True)
    # A checkout's modes follow its owner's umask, and sshd distrusts a group-writable root.
    run("chmod", "-R", "u=rwX,go=rX", layer)
    sources = layer / "usr/src/lab"
    shutil.copytree(layout.STANDINS, sources)
    run("dpkg-deb", "--extract", next(mirror.rglob("libnvidia-ml1_*.deb")), sources / "real-nvml")
    shutil.copy(signing_key() / "public", layer / KEY[1:])
    write(layer / "etc/apt/sources.list", f"deb [signed-by={KEY}] http://{layout.MIRROR_HOST}/debian {suite} main\n")
    headers = next(mirror.rglob("linux-headers-[0-9]*-amd64_*.deb"))
    kernel_release = headers.name.split("_")[0].removeprefix("linux-headers-")
    with tempfile.TemporaryDirectory(dir=layout.CACHE) as scratch:
        for name in ("work", "root"):
            Path(scratch, name).mkdir()
        run("unshare", "--mount", "sh", "-ec", IN_OVERLAY, "sh", base, layer, scratch, kernel_release)
    shutil.rmtree(sources)
