"""Renewing a control plane's certificates, and the copy of one of them in the saved kubeconfig."""

from __future__ import annotations

import time

import yaml

from ...module_utils._base.errors import GpuError
from ...module_utils._facts.kubeadm import ADMIN, MANIFESTS
from .._k8s.client import poll
from .._k8s.kubeconfig import is_saved, reachable_at, refresh, save
from .config import init_documents
from .endpoint import endpoint_of
from .machine import Machine, kubectl, read_file, run

RENEWED_LABEL = "gpufleet.cluster/renewed"
PODS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
RESTART_SECONDS = 600  # an API server takes up to a minute to stop, and the others crash and back off meanwhile


def renew(machine: Machine, node: str) -> None:
    """With the inventory's config, since the cluster's own cannot be read once they have expired."""
    facts = machine.read_membership()
    config = yaml.safe_dump_all(init_documents(machine.settings, node, False, str(facts["server_version"])))
    run(machine, "kubeadm", "certs", "renew", "all", "--config", "/dev/stdin", stdin=config)
    _restart(machine, ("etcd", *PODS) if facts["etcd_folder"] else PODS)


def refresh_kubeconfig(machine: Machine) -> str:
    """Return a sentence that says what became of it."""
    settings, admin = machine.settings, read_file(machine, ADMIN).decode()
    path, endpoint = settings["kubeadm_cluster_kubeconfig"], endpoint_of(settings)
    if not is_saved(path, machine.read_membership()["authority"]):
        address = settings["kubeadm_cluster_api_address"] or (endpoint.host if endpoint else machine.address)
        save(path, reachable_at(admin, address, always=True))
    elif not refresh(path, admin):
        return f"{path} no longer has kubeadm's user, so copy the new certificate there from {ADMIN} yourself."
    return f"{path} has the new certificate."


def _restart(machine: Machine, pods: tuple[str, ...]) -> None:
    """kubelet replaces a static pod whose file has changed. Files moved away would stay so if the run is killed."""
    mark = str(int(time.time()))
    for pod in pods:
        machine.ask_node(
            "ansible.builtin.lineinfile",
            path=f"{MANIFESTS}/{pod}.yaml",
            regexp=f"^    {RENEWED_LABEL}:",
            insertafter="^  labels:",
            firstmatch=True,
            line=f'    {RENEWED_LABEL}: "{mark}"',
        )
    readiness = "--output=jsonpath={.items[*].status.conditions[?(@.type=='Ready')].status}"

    def trouble() -> str | None:
        try:
            selector = f"--selector={RENEWED_LABEL}={mark}"
            said = kubectl(
                machine, "get", "pods", "--namespace=kube-system", "--request-timeout=10s", selector, readiness
            )
        except GpuError as error:
            return str(error)
        ready = said.split().count("True")
        return None if ready == len(pods) else f"{ready} of its {len(pods)} pods are Ready."

    if why := poll(trouble, lambda why: why is None, RESTART_SECONDS):
        raise GpuError(
            f"The certificates are renewed, and the control plane is not back after {RESTART_SECONDS} s. {why} "
            "Read `journalctl -u kubelet` there."
        )
