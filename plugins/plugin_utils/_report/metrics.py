"""The report in Prometheus's text format. What is not known has no sample."""

from __future__ import annotations

import calendar
import time
from collections import Counter
from collections.abc import Iterator, Mapping

from .fleet_report import playbook_of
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
    "namespace_gpus_held": "How many of the resource the namespace's unfinished pods hold on this host.",
    "namespace_gpus_idle": "How many of those did no work for their pod when the host was read.",
    "findings": "How many findings with this id the host has.",
}
# The two files may lie side by side in a textfile collector's folder, which refuses a series that comes twice.
BURN_IN_GAUGES = {
    "burn_in_report_format": "The version of this file's format.",
    "burn_in_timestamp_seconds": "When the burn-in ended, in Unix time.",
    "burn_in_node_outcome": "1 for the host's outcome: passed, failed or not-measured.",
    "burn_in_card_outcome": "1 for the outcome of the card or MIG instance.",
    "burn_in_bytes_per_second": "The speed of one kind of copy.",
    "burn_in_median_bytes_per_second": "The median speed of that copy among the card's kind.",
    "burn_in_floor_bytes_per_second": "The least speed of that copy that passes.",
    "burn_in_findings": "How many findings with this id the host has.",
}
JOB_TEST_GAUGES = {
    "job_test_report_format": "The version of this file's format.",
    "job_test_timestamp_seconds": "When the job test ended, in Unix time.",
    "job_test_node_outcome": "1 for the host's outcome: passed, failed or not-measured.",
    "job_test_card_flops": "The rate at which a card multiplies matrices.",
    "job_test_bus_bytes_per_second": "The bus bandwidth of an all-reduce, within the node or with a partner.",
    "job_test_findings": "How many findings with this id the host has.",
}
ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def as_metrics(report: Report) -> str:
    playbook = playbook_of(report)
    gauges = {"validate": GAUGES, "burn_in": BURN_IN_GAUGES, "job_test": JOB_TEST_GAUGES}[playbook]
    families = {
        name: [f"# HELP gpufleet_{name} {meaning}", f"# TYPE gpufleet_{name} gauge"] for name, meaning in gauges.items()
    }
    for name, labels, value in _samples(report, playbook):
        if value is None:
            continue
        pairs = ",".join(f'{key}="{text.translate(ESCAPES)}"' for key, text in labels.items())
        families[name].append(f"gpufleet_{name}{{{pairs}}} {value}" if pairs else f"gpufleet_{name} {value}")
    return "".join(f"{line}\n" for lines in families.values() for line in lines)


def _samples(report: Report, playbook: str) -> Iterator[Sample]:
    prefix = "" if playbook == "validate" else f"{playbook}_"
    samples_of = {"validate": _node_samples, "burn_in": _burn_in_samples, "job_test": _job_test_samples}[playbook]
    yield f"{prefix}report_format", {}, report["format"]
    ended = calendar.timegm(time.strptime(report["time"], TIME_FORMAT))
    yield f"{prefix or 'validation_'}timestamp_seconds", {}, ended
    for node in report["nodes"]:
        yield from samples_of(node)
    kinds = Counter((found["node"], found["layer"], found["severity"], found["id"]) for found in report["findings"])
    for (host, layer, severity, finding_id), count in kinds.items():
        yield f"{prefix}findings", {"host": host, "layer": layer, "severity": severity, "id": finding_id}, count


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
        yield from _namespace_samples(node, offer["resource"], resource | unit)


def _namespace_samples(node: NodeEntry, resource: str, labels: dict[str, str]) -> Iterator[Sample]:
    held: Counter[str] = Counter()
    idle: Counter[str] = Counter()
    for pod in node["pods"] or ():
        namespace = pod["name"].partition("/")[0]
        held[namespace] += pod["requests"].get(resource, 0)
        idle[namespace] += (node["idle"] or {}).get(pod["name"], {}).get(resource, 0)
    for namespace, count in sorted((+held).items()):
        yield "namespace_gpus_held", {"namespace": namespace, **labels}, count
        yield (
            "namespace_gpus_idle",
            {"namespace": namespace, **labels},
            None if node["idle"] is None else idle[namespace],
        )


def _burn_in_samples(node: NodeEntry) -> Iterator[Sample]:
    host = {"host": node["host"]}
    outcome = {"failed": "failed", "not-measured": "not-measured", "out-of-service": "not-measured"}.get(
        node["state"], "passed"
    )
    yield "burn_in_node_outcome", host | {"outcome": outcome}, 1
    for result in node["burn_in"]["cards"] if node["burn_in"] else ():
        card = host | {"card": result["name"], "uuid": result["uuid"], "model": result["model"]}
        yield "burn_in_card_outcome", card | {"outcome": result["outcome"]}, 1
        for measurement in result["measurements"]:
            copy = card | {"copy": measurement["name"]}
            yield "burn_in_bytes_per_second", copy, _bytes(measurement["gb_per_second"])
            yield "burn_in_median_bytes_per_second", copy, _bytes(measurement["median"])
            yield "burn_in_floor_bytes_per_second", copy, _bytes(measurement["floor"])


def _job_test_samples(node: NodeEntry) -> Iterator[Sample]:
    if not (test := node["job_test"]):
        return
    host = {"host": node["host"]}
    yield "job_test_node_outcome", host | {"outcome": test["outcome"]}, 1
    for card in test["cards"]:
        labels = host | {"card": card["name"], "model": card["model"]}
        yield "job_test_card_flops", labels, round(card["tflops"]["value"] * 1e12)
    sums = {"": test["within"], **{pair["partner"]: pair["gb_per_second"] for pair in test["pairs"]}}
    for partner, figure in sums.items():
        yield "job_test_bus_bytes_per_second", host | {"partner": partner}, _bytes(figure["value"] if figure else None)


def _bytes(gigabytes: float | None) -> int | None:
    return None if gigabytes is None else round(gigabytes * 1e9)
