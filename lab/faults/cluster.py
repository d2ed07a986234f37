"""Faults of the runtime, the plugin, GFD and NFD."""

import json
from functools import partial

from lab import layout
from lab.cluster import kubectl
from lab.faults.fault import ClusterFault, Fault, switch
from lab.faults.objects import GFD, NAMESPACE, PLUGIN, install, pods_with, put_back, replace_pods, set_aside, uninstall
from lab.fleet import Node

RESTART = "systemctl restart containerd"
DROP_INS = "/run/systemd/system/containerd.service.d"
CONFIG = "/etc/containerd/config.toml"
RUNTIME = "/usr/bin/nvidia-container-runtime"
TAINT = "lab/maintenance=true:NoExecute"
RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "nvidia", "labels": {"app.kubernetes.io/managed-by": "gpufleet.cluster"}},
    "handler": "nvidia",
}


def _name_unknown_config(node: Node) -> None:
    set_aside(node, "labels", {"nvidia.com/device-plugin.config": "config0"})


def _name_known_config(node: Node) -> None:
    put_back(node)
    replace_pods(node, PLUGIN, GFD)


def _lose_image(container: str) -> ClusterFault:
    image = f"{container}={layout.REGISTRY}/missing:1"
    return ClusterFault(
        lambda node: kubectl("-n", NAMESPACE, "set", "image", *pods_with(node, container), image),
        lambda node: replace_pods(node, container),
    )


def _enforce(level: str, node: Node) -> None:
    kubectl("label", "--overwrite", "namespace", NAMESPACE, f"pod-security.kubernetes.io/enforce={level}")
    replace_pods(node, PLUGIN)
    # Any change to a DaemonSet ends its controller's back-off.
    kubectl("-n", NAMESPACE, "annotate", "--overwrite", "daemonsets", "--all", f"lab/pod-security={level}")


def _refuse_sandboxes(node: Node) -> None:
    refusal = """case "$*" in *" create "*) echo "the lab was told to refuse" >&2; exit 1;; esac"""
    node.run(f"cp -p {RUNTIME} /root/runtime && sed -i '1a {refusal}' {RUNTIME}")
    replace_pods(node, PLUGIN)


def _allow_sandboxes(node: Node) -> None:
    node.run(f"mv /root/runtime {RUNTIME}")
    replace_pods(node, PLUGIN)


def _remove_second_plugin(node: Node) -> None:
    uninstall(node, "static")
    replace_pods(node, PLUGIN)


def _scale_nfd_master(replicas: int) -> None:
    deployments = kubectl("-n", NAMESPACE, "get", "deployments", "-o", "name").split()
    masters = [name for name in deployments if name.endswith("-master")]
    kubectl("-n", NAMESPACE, "scale", f"--replicas={replicas}", *masters)


def _stop_nfd_master(node: Node) -> None:
    _scale_nfd_master(0)
    kubectl("-n", NAMESPACE, "delete", "pods", "--ignore-not-found", "-l", "role=master")
    kubectl("label", "node", node.name, "nvidia.com/gpu.product-")


FAULTS: dict[str, Fault | ClusterFault] = {
    "handler-missing": Fault(
        f"cp {CONFIG} /root/config.toml && sed -i 's/runtimes.nvidia/runtimes.gone/; /default_runtime_name/d' {CONFIG}"
        f" && {RESTART}",
        f"cp /root/config.toml {CONFIG} && {RESTART}",
    ),
    "containerd-rejects-handler": Fault(
        f"mkdir -p {DROP_INS}"
        f" && printf '[Service]\\nExecStartPre=/bin/sh -c \"! grep -q nvidia {CONFIG}\"\\n' > {DROP_INS}/fault.conf"
        " && systemctl daemon-reload",
        f"rm -r {DROP_INS} && systemctl daemon-reload",
    ),
    "plugin-stopped": switch("plugin-crashes", "nvidia-device-plugin"),
    "sharing-ignored": switch("plugin-ignores-sharing", "nvidia-device-plugin"),
    "gfd-silent": switch("gfd-publishes-nothing", "gpu-feature-discovery"),
    "config-label-unknown": ClusterFault(_name_unknown_config, _name_known_config),
    "release-label-missing": ClusterFault(
        lambda node: set_aside(node, "labels", {"gpufleet.cluster/release": None}), put_back
    ),
    "node-tainted": ClusterFault(
        lambda node: kubectl("taint", "node", node.name, TAINT),
        lambda node: kubectl("taint", "node", node.name, f"{TAINT}-"),
    ),
    "pod-security-enforced": ClusterFault(partial(_enforce, "baseline"), partial(_enforce, "privileged")),
    "plugin-image-missing": _lose_image(PLUGIN),
    "gfd-image-missing": _lose_image(GFD),
    "sandbox-refused": ClusterFault(_refuse_sandboxes, _allow_sandboxes),
    "second-plugin": ClusterFault(lambda node: install(node, "static"), _remove_second_plugin),
    "nfd-master-stopped": ClusterFault(_stop_nfd_master, lambda _node: _scale_nfd_master(1)),
    "runtime-class-missing": ClusterFault(
        lambda _node: kubectl("delete", "runtimeclass", "nvidia"),
        lambda _node: kubectl("create", "-f", "-", stdin=json.dumps(RUNTIME_CLASS)),
    ),
}
