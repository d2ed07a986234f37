"""The rules of an upgrade: to which version, and what is known to make it fail."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._base.errors import GpuError
from ...module_utils._facts.kubeadm import CONFIG, SYSCTL_FILE, Membership
from ...module_utils._packages.installed import KUBERNETES
from .._k8s.objects import KubeObject, labels_of
from .._k8s.versions import Version, dotted, kubelet_version, numbers
from .containerd_support import check_containerd

CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"
KUBELET_SKEW = 3  # the minor versions by which a kubelet may lag behind the API server
STRICTER = (1, 35)  # its kubelet starts neither on cgroup v1 nor with --pod-infra-container-image


def is_control_plane(node: KubeObject) -> bool:
    return CONTROL_PLANE_LABEL in labels_of(node)


def is_at(version: Version, wanted: Version) -> bool:
    """With no patch, `wanted` is met by any. A Node that has never reported a version has none to change."""
    return version[: len(wanted)] in (wanted, ())


def why_not_server(server: Version, wanted: Version) -> str | None:
    asked = f"kubeadm_cluster_version is {dotted(wanted)}, and the cluster runs {dotted(server)}."
    if server[: len(wanted)] > wanted:
        return f"{asked} Kubernetes cannot be downgraded. Set it to {dotted(server)}, or unset it."
    if wanted[1] > server[1] + 1:
        return f"{asked} No minor version may be skipped. Set it to 1.{server[1] + 1} first."
    return None


def why_not_kubelet(node: KubeObject, server: Version, wanted: Version) -> str | None:
    """Also for a Node outside the run, as the control plane must not leave it behind."""
    kubelet = kubelet_version(node)
    if kubelet[: len(wanted)] > wanted:
        return f"its kubelet is {dotted(kubelet)}, and cannot be downgraded. Raise kubeadm_cluster_version to that."
    if kubelet and server[1] < wanted[1] and wanted[1] - kubelet[1] > KUBELET_SKEW:
        return (
            f"its kubelet {dotted(kubelet)} is too old for Kubernetes {dotted(wanted)}. "
            f"Set kubeadm_cluster_version to {dotted(server)} first."
        )
    return None


def why_not_own(facts: Membership, is_head: bool) -> str | None:
    if (CONFIG if is_head else SYSCTL_FILE) in facts["files"]:
        return None
    return "the collection did not make this cluster" if is_head else "the collection did not make this host a node"


def why_not_host(facts: Membership, node: KubeObject, wanted: Version) -> Iterator[str]:
    if stranger := why_not_own(facts, is_control_plane(node)):
        yield f"{stranger}, so it upgrades none of it. Use the tool that did, and unset kubeadm_cluster_version."
        return
    if wanted >= STRICTER and not facts["has_cgroup_v2"]:
        yield (
            f"it has cgroup v1, on which the kubelet of Kubernetes {dotted(wanted)} does not start. "
            "Boot it with systemd.unified_cgroup_hierarchy=1 first."
        )
    if wanted >= STRICTER and (path := facts["file_with_pause_flag"]):
        yield f"{path} has --pod-infra-container-image, with which kubelet {dotted(wanted)} does not start. Remove it."
    try:
        containerd_warnings(node, wanted)
    except GpuError as error:
        yield str(error)
    if missing := [pattern for pattern, paths in facts["image_archives"].items() if not paths]:
        yield f"kubeadm_cluster_image_archives names {missing[0]}, and the host has no such file."
    if not is_packaged(facts):
        yield f"its {', '.join(KUBERNETES)} came from no package, so the collection cannot upgrade them."


def is_packaged(facts: Membership) -> bool:
    return all(name in facts["packages"] for name in KUBERNETES)


def containerd_warnings(node: KubeObject, wanted: Version) -> list[str]:
    """Raise for one that cannot work."""
    runtime, _separator, release = node["status"]["nodeInfo"].get("containerRuntimeVersion", "").partition("://")
    return check_containerd(list(numbers(release)), dotted(wanted)) if runtime == "containerd" else []
