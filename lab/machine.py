"""Prepare and boot one node."""

import shutil
import uuid
from pathlib import Path

from lab import cgroups, hardware, layout, poses
from lab.build import Built
from lab.fleet import Node
from lab.process import LabError, run, wait_until, write

HOST_KEY = layout.STATE / "ssh_host_ed25519_key"
DKMS_MODULES = ("nvidia-current", "nvidia-current-open", "nvidia-tesla-470")


def create_keys(nodes: list[Node]) -> None:
    for key in (layout.SSH_KEY, HOST_KEY):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", layout.NAME, "-f", key)
    public = HOST_KEY.with_suffix(".pub").read_text()
    write(layout.KNOWN_HOSTS, "".join(f"[127.0.0.1]:{node.ssh_port} {public}" for node in nodes))


def prepare(node: Node, built: Built) -> None:
    for name in ("work", "root", "containerd", "kubelet"):
        (node.directory / name).mkdir(parents=True)
    if store := built.image_stores.get(node.name):
        run("cp", "--archive", f"{store}/.", node.directory / "containerd")
    _personalise(node, node.directory / "upper")
    hardware.install_cards(node, node.directory / "gpu-sim")


def start(node: Node, built: Built) -> None:
    layers = ":".join(map(str, built.layers[node.name]))
    arguments = (node.name, node.directory, node.namespace, built.base, layers, str(int(cgroups.is_unified())))
    cgroups.spawn(
        node.name,
        ["unshare", "--mount", layout.SOURCE / "run-node.sh", *arguments],
        node.directory / "console.log",
    )


def wait_for_ssh(node: Node) -> None:
    try:
        wait_until(lambda: node.run("systemctl is-active multi-user.target"), f"{node.name} to boot", 60)
    except LabError as error:
        raise LabError(f"{error}\nIts console:\n{(node.directory / 'console.log').read_text()[-2000:]}") from error


def _personalise(node: Node, root: Path) -> None:
    hosts = f"127.0.0.1 localhost\n{node.address} {node.name}\n{layout.HUB_ADDRESS} {layout.MIRROR_HOST}\n"
    root.mkdir()
    poses.lay_out(root, node.system, node.runtime)
    run("chmod", "-R", "u=rwX,go=rX", root)  # a checkout's modes follow its owner's umask
    write(root / "etc/hostname", f"{node.name}\n")
    write(root / "etc/hosts", hosts)
    write(root / "etc/machine-id", f"{uuid.uuid4().hex}\n")
    (root / "etc/cni/net.d").mkdir(parents=True)
    write(root / "etc/cni" / ("lab.conflist" if node.bare else "net.d/10-lab.conflist"), node.cni_config)
    if node.bare:
        write(root / "etc/fstab", "/swapfile none swap sw 0 0\n")
    write(root / "root/.ssh/authorized_keys", layout.SSH_KEY.with_suffix(".pub").read_text())
    (root / "etc/ssh").mkdir()
    shutil.copy(HOST_KEY, root / "etc/ssh")
    if not node.compiles:
        write(root / "etc/dpkg/dpkg.cfg.d/lab", "path-exclude=/usr/src/linux-headers-*/*/*/*\n")
        for module in DKMS_MODULES:
            write(root / f"etc/dkms/{module}.conf", 'MAKE[0]="/usr/local/lib/lab/stub-modules $PACKAGE_VERSION"\n')
