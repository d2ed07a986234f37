"""The guest's disk, made from the layers of a bare lab node."""

import shutil
import tempfile
from pathlib import Path

from lab import hardware, layout
from lab.build import DEFAULT_SUITE, Built, debian, kernel_update
from lab.build.cache import cached
from lab.fleet import Node
from lab.process import run, write

SOURCE = layout.STANDINS / "guest"
PACKAGES = "linux-image-amd64 initramfs-tools zstd udev shim-signed grub-efi-amd64-signed openssl unattended-upgrades"
IN_OVERLAY = """
layers=$1 scratch=$2 folder=$3 version=$4 root=$2/root
mount -t overlay overlay -o "lowerdir=$layers,upperdir=$scratch/upper,workdir=$scratch/work" "$root"
mount --bind "$scratch/mnt" "$root/mnt"
mount --bind /dev "$root/dev"
mount -t proc proc "$root/proc"
chroot "$root" /mnt/guest/prepare-guest.sh "$version"
umount "$root/mnt" "$root/dev" "$root/proc"
mv "$root/boot/efi" "$folder"
mke2fs -q -t ext4 -d "$root" "$folder/root.img" 12G
"""


def build(node: Node, built: Built, images: Path, keys: Path) -> Path:
    """A folder with `root.img`, and with the files of the EFI partition in `efi`. `images` is containerd's state."""
    layers = ":".join(map(str, built.layers[node.name]))
    inputs: list[Path | str] = [Path(__file__), Path(hardware.__file__), SOURCE, layers, str(images), keys]
    return cached("guest", "building the guest's disk", inputs, lambda into: _build(into, node, layers, images, keys))


def ssh_keys() -> Path:
    """The guest's own and root's, which open nothing but a guest on this machine's loopback."""

    def generate(folder: Path) -> None:
        for name in ("host", "root"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", layout.NAME, "-f", folder / name)

    return cached("guest-keys", "making the guest's SSH keys", [], generate)


def _build(folder: Path, node: Node, layers: str, images: Path, keys: Path) -> None:
    system = debian.build(DEFAULT_SUITE)
    headers = [*system.glob("mirror/**/linux-[hk]*.deb"), *kernel_update.build(system).glob("linux-headers-*.deb")]
    driver = next(system.glob("mirror/**/nvidia-kernel-dkms_*.deb")).name.split("_")[1].partition("-")[0]
    with tempfile.TemporaryDirectory(dir=layout.CACHE) as name:
        scratch = Path(name)
        for part in ("work", "root", "mnt/packages", "mnt/headers"):
            (scratch / part).mkdir(parents=True)
        for part, archives in (("packages", debian.mirror_packages(system, PACKAGES)), ("headers", headers)):
            for archive in archives:
                shutil.copy(archive, scratch / "mnt" / part)
        shutil.copytree(SOURCE, scratch / "mnt/guest")
        run("chmod", "-R", "u=rwX,go=rX", scratch / "mnt")  # a checkout's modes follow its owner's umask
        _personalise(scratch / "upper", node, keys)
        run("cp", "--archive", images, scratch / "upper/var/lib/containerd")  # the guest takes minutes to load them
        run("unshare", "--mount", "sh", "-ec", IN_OVERLAY, "sh", layers, scratch, folder, driver)


def _personalise(root: Path, node: Node, keys: Path) -> None:
    write(root / "root/.ssh/authorized_keys", (keys / "root.pub").read_text())
    write(root / "etc/ssh/ssh_host_ed25519_key", (keys / "host").read_text(), 0o600)
    write(root / "etc/cni/lab.conflist", node.cni_config)
    (root / "etc/cni/net.d").mkdir()
    hardware.install_cards(node, root / "var/lib/gpu-sim")
