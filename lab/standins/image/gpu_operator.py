"""The GPU Operator's labelling of Nodes, and its validator. The stand-in chart makes the DaemonSets."""

import os
import subprocess
import time
from pathlib import Path

from . import kube, machine

DEPLOY = "nvidia.com/gpu.deploy."
OPERANDS = ("driver", "container-toolkit", "device-plugin", "gpu-feature-discovery", "operator-validator")
MIG_LAYOUT = "nvidia.com/mig.config"
VALIDATIONS = Path("/run/nvidia/validations")


def label_nodes(_arguments: list[str]) -> None:
    while True:
        policies = kube.call("GET", "/apis/nvidia.com/v1/clusterpolicies") or {"items": []}
        for policy in policies["items"]:
            for node in (kube.call("GET", "/api/v1/nodes") or {}).get("items", ()):
                if changes := missing_labels(node["metadata"]["labels"], policy["spec"]):
                    metadata = {"labels": changes, "resourceVersion": node["metadata"]["resourceVersion"]}
                    kube.call("PATCH", f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": metadata})
        time.sleep(2)


def missing_labels(labels: dict[str, str], policy: machine.Record) -> dict[str, str | None]:
    """As upstream, a label that has any value is left alone."""
    if labels.get("feature.node.kubernetes.io/pci-10de.present") != "true":
        return {}
    wanted = {"nvidia.com/gpu.present": "true"}
    is_left_out = labels.get(f"{DEPLOY}operands") == "false"
    if not is_left_out:
        wanted |= {DEPLOY + operand: "true" for operand in OPERANDS}
    if labels.get("nvidia.com/mig.capable") == "true" and not is_left_out:
        wanted[f"{DEPLOY}mig-manager"] = "true"
        manager = policy["migManager"]
        if manager["enabled"] and manager["config"]["default"] == "all-disabled":
            wanted[MIG_LAYOUT] = "all-disabled"
    removed = [key for key in labels if is_left_out and key.startswith(DEPLOY) and key != f"{DEPLOY}operands"]
    return dict.fromkeys(removed) | {key: value for key, value in wanted.items() if not labels.get(key)}


def validate(arguments: list[str]) -> None:
    """One step, which leaves a file for the pods that wait for it. With `await`, wait for that file."""
    if arguments[0] == "await":
        while not (VALIDATIONS / "toolkit-ready").exists():
            print("waiting for nvidia container stack to be setup")
            time.sleep(1)
        return
    if arguments[0] == "forget":
        for file in VALIDATIONS.glob("*-ready"):
            file.unlink()
        return
    while not _passes(arguments[0]):
        time.sleep(1)
    (VALIDATIONS / f"{arguments[0]}-ready").touch()


def _passes(step: str) -> bool:
    if step == "plugin":
        node = kube.call("GET", f"/api/v1/nodes/{os.environ['NODE_NAME']}") or {}
        return any(name.startswith("nvidia.com/") for name in node.get("status", {}).get("capacity", ()))
    if step == "driver":
        return Path("/host/var/lib/gpu-sim/driver_version").exists()
    return subprocess.run(["nvidia-smi", "-L"], check=False).returncode == 0
