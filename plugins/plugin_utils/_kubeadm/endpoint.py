"""The stable address of a cluster's API server."""

from __future__ import annotations

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from ...module_utils._base.errors import GpuError
from ...module_utils._facts.kubeadm import Membership, is_loopback
from .._intent.setting_types import Settings

DNS_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*")


class Endpoint(NamedTuple):
    host: str
    port: int | None  # None leaves it to kubeadm, which takes the API server's own

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def endpoint_of(settings: Settings) -> Endpoint | None:
    text = settings["kubeadm_cluster_endpoint"]
    if text is None:
        return None
    if not (endpoint := _parse(text)):
        raise GpuError("kubeadm_cluster_endpoint is no address. Write it like api.example.com or 192.0.2.10:6443.")
    in_config = settings["kubeadm_cluster_config"].get("ClusterConfiguration", {}).get("controlPlaneEndpoint")
    if in_config is not None and _parse(str(in_config)) != endpoint:
        raise GpuError("kubeadm_cluster_endpoint and kubeadm_cluster_config's controlPlaneEndpoint differ. Keep one.")
    return endpoint


def check_endpoint(endpoint: Endpoint, facts: Membership, head: Membership) -> None:
    actual = _parse(head["api_server"] or "")
    if actual and (actual.host != endpoint.host or endpoint.port not in (None, actual.port)):
        raise GpuError(
            f"kubeadm_cluster_endpoint is {endpoint}, and the cluster was formed with {actual}. The collection "
            "cannot change that afterwards. Unset the variable."
        )
    if facts["unknown_names"]:
        raise GpuError(
            f"it cannot resolve {endpoint.host}, which is kubeadm_cluster_endpoint. Add that name to DNS or to the "
            "hosts' /etc/hosts, with the control plane's address."
        )


def for_other_hosts(address: str, advertised: str | None) -> str:
    """kubeadm's join command has the address in admin.conf, which may have been edited to a loopback one."""
    endpoint = _parse(address)
    return (
        str(endpoint._replace(host=advertised)) if endpoint and advertised and is_loopback(endpoint.host) else address
    )


def refuse_loopback(settings: Settings, facts: Membership, head: Membership) -> None:
    """For a host that is to join. Its kubelet gets the cluster's own address, whichever one it joins by."""
    in_config = settings["kubeadm_cluster_config"].get("ClusterConfiguration", {}).get("controlPlaneEndpoint")
    endpoint = endpoint_of(settings) or _parse(str(in_config or ""))
    if endpoint and (is_loopback(endpoint.host) or endpoint.host in facts["loopback_names"]):
        raise GpuError(
            f"the cluster's endpoint {endpoint.host} is a loopback address on this host, so it would not find the "
            "control plane. Give kubeadm_cluster_endpoint an address or a name that leads there from every host."
        )
    if not endpoint and is_loopback(head["advertised_address"] or ""):
        raise GpuError(f"the control plane advertises {head['advertised_address']}, which no other host can reach.")


def _parse(text: str) -> Endpoint | None:
    address = text.strip().lower().removeprefix("https://").removesuffix("/")
    if _is_ip_address(address):
        return Endpoint(address, None)
    try:
        parts = urlsplit(f"//{address}")
        host, port = (parts.hostname or "").removesuffix("."), parts.port
    except ValueError:
        return None
    is_host = _is_ip_address(host) or (DNS_NAME.fullmatch(host) and not host.rpartition(".")[2].isdigit())
    return Endpoint(host, port) if is_host and parts.netloc == address and "@" not in address and port != 0 else None


def _is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
