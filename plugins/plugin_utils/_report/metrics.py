"""The report in Prometheus's text format. What is not known has no sample."""

from __future__ import annotations

import calendar
import time
from collections import Counter
from collections.abc import Iterator, Mapping

from .fleet_report import TIME_FORMAT, Report, resource_names

Sample = tuple[str, Mapping[str, str], int]

GAUGES = {
    "validation_timestamp_seconds": "When the validation ended, in Unix time.",
    "node_passed": "1 if the host has no error, else 0.",
    "cards_expected": "gpu_count, or else the cards on the host's bus.",
    "cards_found": "The cards that the driver lists, or else those on the bus.",
    "resource_expected": "How many of the resource the Node must offer.",
    "resource_found": "How many of the resource are allocatable on the Node.",
    "findings": "How many findings with this id the host has.",
}
ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def as_metrics(report: Report) -> str:
    families = {
        name: [f"# HELP gpufleet_{name} {meaning}", f"# TYPE gpufleet_{name} gauge"] for name, meaning in GAUGES.items()
    }
    for name, labels, value in _samples(report):
        pairs = ",".join(f'{key}="{text.translate(ESCAPES)}"' for key, text in labels.items())
        families[name].append(f"gpufleet_{name}{{{pairs}}} {value}" if pairs else f"gpufleet_{name} {value}")
    return "".join(f"{line}\n" for lines in families.values() for line in lines)


def _samples(report: Report) -> Iterator[Sample]:
    yield "validation_timestamp_seconds", {}, calendar.timegm(time.strptime(report["time"], TIME_FORMAT))
    for node in report["nodes"]:
        host = {"host": node["host"]}
        yield "node_passed", host, int(node["passed"])
        for side in ("expected", "found"):
            if node[f"cards_{side}"] is not None:
                yield f"cards_{side}", host, node[f"cards_{side}"]
            # A resource that only one side has is 0 on the other, or no rule could compare them.
            for resource in resource_names({**node, "used": None}) if node[side] is not None else ():
                yield f"resource_{side}", {**host, "resource": resource}, node[side].get(resource, 0)
    kinds = Counter((each["node"], each["layer"], each["severity"], each["id"]) for each in report["findings"])
    for (host_name, layer, severity, finding_id), count in kinds.items():
        yield "findings", {"host": host_name, "layer": layer, "severity": severity, "id": finding_id}, count
