"""What a host needs to become a node. One that is a node already keeps all that it runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict, cast

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._base.stored import HEADER
from ...module_utils._facts.kubeadm import ADMIN, CONFIG, NETWORK_MARK, SWAP_DROP_IN, SYSCTL_FILE, Membership
from ...module_utils._packages.installed import KUBERNETES
from ...module_utils._packages.repositories import KUBERNETES_KEYS, Repository
from .._hostplan.package_plan import PackageJob, package_job
from .._hostplan.work import Work, no_work
from .._intent.setting_types import Settings
from .config import cgroup_driver, network_manifest, version_of
from .containerd_support import check_containerd
from .endpoint import check_endpoint, endpoint_of, refuse_loopback

Role = Literal["head", "control-plane", "worker"]  # the head is the first host of the control plane
MemberStep = Literal["kernel", "swap", "swap-at-boot", "install", "hold", "runtime", "init", "join", "network"]


class MemberDetails(TypedDict, total=False):
    packages: PackageJob
    version: str  # of Kubernetes
    modules: list[str]
    sysctl_file: str
    swap_files: dict[str, str]
    image_archives: list[str]
    warnings: list[str]


MemberWork = Work[MemberStep, MemberDetails]

MODULES = ("overlay", "br_netfilter")
FILES = {
    "/etc/modules-load.d/gpufleet-kubernetes.conf": HEADER + "".join(f"{name}\n" for name in MODULES),
    SYSCTL_FILE: f"{HEADER}net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
}
# fstab is not the only source of swap: systemd turns on zram, and a GPT disk's swap partitions, by itself.
SWAP_FILES = {SWAP_DROP_IN: f"{HEADER}[Service]\nExecStartPre=-swapoff --all\n"}
SELINUX = "SELinux is enforcing, and kubeadm asks for permissive mode. Pods that use the host's files may be denied."
TAKE_IT_OUT = "Take it out of that cluster yourself, or out of this inventory."


def plan_member(facts: Membership, head: Membership, role: Role, settings: Settings) -> MemberWork:
    work: MemberWork = no_work()
    steps = work["steps"]
    _refuse_strangers(facts, head, role)
    if endpoint := endpoint_of(settings):
        check_endpoint(endpoint, facts, head)
    _plan_swap(work, facts)
    if not facts["is_member"]:
        _refuse_other_cgroup_driver(head, settings)
        _refuse_firewall(facts, settings)
        _plan_host(work, facts, head["server_version"] or version_of(settings))
        if role == "head":
            steps["init"] = f"start a cluster at {endpoint}" if endpoint else "start a cluster"
        else:
            refuse_loopback(settings, facts, head)
            steps["join"] = "join the cluster"
    is_own_cluster = "init" in steps or CONFIG in facts["files"]
    if role == "head" and is_own_cluster and NETWORK_MARK not in facts["files"]:
        steps["network"] = "apply the pod network" if network_manifest(settings) else "leave the pod network to you"
    return work


def kubernetes_job(facts: Membership, names: Sequence[str], version: str, others: Sequence[str] = ()) -> PackageJob:
    """Each minor version has a repository of its own, which replaces the one before."""
    manager, variable = str(facts["system"]["package_manager"]), "kubeadm_cluster_repository"
    folder = f"/v{'.'.join(version.split('.')[:2])}/{'deb' if manager == 'apt' else 'rpm'}"
    repository = Repository("kubernetes", variable, folder, variable, f"{folder}/{KUBERNETES_KEYS[manager]}")
    record = cast(NodeRecord, facts)  # it has the parts of one that a package job reads
    return package_job(record, names, version, [repository], others)


def _refuse_strangers(facts: Membership, head: Membership, role: Role) -> None:
    has_a_cluster = facts["is_member"] or facts["authority"]
    if facts["other_cluster"]:
        raise GpuError(f"it belongs to a {facts['other_cluster']} cluster. {TAKE_IT_OUT}")
    if role == "head" and has_a_cluster and ADMIN not in facts["files"]:
        raise GpuError(f"it belongs to another cluster, and is not its control plane. {TAKE_IT_OUT}")
    if has_a_cluster and facts["authority"] != head["authority"]:
        raise GpuError(f"it belongs to another cluster. {TAKE_IT_OUT}")
    if role == "head" and facts["authority"] and not facts["server_version"]:
        raise GpuError("an earlier `kubeadm init` did not finish there. Run `kubeadm reset` yourself, then run again.")
    if role == "control-plane" and not facts["is_member"]:
        raise GpuError("the role makes one control plane. Keep one host in control_plane, or use Kubespray.")


def _refuse_other_cgroup_driver(head: Membership, settings: Settings) -> None:
    """A node that joins gets kubelet's config from the cluster."""
    if head["is_member"] and head["cgroup_driver"] not in (None, cgroup_driver(settings)):
        raise GpuError(
            f"kubeadm_cluster_cgroup_driver is {cgroup_driver(settings)}, and the cluster's kubelets use "
            f"{head['cgroup_driver']}. Set it to {head['cgroup_driver']}."
        )


