"""Which containerd a version of Kubernetes needs."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError

FIRST_TO_NEED_CONTAINERD_2 = 38  # its kubelet must ask the runtime for the cgroup driver, which containerd 1 cannot say
# By Kubernetes's minor version, from containerd's RELEASES.md.
OLDEST_RECOMMENDED = {32: [1, 6, 36], 34: [1, 6, 39], 35: [1, 7, 28], 36: [2, 2, 0]}


def check_containerd(release: list[int], kubernetes: str) -> list[str]:
    """Refuse a containerd that cannot work, and return a warning for one that is only not recommended."""
    minor = int(kubernetes.split(".")[1])
    if not release:
        return []
    if minor >= FIRST_TO_NEED_CONTAINERD_2 and release < [2]:
        raise GpuError(
            f"Kubernetes {kubernetes} needs containerd 2, and this host has or would get {_dotted(release)}. "
            "Install containerd 2 yourself, or set kubeadm_cluster_version to "
            f"1.{FIRST_TO_NEED_CONTAINERD_2 - 1} or lower."
        )
    oldest = max((oldest for first, oldest in OLDEST_RECOMMENDED.items() if first <= minor), default=release)
    if release >= oldest:
        return []
    return [
        f"containerd {_dotted(release)} is older than the {_dotted(oldest)} that its makers recommend for Kubernetes "
        f"1.{minor}. To use a newer one, install it before this run."
    ]


def _dotted(release: list[int]) -> str:
    return ".".join(map(str, release))
