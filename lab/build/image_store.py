"""containerd's state with the images loaded, which is far quicker to copy than to make on each node."""

import tempfile
from pathlib import Path

from lab import layout
from lab.build.cache import cached
from lab.process import run

IN_OVERLAY = """
layers=$1 store=$2 root=$3
shift 3
mount -t overlay overlay -o "ro,lowerdir=$layers" "$root"
mount --bind "$store" "$root/mnt"
mount --bind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/run"
exec chroot "$root" sh -ec '
    export PATH=/usr/sbin:/usr/bin TMPDIR=/run
    echo "disabled_plugins = [\\"cri\\"]" > /run/config.toml
    containerd --config /run/config.toml --root /mnt --log-level error &
    timeout 60 sh -c "until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done"
    for group; do
        for archive in /opt/images/$group/*; do ctr --namespace k8s.io images import "$archive"; done
    done
    kill $! && wait
' sh "$@"
"""


def build(layers: list[Path], groups: list[str]) -> Path:
    """`layers` make a system with containerd, and with each group's archives in /opt/images."""
    lower = ":".join(map(str, layers))

    def load(store: Path) -> None:
        with tempfile.TemporaryDirectory(dir=layout.CACHE) as root:
            apart = ("unshare", "--mount", "--net", "--pid", "--fork")
            run(*apart, "sh", "-ec", IN_OVERLAY, "sh", lower, store, root, *groups)

    kind = groups[-1]
    return cached(f"images-{kind}", f"loading the images of {kind} nodes", [Path(__file__), lower, *groups], load)
