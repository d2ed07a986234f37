"""Faults of a node's NVLink fabric."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import NodeRecord
from ....module_utils._facts.fabric import MANAGED, SERVICE
from ..finding import Finding


def fabric_findings(record: NodeRecord) -> Iterator[Finding]:
    """Without Fabric Manager nvidia-smi looks healthy, while CUDA fails with error 802."""
    fabric, driver = record.get("fabric", {}), record.get("driver_version")
    states = {gpu["index"]: gpu["fabric"] for gpu in record["gpus"] if gpu.get("fabric", {}).get("state")}
    unready = [
        index for index, state in states.items() if (state["state"], state["status"]) != ("Completed", "Success")
    ]
    read_log = f"Read `journalctl -u {SERVICE}` on the node."
    if fabric.get("kind") not in MANAGED or (states and not unready):
        return
    if fabric["is_running"]:
        if unready:
            link = states[unready[0]]
            found = " ".join(filter(None, (link["state"], link["status"])))
            message = f"GPU {unready[0]} has not joined the NVLink fabric ({found})"
            yield Finding("fabric.not-ready", message, read_log, "Completed Success", found)
    elif not fabric["version"]:
        advice = "Run site.yml or, for a driver from elsewhere, install Fabric Manager at its version."
        yield Finding("fabric.missing", "the board has NVLink switches and no Fabric Manager", advice, driver, None)
    elif fabric["version"] != driver:
        message = f"Fabric Manager is {fabric['version']} and the driver {driver}, so it does not start"
        yield Finding(
            "fabric.version", message, "Run site.yml, or install the driver's version.", driver, fabric["version"]
        )
    elif fabric["kind"] == "nvlink5" and not fabric["has_umad"]:
        advice = "Run site.yml. On Ubuntu's cloud kernels the module is in linux-modules-extra."
        yield Finding("fabric.no-umad", "Fabric Manager needs the module ib_umad, which is not loaded", advice)
    else:
        yield Finding(
            "fabric.stopped", "Fabric Manager is not running", f"Run site.yml. {read_log}", "running", "stopped"
        )
