"""The report in Prometheus's text format. What is not known has no sample."""

from __future__ import annotations

import calendar
import time
from collections import Counter
from collections.abc import Iterator, Mapping

from .report_types import TIME_FORMAT, NodeEntry, Report

Sample = tuple[str, Mapping[str, str], int | None]

GAUGES = {
    "report_format": "The version of this file's format.",
    "validation_timestamp_seconds": "When the validation ended, in Unix time.",
    "node_passed": "1 if the host has no error, else 0.",
    "node_partly_checked": "1 if the host passed and some of its checks could not be made, else 0.",
    "cards_expected": "gpu_count, or else the cards on the host's bus.",
    "cards_found": "The cards that the driver lists, or else those on the bus.",
    "resource_expected": "How many of the resource the Node must offer.",
    "resource_found": "How many of the resource are allocatable on the Node.",
    "resource_info": "Always 1. Its labels say what one of the resource is on this host: add up only what is alike.",
    "findings": "How many findings with this id the host has.",
}
ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def as_metrics(report: Report) -> str:
    families = {
        name: [f"# HELP gpufleet_{name} {meaning}", f"# TYPE gpufleet_{name} gauge"] for name, meaning in GAUGES.items()
    }
    for name, labels, value in _samples(report):
        if value is None:
            continue
        pairs = ",".join(f'{key}="{text.translate(ESCAPES)}"' for key, text in labels.items())
        families[name].append(f"gpufleet_{name}{{{pairs}}} {value}" if pairs else f"gpufleet_{name} {value}")
    return "".join(f"{line}\n" for lines in families.values() for line in lines)


def _samples(report: Report) -> Iterator[Sample]:
    yield "report_format", {}, report["format"]
    yield "validation_timestamp_seconds", {}, calendar.timegm(time.strptime(report["time"], TIME_FORMAT))
    for node in report["nodes"]:
        yield from _node_samples(node)
    kinds = Counter((found["node"], found["layer"], found["severity"], found["id"]) for found in report["findings"])
    for (host, layer, severity, finding_id), count in kinds.items():
        yield "findings", {"host": host, "layer": layer, "severity": severity, "id": finding_id}, count


def _node_samples(node: NodeEntry) -> Iterator[Sample]:
    host = {"host": node["host"]}
    yield "node_passed", host, int(node["passed"])
    yield "node_partly_checked", host, int(node["state"] == "partly-checked")
    yield "cards_expected", host, node["cards_expected"]
    yield "cards_found", host, node["cards_found"]
    for offer in node["offers"]:
        if not (offer["expected"] or offer["found"]):
            continue  # only a pod names it
        resource = {**host, "resource": offer["resource"]}
        # A resource that only one side has is 0 on the other, or no rule could compare them.
        yield "resource_expected", resource, offer["expected"]
        yield "resource_found", resource, offer["found"]
        unit = {
            "unit": offer["unit"],
            "model": offer["model"] or "",
            "profile": offer["profile"] or "",
            "shares": str(offer["shares"] or ""),
        }
        yield "resource_info", resource | unit, 1
