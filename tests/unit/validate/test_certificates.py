from datetime import timedelta

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.certificates import Certificate
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.certificates import certificate_findings
from support.api import Api, metadata

API_SERVER, KUBECONFIG = "cluster.certificates-expire", "cluster.kubeconfig-expires"


def warnings(server=None, client=None, installer="kubeadm"):
    """A certificate is given as its name, its days left and its days in all."""
    api = Api()
    if installer == "kubeadm":
        api.add("configmaps", {"metadata": metadata("kubeadm-config")})
    if installer == "hidden":
        api.refusals["kubeadm-config"] = 403

    def certificate(name, left, life):
        return Certificate(name, api.now + timedelta(days=left - life), api.now + timedelta(days=left))

    api.certificates = lambda: (server and certificate(*server), client and certificate(*client))
    return [finding.id for finding in certificate_findings(api)], api.requests


@pytest.mark.parametrize(
    ("server", "client", "installer", "expected"),
    [
        (("kube-apiserver", 29, 365), ("admin", 29, 365), "kubeadm", [API_SERVER]),
        (("kube-apiserver", 29, 365), None, "hidden", [API_SERVER]),
        (("kube-apiserver", 29, 365), None, "provider", []),
        (("gateway.example.com", 5, 90), None, "kubeadm", []),
        (("kube-apiserver", 360, 365), ("admin", 3, 365), "kubeadm", [KUBECONFIG]),
        (("kube-apiserver", 360, 365), ("single sign-on", 1, 1), "kubeadm", []),
    ],
)
def test_only_what_nobody_renews_is_warned_of(server, client, installer, expected):
    assert warnings(server, client, installer)[0] == expected


def test_certificates_with_time_left_cost_no_call():
    assert warnings(("kube-apiserver", 31, 365), ("admin", 31, 365)) == ([], [])
