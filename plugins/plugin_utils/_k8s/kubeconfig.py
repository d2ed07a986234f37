"""A control plane's own kubeconfig, made fit for the controller."""

from __future__ import annotations

import base64
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from ...module_utils._base.errors import GpuError
from ...module_utils._base.system_facts import digest
from .connection import LOOPBACK


def reachable_at(kubeconfig: str, address: str, always: bool = False) -> str:
    """k3s, RKE2, MicroK8s, k0s and Kubespray write a loopback address, which means another machine here."""
    config = yaml.safe_load(kubeconfig)
    for cluster in (entry["cluster"] for entry in config["clusters"]):
        server = urlsplit(cluster["server"])
        if always or (server.hostname in LOOPBACK and address not in LOOPBACK):
            host = f"[{address}]" if ":" in address else address
            # Every API server's certificate has this name, whichever addresses it lists.
            cluster.update({"server": f"https://{host}:{server.port or 443}", "tls-server-name": "kubernetes"})
    return str(yaml.safe_dump(config))


def is_saved(path: str, authority: str | None) -> bool:
    """Whether the file is there for the cluster with this authority. Any other file is refused."""
    file = Path(path).expanduser()
    if not file.exists():
        return False
    try:
        clusters = (entry["cluster"] for entry in yaml.safe_load(file.read_bytes())["clusters"])
        encoded = (cluster.get("certificate-authority-data", "") for cluster in clusters)
        if authority in {digest(base64.b64decode(data).decode().strip()) for data in encoded}:
            return True
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        pass
    raise GpuError(
        f"{file} is not this cluster's kubeconfig, and is never overwritten. "
        "Move it, or set kubeadm_cluster_kubeconfig to another path. Nothing was changed."
    )


def save(path: str, kubeconfig: str) -> None:
    file = Path(path).expanduser()
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.touch(0o600, exist_ok=False)
        file.write_text(kubeconfig)
    except OSError as error:
        raise GpuError(f"kubeadm_cluster_kubeconfig: {file} cannot be written: {error.strerror}.") from error
