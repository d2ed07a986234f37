"""Certificates that nobody renews by themselves, and that end soon."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta

from ..._k8s.certificates import Certificate
from ..._k8s.client import ApiError, Kube
from ..finding import Finding

NOTICE = timedelta(days=30)
SHORT_LIFE = timedelta(days=90)  # whatever issues a certificate for so short a time also renews it
KUBEADM_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"


def certificate_findings(kube: Kube) -> Iterator[Finding]:
    """kubeadm issues and renews a control plane's certificates together, so the API server's stands for all."""
    server, client = kube.certificates()
    if server and server.name == "kube-apiserver" and _ends_soon(server, kube.now) and _may_be_kubeadm(kube):
        message = f"the API server's certificate expires on {server.expires:%Y-%m-%d}, and the cluster then stops"
        yield Finding("cluster.certificates-expire", message, found=server.expires.isoformat())
    elif client and _ends_soon(client, kube.now) and client.expires - client.starts > SHORT_LIFE:
        message = f"the kubeconfig's certificate expires on {client.expires:%Y-%m-%d}"
        yield Finding("cluster.kubeconfig-expires", message, found=client.expires.isoformat())


def _ends_soon(certificate: Certificate, now: datetime) -> bool:
    return certificate.expires - now < NOTICE


def _may_be_kubeadm(kube: Kube) -> bool:
    """A provider's control plane has certificates of the same name, and renews them."""
    try:
        return kube.get(KUBEADM_CONFIG) is not None
    except ApiError:
        return True
