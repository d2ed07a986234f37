"""A cluster as kubeadm left it, kept so that the same nodes need not be formed twice."""

import shutil
import time
from pathlib import Path

from lab import layout
from lab.build import Built, cache
from lab.fleet import Node
from lab.process import in_parallel, run

FORMED_BY = ("lab", "plugins", "roles", "inventory/group_vars/lab.yml")
KEPT = ("upper/etc", "upper/var/lib", "kubelet")
# Each start makes its own SSH keys and containers. etcd's spare log is 64 MB of nothing.
LEFT_OUT = ("upper/etc/ssh", "kubelet/pods", "*.sock", "wal/*.tmp")


def location(nodes: list[Node], built: Built) -> Path:
    month = time.strftime("%Y-%m")  # kubeadm's certificates expire
    sources = [layout.PROJECT / source for source in FORMED_BY]
    return cache.location("cluster", [*sources, repr(nodes), repr(built.layers), month])


def save(folder: Path, nodes: list[Node]) -> None:
    folder.chmod(0o700)  # it holds the cluster's keys
    shutil.copy(layout.KUBECONFIG, folder)
    in_parallel(lambda node: _save_node(folder, node), nodes)


def restore(folder: Path, nodes: list[Node]) -> None:
    shutil.copy(folder / layout.KUBECONFIG.name, layout.KUBECONFIG)
    for node in nodes:
        run("tar", "--extract", "--file", folder / f"{node.name}.tgz", "-C", node.directory)


def _save_node(folder: Path, node: Node) -> None:
    options = ("--gzip", "--numeric-owner", *(f"--exclude={pattern}" for pattern in LEFT_OUT))
    writers = node.run("pidof etcd kubelet").strip()
    node.run(f"kill -STOP {writers}")  # their files must be of one moment
    try:
        run("tar", "--create", "--file", folder / f"{node.name}.tgz", *options, "-C", node.directory, *KEPT)
    finally:
        node.run(f"kill -CONT {writers}")
