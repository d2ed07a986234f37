"""What the inventory asks of a kubeadm cluster, as kubeadm's own documents."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document, choice, is_unset, merged, word
from ...module_utils._runtime.runtimes import CONTAINERD
from .._intent.setting_types import Settings
from .._k8s.objects import only
from .endpoint import endpoint_of, for_other_hosts

API_VERSIONS = {
    "InitConfiguration": "kubeadm.k8s.io/v1beta4",
    "ClusterConfiguration": "kubeadm.k8s.io/v1beta4",
    "KubeletConfiguration": "kubelet.config.k8s.io/v1beta1",
    "KubeProxyConfiguration": "kubeproxy.config.k8s.io/v1alpha1",
    "JoinConfiguration": "kubeadm.k8s.io/v1beta4",
    "UpgradeConfiguration": "kubeadm.k8s.io/v1beta4",
}
HOSTS_OWN = ("JoinConfiguration", "UpgradeConfiguration")
DEFAULT_VERSION = "1.35"  # of a new cluster, and never a reason to upgrade one
FIRST_MINOR = 31  # the first to read v1beta4
FLANNEL_SUBNET = "10.244.0.0/16"
TOKEN_LIFE = "10m"
COREDNS_CHECKS = ("CoreDNSUnsupportedPlugins", "CoreDNSMigration")


def check_settings(settings: Settings) -> None:
    version_of(settings)
    cgroup_driver(settings)
    subnet = settings["kubeadm_cluster_pod_subnet"]
    try:
        ipaddress.ip_network(subnet)
    except ValueError as error:
        raise GpuError(f"kubeadm_cluster_pod_subnet: {error}. Write it like {FLANNEL_SUBNET}.") from error
    if "flannel-io/flannel/releases" in settings["kubeadm_cluster_network"] and subnet != FLANNEL_SUBNET:
        raise GpuError(
            f"Flannel's own manifest serves only {FLANNEL_SUBNET}. "
            "Unset kubeadm_cluster_pod_subnet, or point kubeadm_cluster_network at an edited copy."
        )
    for kind, fields in settings["kubeadm_cluster_config"].items():
        if kind not in API_VERSIONS or not isinstance(fields, Mapping):
            raise GpuError(f"kubeadm_cluster_config has {kind!r:.60}. It maps {', '.join(API_VERSIONS)} to mappings.")
    endpoint_of(settings)


def version_of(settings: Settings) -> str:
    return named_version(settings["kubeadm_cluster_version"]) or DEFAULT_VERSION


def named_version(value: object) -> str | None:
    if is_unset(value):
        return None
    match = re.fullmatch(r"v?(1\.([0-9]{1,4})(\.[0-9]{1,4})?)", word(value))
    if not match or int(match[2]) < FIRST_MINOR:
        raise GpuError(
            f"kubeadm_cluster_version is {value!r:.60}. Write it like '1.35' or '1.35.2', from 1.{FIRST_MINOR} on."
        )
    return match[1]


def cgroup_driver(settings: Settings) -> str:
    return choice(settings["kubeadm_cluster_cgroup_driver"], "kubeadm_cluster_cgroup_driver", ("systemd", "cgroupfs"))


def image_repository(settings: Settings) -> str:
    cluster = settings["kubeadm_cluster_config"].get("ClusterConfiguration", {})
    return str(cluster.get("imageRepository", settings["kubeadm_cluster_image_repository"]))


def network_manifest(settings: Settings) -> str | None:
    """A URL, or a path on the control plane. None leaves the pod network to the user."""
    manifest = settings["kubeadm_cluster_network"].strip()
    return None if word(manifest) == "none" else manifest


def init_documents(settings: Settings, name: str, takes_jobs: bool, version: str) -> list[Document]:
    """Given no version, kubeadm would ask the internet for one."""
    registration = {**_registration(name), "taints": []} if takes_jobs else _registration(name)
    cluster = {
        "kubernetesVersion": f"v{version}",
        "imageRepository": settings["kubeadm_cluster_image_repository"],
        "networking": {"podSubnet": settings["kubeadm_cluster_pod_subnet"]},
    }
    if endpoint := endpoint_of(settings):
        cluster["controlPlaneEndpoint"] = str(endpoint)
    by_kind: dict[str, Document] = {
        "InitConfiguration": {"bootstrapTokens": [{"ttl": TOKEN_LIFE}], "nodeRegistration": registration},
        "ClusterConfiguration": cluster,
        "KubeletConfiguration": {"cgroupDriver": cgroup_driver(settings)},
        "KubeProxyConfiguration": {},
    }
    return [_document(settings, kind, fields) for kind, fields in by_kind.items()]


def join_document(settings: Settings, name: str, join_command: str, advertised: str | None) -> Document:
    match = re.search(r"join (\S+) +--token (\S+) +--discovery-token-ca-cert-hash (\S+)", join_command)
    if not match:  # the text is not shown, as it may hold a token
        raise GpuError("The control plane gave no join command. Try `kubeadm token create --print-join-command`.")
    endpoint, token, authority = for_other_hosts(match[1], advertised), match[2], match[3]
    discovery = {"bootstrapToken": {"apiServerEndpoint": endpoint, "token": token, "caCertHashes": [authority]}}
    return _document(settings, "JoinConfiguration", {"discovery": discovery, "nodeRegistration": _registration(name)})


def upgrade_document(settings: Settings, version: str, is_head: bool) -> Document:
    """kubeadm has not kept how the node was made, and would drop its patches and add the add-ons that it lacks."""
    made = settings["kubeadm_cluster_config"].get("InitConfiguration" if is_head else "JoinConfiguration", {})
    fields = only(made, "patches") | only(made.get("nodeRegistration", {}), "ignorePreflightErrors", "imagePullPolicy")
    if is_head:
        skipped = [phase for phase in made.get("skipPhases", ()) if phase.startswith("addon")]
        # CreateJob's pod tolerates no taint of a GPU node or a roll. CoreDNS is checked even where it was left out.
        ignored = ["CreateJob", *(COREDNS_CHECKS if {"addon", "addon/coredns"} & set(skipped) else ())]
        given = list(fields.get("ignorePreflightErrors", ()))
        fields |= {
            "kubernetesVersion": f"v{version}",
            "skipPhases": skipped,
            "ignorePreflightErrors": given if "all" in given else given + ignored,
        }
    return _document(
        settings, "UpgradeConfiguration", {"apply" if is_head else "node": fields, **only(made, "timeouts")}
    )


def _registration(name: str) -> Document:
    return {"name": name, "criSocket": f"unix://{CONTAINERD.socket}"}


def _document(settings: Settings, kind: str, fields: Document) -> Document:
    own = {"apiVersion": API_VERSIONS[kind], "kind": kind, **fields}
    return merged(own, settings["kubeadm_cluster_config"].get(kind, {}))
