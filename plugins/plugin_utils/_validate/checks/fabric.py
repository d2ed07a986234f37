"""Faults of a node's NVLink fabric."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import FabricFacts, FabricLink, NodeRecord
from ....module_utils._facts.fabric import MANAGED, SERVICE
from ..finding import Finding

JOINED = "Completed Success"
UNSUPPORTED = "Not Supported"


def fabric_findings(record: NodeRecord) -> Iterator[Finding]:
    """Without a fabric nvidia-smi looks healthy, while CUDA fails with error 802 or its cards do not reach others."""
    links = {
        gpu.get("index", position): link
        for position, gpu in enumerate(record["gpus"])
        if (link := gpu.get("fabric")) and link["state"] not in (None, UNSUPPORTED) and link["status"] != UNSUPPORTED
    }
    outside = {index: link for index, link in links.items() if _progress(link) != JOINED}
    fabric = record.get("fabric")
    if fabric and fabric["kind"] in MANAGED:
        if outside or not links:
            yield from _manager_findings(fabric, record.get("driver_version"), outside)
    elif outside:
        yield _not_joined("fabric.not-joined", outside)
    if unhealthy := [index for index, link in links.items() if link.get("health") == "unhealthy"]:
        message = f"the NVLink fabric is unhealthy for {_gpus(unhealthy)}"
        yield Finding("fabric.unhealthy", message, expected="healthy", found="unhealthy")
    if degraded := [index for index, link in links.items() if link.get("health") == "degraded"]:
        message = f"the NVLink fabric has less than its full bandwidth for {_gpus(degraded)}"
        yield Finding("fabric.degraded", message, expected="healthy", found="degraded")


def _manager_findings(fabric: FabricFacts, driver: str | None, outside: dict[int, FabricLink]) -> Iterator[Finding]:
    if fabric["is_running"]:
        if outside:
            yield _not_joined("fabric.not-ready", outside)
    elif not fabric["version"]:
        yield Finding("fabric.missing", "the board has NVLink switches and no Fabric Manager", expected=driver)
    elif fabric["version"] != driver:
        message = f"Fabric Manager is {fabric['version']} and the driver {driver}, so it does not start"
        yield Finding("fabric.version", message, expected=driver, found=fabric["version"])
    elif fabric["kind"] == "nvlink5" and not fabric["has_umad"]:
        yield Finding("fabric.no-umad", "Fabric Manager needs the module ib_umad, which is not loaded")
    else:
        advice = f"Run site.yml. Read `journalctl -u {SERVICE}` on the node."
        yield Finding("fabric.stopped", "Fabric Manager is not running", advice, "running", "stopped")


def _not_joined(finding_id: str, outside: dict[int, FabricLink]) -> Finding:
    found = ", ".join(sorted(set(map(_progress, outside.values()))))
    message = f"{_gpus(list(outside))} {'has' if len(outside) == 1 else 'have'} not joined the NVLink fabric ({found})"
    return Finding(finding_id, message, expected=JOINED, found=found)


def _progress(link: FabricLink) -> str:
    return " ".join(filter(None, (link["state"], link["status"])))


def _gpus(indexes: list[int]) -> str:
    return f"GPU {indexes[0]}" if len(indexes) == 1 else f"GPUs {', '.join(map(str, indexes))}"
