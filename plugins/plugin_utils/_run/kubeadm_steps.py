"""The steps of a turn that have kubeadm change the host."""

from __future__ import annotations

import json
import time

from ...module_utils._base.errors import GpuError
from ...module_utils._packages.installed import KUBERNETES
from .._cluster.disruption import card_use
from .._cluster.turn import Turn
from .._k8s.client import poll
from .._k8s.objects import is_node_ready
from .._k8s.versions import dotted, kubelet_version, numbers, server_version
from .._kubeadm import certificates
from .._kubeadm.backup import save_backup
from .._kubeadm.config import upgrade_document
from .._kubeadm.machine import run
from .._kubeadm.plan import kubernetes_job
from .context import Context, Host, Result

CHANGED: Result = {"changed": True}
SETTLED_SECONDS = 30  # a new kubelet may restart the API server, and only after its Node is Ready
FIRST_WITH_PHASES = (1, 32)


def back_up(context: Context, host: Host, turn: Turn) -> Result:
    """etcd is asked through the API server, so only where the run has found that."""
    facts = host.read_membership()
    with_etcd = bool(turn.node and facts["etcd_folder"])
    path = save_backup(host, _node_name(context, host, turn), with_etcd)
    context.say(f"{host.host_name}: the control plane's backup is in {path}")
    context.journal.update(context.journal.subject(host.host_name), evidence=[str(path)])
    return CHANGED


def check_upgrade(context: Context, host: Host, turn: Turn) -> Result:
    """While the control plane still serves. The checks also pull its new images."""
    version = str(turn.kubernetes)
    _install_kubeadm(host, version)
    if numbers(version) >= FIRST_WITH_PHASES:
        _upgrade(host, version, "apply", "phase", "preflight", "--yes")
    return CHANGED


def upgrade_with_kubeadm(context: Context, host: Host, turn: Turn) -> Result:
    version = str(turn.kubernetes)
    if turn.goes_first:
        _upgrade(host, version, "apply", "--yes")
        context.say(certificates.refresh_kubeconfig(host))  # the upgrade has renewed them
        return CHANGED
    if (server := server_version(context.kube)) < numbers(version):
        raise GpuError(f"The control plane runs {dotted(server)}, and no kubelet may be newer. Run again.")
    _install_kubeadm(host, version)
    _upgrade(host, version, "node")
    return CHANGED


def upgrade_kubelet(context: Context, host: Host, turn: Turn) -> Result:
    """Last, so that a Node that reports the new version has had all of its upgrade."""
    version, seconds = str(turn.kubernetes), context.run.survey(host.host_name)["reboot_timeout"]
    host.install_kubernetes(kubernetes_job(host.read_membership(), KUBERNETES, version))
    host.ask_node("ansible.builtin.systemd_service", name="kubelet", state="restarted", daemon_reload=True)

    answers_since = time.monotonic()

    def trouble() -> str | None:
        nonlocal answers_since
        try:
            context.kube.text("GET", "/readyz", retry=False)
            node = context.control.read(turn.node)
        except GpuError as error:
            answers_since = time.monotonic()
            return str(error)
        if turn.goes_first and time.monotonic() < answers_since + SETTLED_SECONDS:
            return "The API server keeps restarting."
        if (running := dotted(kubelet_version(node))) != version:
            return f"Its Node still says {running}."
        return None if is_node_ready(node) else "Its Node is not Ready."

    if why := poll(trouble, lambda why: why is None, seconds):
        raise GpuError(
            f"kubelet {version} is not up after {seconds} s (gpu_reboot_timeout). {why} "
            "Read `journalctl -u kubelet` there."
        )
    return CHANGED


def renew_certificates(context: Context, host: Host, turn: Turn) -> Result:
    certificates.renew(host, _node_name(context, host, turn))
    context.say(f"{host.host_name}: the certificates are renewed. {certificates.refresh_kubeconfig(host)}")
    return CHANGED


def reset_node(context: Context, host: Host, turn: Turn) -> Result:
    """Before its Node is deleted, or its kubelet would register again."""
    if not context.is_preview:
        # Other nodes' turns have come between its drain and this.
        context.roll().require_cordon(turn)
        if turn.drain != "evict" and any(card_use(host.read_facts())):
            raise GpuError("Its cards are in use again, so it is not reset. Run again.")
        run(host, "kubeadm", "reset", "--force")
        context.control.delete(turn.node, turn.uid)
    return CHANGED


def _install_kubeadm(host: Host, version: str) -> None:
    facts = host.read_membership()
    for archive in (path for paths in facts["image_archives"].values() for path in paths):
        run(host, "ctr", "--namespace", "k8s.io", "images", "import", archive)
    host.install_kubernetes(kubernetes_job(facts, ["kubeadm"], version))


def _upgrade(host: Host, version: str, *command: str) -> None:
    config = json.dumps(upgrade_document(host.settings, version, is_head=command[0] == "apply"))
    run(host, "kubeadm", "upgrade", *command, "--config", "/dev/stdin", stdin=config)


def _node_name(context: Context, host: Host, turn: Turn) -> str:
    survey = context.run.survey(host.host_name)
    return turn.node or survey["node_name"] or survey["facts"]["system"]["hostname"].lower()
