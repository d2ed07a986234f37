"""nvidia-mig-manager: give the cards the layout that the Node's label names. As upstream, it drains no job."""

import os
import subprocess
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

import yaml

from . import Refused, kube, machine
from .gpu_operator import DEPLOY, MIG_LAYOUT

CONFIG = Path("/mig-parted-config/config.yaml")
HOST = Path("/host")
CLIENTS = (f"{DEPLOY}device-plugin", f"{DEPLOY}gpu-feature-discovery")
# Upstream makes more of them from the cards, where the ClusterPolicy names no ConfigMap.
BUILT_IN: machine.Record = {"all-disabled": [{"devices": "all", "mig-enabled": False}]}


def main(_arguments: list[str]) -> None:
    """It acts when it starts and when the label changes. An earlier `success` stays until it has."""
    seen = ""
    while True:
        node = kube.call("GET", f"/api/v1/nodes/{os.environ['NODE_NAME']}")
        if node and (name := node["metadata"]["labels"].get(MIG_LAYOUT, "")) not in ("", seen):
            seen = name
            try:
                _reconfigure(name, node["metadata"]["labels"])
            except Refused as error:
                print(f"Error: {error}")
                _label({f"{MIG_LAYOUT}.state": "failed"})
            else:
                _label({f"{MIG_LAYOUT}.state": "success"})
        time.sleep(1)


def _reconfigure(name: str, labels: dict[str, str]) -> None:
    configs = yaml.safe_load(CONFIG.read_text())["mig-configs"] if CONFIG.exists() else BUILT_IN
    if name not in configs:
        raise Refused(f"selected mig-config not present: {name}")
    changing, changes_mode = {}, False
    for index, gpu in enumerate(machine.read(HOST)["gpus"]):
        entry = next((entry for entry in configs[name] if entry["devices"] == "all" or index in entry["devices"]), None)
        if entry is None:
            raise Refused("not all GPUs match the specified config")
        wanted = entry["mig-enabled"], Counter(entry.get("mig-devices", {}))
        if wanted != (gpu["mig_enabled"], Counter(device["profile"] for device in gpu["mig_devices"])):
            changing[str(index)] = wanted
            changes_mode |= entry["mig-enabled"] != gpu["mig_enabled"]
    if not changing:
        return
    running = [client for client in CLIENTS if labels.get(client) != "false"]
    _label({f"{MIG_LAYOUT}.state": "pending", **dict.fromkeys(running, "paused-for-mig-change")})
    time.sleep(5 if running else 0)
    try:
        for card, (is_enabled, profiles) in changing.items():
            _apply(card, is_enabled, profiles)
    finally:
        if changes_mode:  # upstream keeps kubelet stopped throughout
            restart = ["chroot", str(HOST), "systemctl", "restart", "kubelet"]
            subprocess.run(restart, env={**os.environ, "SYSTEMD_IGNORE_CHROOT": "1"}, check=True)
        _label(dict.fromkeys(running, "true"))


def _apply(card: str, is_enabled: bool, profiles: Counter[str]) -> None:
    """As upstream, it tries the instances in one order after another."""
    for order in sorted(set(permutations(profiles.elements()))):
        _smi("mig", "-i", card, "-dci")
        _smi("mig", "-i", card, "-dgi")
        has_mode = _smi("-i", card, "-mig", str(int(is_enabled)))
        if has_mode and (not order or _smi("mig", "-i", card, "-cgi", ",".join(order), "-C")):
            return
    raise Refused(f"failed to apply MIG configuration to GPU {card}")


def _smi(*arguments: str) -> bool:
    """The host's own, as upstream runs it with a host's driver."""
    return subprocess.run(["chroot", HOST, "/usr/bin/nvidia-smi", *arguments], check=False).returncode == 0


def _label(labels: dict[str, str]) -> None:
    kube.call("PATCH", f"/api/v1/nodes/{os.environ['NODE_NAME']}", {"metadata": {"labels": labels}})
