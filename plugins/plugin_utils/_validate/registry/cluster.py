"""Findings about the cluster as a whole. Each is listed under every node."""

from .entry import Entry, Section

CLUSTER = Section(
    "The cluster",
    {
        "cluster.certificates-expire": Entry(
            "The certificates of a cluster that kubeadm made expire within 30 days. They last a year, and only an "
            "upgrade or a renewal extends them.",
            "If the collection made the cluster, run maintain.yml with gpu_maintenance=renew-certificates. Otherwise "
            "run `kubeadm certs renew all` on each control plane, restart its static pods, and copy its admin.conf.",
            "warning",
        ),
        "cluster.kubeconfig-expires": Entry(
            "The client certificate in the kubeconfig that this run used expires within 30 days.",
            "Get a new kubeconfig. If site.yml saved this one, delete it and run site.yml, which saves it anew.",
            "warning",
        ),
    },
)
