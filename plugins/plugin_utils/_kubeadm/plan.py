"""What a host needs to become a node. One that is a node already is not touched."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.stored import HEADER
from ...module_utils._base.values import word
from ...module_utils._facts.kubeadm import ADMIN, CONFIG, NETWORK_MARK
from ...module_utils._packages.installed import KUBERNETES
from ...module_utils._packages.repositories import Repository
from .._hostplan.package_plan import package_job
from .._hostplan.work import Work, no_work
from .._intent.setting_types import Settings
from .config import version_of

Membership = Any  # what kubeadm_facts returns
MemberWork = Work[str, Any]

MODULES = ("overlay", "br_netfilter")
SYSCTL_FILE = "/etc/sysctl.d/90-gpufleet-kubernetes.conf"
FILES = {
    "/etc/modules-load.d/gpufleet-kubernetes.conf": HEADER + "".join(f"{name}\n" for name in MODULES),
    SYSCTL_FILE: f"{HEADER}net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
}
NEVER_RESETS = "The collection never resets a node: take it out of that cluster yourself, or out of this inventory."


def plan_member(facts: Membership, head: Membership, role: str, settings: Settings) -> MemberWork:
    """`head` has the facts of the first control-plane host. `role` is head, control-plane or worker."""
    work: MemberWork = no_work()
    _refuse_strangers(facts, head, role)
    if not facts["is_member"]:
        _plan_host(work, facts, head["server_version"] or version_of(settings))
        work["steps"]["init" if role == "head" else "join"] = (
            "start a cluster" if role == "head" else "join the cluster"
        )
    is_own = "init" in work["steps"] or CONFIG in facts["files"]
    if role == "head" and is_own and NETWORK_MARK not in facts["files"]:
        is_wanted = word(settings["kubeadm_cluster_network"]) != "none"
        work["steps"]["network"] = "apply the pod network" if is_wanted else "leave the pod network to you"
        work["details"].update(has_network=is_wanted, network_mark={NETWORK_MARK: HEADER})
    return work


def _refuse_strangers(facts: Membership, head: Membership, role: str) -> None:
    if facts["other_cluster"]:
        raise GpuError(f"it belongs to a {facts['other_cluster']} cluster. {NEVER_RESETS}")
    if role == "head" and (facts["is_member"] or facts["authority"]) and ADMIN not in facts["files"]:
        raise GpuError(f"it belongs to another cluster, and is not its control plane. {NEVER_RESETS}")
    if (facts["is_member"] or facts["authority"]) and facts["authority"] != head["authority"]:
        raise GpuError(f"it belongs to another cluster. {NEVER_RESETS}")
    if role == "head" and facts["authority"] and not facts["server_version"]:
        raise GpuError("an earlier `kubeadm init` did not finish there. Run `kubeadm reset` yourself, then run again.")
    if role == "control-plane" and not facts["is_member"]:
        raise GpuError("the role makes one control plane. Keep one host in control_plane, or use Kubespray.")


def _plan_host(work: MemberWork, facts: Membership, version: str) -> None:
    work["steps"]["kernel"] = "load and set what pod networking needs"
    work["files"] = dict(FILES)
    if facts["has_swap"]:
        work["steps"]["swap"] = "turn swap off, now and in /etc/fstab"
    _plan_packages(work, facts, version)
    work["steps"]["runtime"] = "set containerd up for Kubernetes"
    if missing := [pattern for pattern, paths in facts["image_archives"].items() if not paths]:
        raise GpuError(f"kubeadm_cluster_image_archives names {missing[0]}, and the host has no such file.")
    archives = [path for paths in facts["image_archives"].values() for path in paths]
    work["details"].update(modules=list(MODULES), sysctl_file=SYSCTL_FILE, image_archives=archives)


def _plan_packages(work: MemberWork, facts: Membership, version: str) -> None:
    """Programs that came from no package are used as they are."""
    manager, programs = facts["system"]["package_manager"], facts["programs"]
    needs_runtime = not programs["containerd"]
    if all(programs[name] for name in KUBERNETES) and not needs_runtime and not facts["packages"].keys() & KUBERNETES:
        return
    if not manager or (needs_runtime and manager != "apt"):
        raise GpuError("containerd is installed only on Debian and Ubuntu. Install it yourself, then run again.")
    folder, variable = f"/v{'.'.join(version.split('.')[:2])}/", "kubeadm_cluster_repository"
    kind, key = ("deb", "Release.key") if manager == "apt" else ("rpm", "repodata/repomd.xml.key")
    repository = Repository("kubernetes", variable, folder + kind, variable, f"{folder}{kind}/{key}")
    work["steps"]["install"] = f"install {'containerd and ' * needs_runtime}Kubernetes {version}"
    work["steps"]["hold"] = "hold Kubernetes's packages"
    work["details"]["packages"] = package_job(facts, KUBERNETES, version, [repository], ["containerd"] * needs_runtime)
