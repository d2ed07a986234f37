"""Choosing one cluster from kubeconfigs as kubectl does, and making a control plane's own fit for the controller."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from ...module_utils._base.errors import GpuError
from ...module_utils._base.files import replace_file
from ...module_utils._base.system_facts import digest
from ...module_utils._base.values import Document

LOOPBACK = ("127.0.0.1", "localhost", "::1")
AUTHORITY = "certificate-authority-data"
PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def describe_source(path: str | None, context: str | None) -> str:
    source = f"gpu_kubeconfig ({path})" if path else "the default kubeconfig (gpu_kubeconfig is unset)"
    return source + (f" and gpu_kube_context ({context})" if context else "")


def chosen_cluster(path: str | None, context: str | None, source: str) -> Document:
    """A kubeconfig with one context, and absolute paths. Of several files, the first to name a thing wins."""
    if path and not Path(path).is_file():
        raise GpuError(f"gpu_kubeconfig is {path}, and the controller has no such file.")
    listed = [path] if path else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    files = [file for name in listed if name and (file := Path(name).expanduser().absolute()).is_file()]
    if not files:
        raise GpuError(f"No cluster can be read from {source}. There is no such file.")
    try:
        configs = [(file, yaml.safe_load(file.read_bytes()) or {}) for file in files]
        name = context or next(filter(None, (config.get("current-context") for _file, config in configs)), None)
        if not (chosen := _entry(configs, "context", name)):
            lack = f"no context {name}" if name else "no current context"
            raise GpuError(f"No cluster can be read from {source}. It has {lack}.")
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": chosen,
            **{f"{kind}s": _entry(configs, kind, chosen[0]["context"].get(kind)) for kind in ("cluster", "user")},
        }
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError):
        # Their messages may quote the file, which holds credentials.
        raise GpuError(f"No cluster can be read from {source}. It is not a kubeconfig.") from None


def _entry(configs: Sequence[tuple[Path, Document]], kind: str, name: str | None) -> list[Document]:
    for file, config in configs:
        for entry in config.get(f"{kind}s") or ():
            if entry["name"] == name:
                found = dict(entry[kind] or {})
                found |= {key: str(file.parent / found[key]) for key in PATH_KEYS if found.get(key)}
                if os.sep in (command := (found.get("exec") or {}).get("command", "")):
                    found["exec"] = {**found["exec"], "command": str(file.parent / command)}
                return [{"name": name, kind: found}]
    return []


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
        encoded = (cluster.get(AUTHORITY, "") for cluster in clusters)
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


def refresh(path: str, admin: str) -> bool:
    """Give a saved kubeconfig the administrator's new certificate, and return whether it has that user.

    Its owner may have added other clusters and users.
    """
    file, new = Path(path).expanduser().resolve(), yaml.safe_load(admin)
    config, authority = yaml.safe_load(file.read_bytes()), new["clusters"][0]["cluster"][AUTHORITY]
    clusters = {entry["name"] for entry in config["clusters"] if entry["cluster"].get(AUTHORITY) == authority}
    users = {entry["context"]["user"] for entry in config["contexts"] if entry["context"]["cluster"] in clusters}
    own = [entry for entry in config["users"] if entry["name"] in users & {new["users"][0]["name"]}]
    for entry in own:
        entry["user"] = new["users"][0]["user"]
        replace_file(str(file), yaml.safe_dump(config), 0o600)
    return bool(own)
