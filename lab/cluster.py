"""Form a cluster from booted nodes, with the collection's own role."""

import json
from pathlib import Path

from lab import layout
from lab.fleet import Node
from lab.process import run, wait_until, write


def kubectl(*arguments: str, stdin: str = "") -> str:
    return run(layout.CONDA / "bin/kubectl", "--kubeconfig", layout.KUBECONFIG, *arguments, stdin=stdin)


def helm(*arguments: str | Path, stdin: str = "") -> str:
    return run(layout.CONDA / "bin/helm", "--kubeconfig", layout.KUBECONFIG, *arguments, stdin=stdin)


def form(control: Node, nodes: list[Node]) -> None:
    inventory = layout.STATE / "nodes.json"
    hosts = {node.name: {"ansible_port": node.ssh_port} for node in nodes}
    write(inventory, json.dumps({"all": {"hosts": hosts}, "control_plane": {"hosts": {control.name: {}}}}))
    settings = f"ANSIBLE_COLLECTIONS_PATH={layout.PROJECT}/collections", f"ANSIBLE_CONFIG={layout.PROJECT}/ansible.cfg"
    run("env", *settings, layout.VENV_BIN / "ansible-playbook", "-i", inventory, layout.SOURCE / "form.yml")
    # With a loopback address, this file also works on the host, for a run that borrows it.
    control.run(f"sed -i s/{control.address}/127.0.0.1/ /etc/kubernetes/admin.conf")
    wait_for(nodes)


def wait_for(nodes: list[Node]) -> None:
    for node in nodes:
        _wait_for_kube_proxy(node)
    wait_until(lambda: _ready_nodes() == len(nodes), "the nodes to be Ready")
    kubectl("-n", "kube-system", "rollout", "status", "daemonset/kube-proxy", "--timeout=120s")


def _wait_for_kube_proxy(node: Node) -> None:
    """A restored cluster's objects say Ready from the start. Only a kube-proxy that runs now writes this rule."""
    rules = "iptables -t nat -S KUBE-SERVICES"
    wait_until(lambda: "default/kubernetes" in node.run(rules), f"kube-proxy on {node.name}")


def _ready_nodes() -> int:
    nodes = json.loads(kubectl("get", "nodes", "-o", "json"))["items"]
    return sum(not any("not-ready" in taint["key"] for taint in node["spec"].get("taints", ())) for node in nodes)
