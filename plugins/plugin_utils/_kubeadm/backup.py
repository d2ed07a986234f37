"""Saving what a lost control plane is rebuilt from. docs/new-cluster.md says how it is restored."""

from __future__ import annotations

import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

from ...module_utils._base.errors import GpuError
from ...module_utils._base.files import replace_file
from .._intent.setting_types import Settings
from .._intent.state_folder import state_folder
from .machine import Machine, kubectl, read_file, run

FORMAT = 1
ETCD_PKI = "/etc/kubernetes/pki/etcd"
ETCDCTL = (
    *("etcdctl", "--endpoints=https://127.0.0.1:2379", f"--cacert={ETCD_PKI}/ca.crt"),
    *(f"--cert={ETCD_PKI}/healthcheck-client.crt", f"--key={ETCD_PKI}/healthcheck-client.key"),
)


def backups_folder(settings: Settings) -> Path:
    given = settings["kubeadm_cluster_backups"]
    return Path(given).expanduser().absolute() if given else state_folder() / "backups"


def why_not_writable(folder: Path) -> str | None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return None
    return f"its backup cannot be saved, as {nearest} is no folder that you can write. Set kubeadm_cluster_backups."


def save_backup(machine: Machine, node: str, with_etcd: bool) -> Path:
    facts, folder, now = machine.read_membership(), backups_folder(machine.settings), datetime.now(UTC)
    # Of the host's folders, etcd's pod can write only its own, which only root can read.
    scratch = f"{facts['etcd_folder'] or '/etc/kubernetes'}/gpufleet-backup"
    about = {"format": FORMAT, "time": f"{now:%Y-%m-%dT%H:%M:%SZ}", "kubernetes": facts["server_version"], "node": node}
    machine.ask_node("ansible.builtin.file", path=scratch, state="directory", mode="0700")
    try:
        machine.ask_node("gpufleet.cluster.managed_files", files={f"{scratch}/backup.json": json.dumps(about)})
        if with_etcd:
            in_pod = ("exec", "--namespace=kube-system", f"etcd-{node}", "--")
            kubectl(machine, *in_pod, *ETCDCTL, "snapshot", "save", f"{scratch}/etcd.db")
        own = ("-C", scratch, "backup.json", *(["etcd.db"] if with_etcd else []))
        run(machine, "tar", "-czf", f"{scratch}/all.tar.gz", *own, "-C", "/etc/kubernetes", "pki", "manifests")
        archive = read_file(machine, f"{scratch}/all.tar.gz")
    finally:
        machine.ask_node("ansible.builtin.file", path=scratch, state="absent")
    path = folder / f"{re.sub(r'[^a-z0-9.-]', '_', node)}-{now:%Y%m%d-%H%M%S}.tar.gz"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise GpuError(f"kubeadm_cluster_backups: {folder} cannot be made: {error.strerror}.") from error
    replace_file(str(path), archive, 0o600)
    return path