def _refuse_firewall(facts: Membership, settings: Settings) -> None:
    if facts["firewall"] and not settings["kubeadm_cluster_firewall_is_open"]:
        raise GpuError(
            f"{facts['firewall']} is on, and would cut the cluster apart. Turn it off. Or open 6443/tcp on the control "
            "plane, 10250/tcp and Flannel's 8472/udp on every host, let it forward the pods' subnet, and set "
            "kubeadm_cluster_firewall_is_open: true."
        )


def _plan_swap(work: MemberWork, facts: Membership) -> None:
    """kubelet does not start beside swap, unless its owner has set it up for that."""
    is_foreign_node = facts["is_member"] and SYSCTL_FILE not in facts["files"]
    runs_with_swap = facts["is_member"] and facts["has_swap"] and facts["is_kubelet_running"]
    if is_foreign_node or runs_with_swap:
        return
    if facts["has_swap"]:
        work["steps"]["swap"] = "turn swap off, now and in /etc/fstab"
    if SWAP_DROP_IN not in facts["files"]:
        work["steps"]["swap-at-boot"] = "turn off any swap that a boot brings back, before kubelet starts"
        work["details"]["swap_files"] = SWAP_FILES


def _plan_host(work: MemberWork, facts: Membership, version: str) -> None:
    work["steps"]["kernel"] = "load and set what pod networking needs"
    work["files"] = dict(FILES)
    _plan_packages(work, facts, version)
    work["steps"]["runtime"] = "set containerd up for Kubernetes, and restart it"
    if missing := [pattern for pattern, paths in facts["image_archives"].items() if not paths]:
        raise GpuError(f"kubeadm_cluster_image_archives names {missing[0]}, and the host has no such file.")
    work["details"].update(
        {
            "version": version,
            "modules": list(MODULES),
            "sysctl_file": SYSCTL_FILE,
            "image_archives": [path for paths in facts["image_archives"].values() for path in paths],
            "warnings": [
                *check_containerd(facts["containerd_release"], version),
                *[SELINUX] * facts["enforces_selinux"],
            ],
        }
    )


def _plan_packages(work: MemberWork, facts: Membership, version: str) -> None:
    """Programs that came from no package are used as they are."""
    manager, programs = facts["system"]["package_manager"], facts["programs"]
    others = [] if programs["containerd"] else ["containerd"]
    is_unpackaged = all(programs[name] for name in KUBERNETES) and not facts["packages"].keys() & KUBERNETES
    if not facts["has_bridge_filter"] and (manager != "dnf" or is_unpackaged):
        raise GpuError("its kernel lacks the module br_netfilter. Install the package of that kernel's extra modules.")
    if is_unpackaged and not others:
        return
    if not manager or (others and manager != "apt"):
        raise GpuError("containerd is installed only on Debian and Ubuntu. Install it yourself, then run again.")
    if not facts["has_bridge_filter"]:  # the bare name would bring a new kernel
        release, _plus, variant = facts["system"]["kernel"].partition("+")
        others.append(f"kernel{variant and '-'}{variant}-modules-extra-{release}")
    work["steps"]["install"] = f"install {' and '.join([*others, 'Kubernetes'])} {version}"
    work["steps"]["hold"] = "hold Kubernetes's packages"
    work["details"]["packages"] = kubernetes_job(facts, KUBERNETES, version, others)
