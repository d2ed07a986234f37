"""Finding the port at fault on a node that is slow or fails with others, from perftest's figure for each rail."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from ....module_utils._base.record import RdmaPort
from ....module_utils._burn_in.perftest import RailReading
from ..._hostplan.rdma_ports import is_active, rails
from ..._hostplan.survey import Surveyed
from ..._k8s.objects import KubeObject, name_of
from ..finding import Finding
from .results import RailFigure
from .rounds import Tested

# Azure's floors are 90%, for a process that it pins beside the card. This one may run on another socket.
SHARE_OF_RATE = 0.8


class RailJob(TypedDict):
    partner: str | None  # the host that serves; None where the suspect has none, and serves itself
    address: str
    ports: list[str]
    partner_ports: list[str]
    rates: list[float | None]  # in Gb/s; None for Soft-RoCE, which reaches no line rate


def plan_rails(
    tested: Mapping[str, Tested], surveys: Sequence[Surveyed], node_of: Mapping[str, KubeObject]
) -> dict[str, RailJob]:
    """By host. Its partner is that of its last round, which has no other suspect."""
    survey_of = {name_of(node_of[survey["host"]]): survey for survey in surveys}
    jobs = {}
    for node, survey in survey_of.items():
        result, ports = tested[node].result, _rails_of(survey)
        if result["outcome"] != "failed" or not result["pairs"] or not any(map(is_active, ports)):
            continue
        last = result["pairs"][-1]["partner"]
        partner = survey_of.get(last) if tested[last].result["outcome"] == "passed" else None
        address = _address_of(node_of[partner["host"]]) if partner else None
        if partner and address and len(far_ports := _rails_of(partner)) == len(ports):
            jobs[survey["host"]] = _job(partner["host"], address, ports, far_ports)
        else:
            jobs[survey["host"]] = _job(None, "127.0.0.1", ports, ports)
    return jobs


def rail_figures(job: RailJob, readings: Sequence[RailReading]) -> list[RailFigure]:
    figures: list[RailFigure] = []
    for reading, rate in zip(readings, job["rates"], strict=True):
        measured, floor = reading["gbit_per_second"], round(SHARE_OF_RATE * rate, 1) if rate else None
        passed = measured is not None and measured >= (floor or 0)
        figures.append(
            {
                "port": reading["port"],
                "partner": job["partner"],
                "gbit_per_second": measured,
                "floor": floor,
                "passed": passed,
            }
        )
    return figures


def rail_findings(job: RailJob, readings: Sequence[RailReading]) -> Iterator[Finding]:
    towards = f"to {job['partner']}" if job["partner"] else "to itself"
    for figure, reading in zip(rail_figures(job, readings), readings, strict=True):
        if figure["gbit_per_second"] is None:
            yield Finding(
                "job.rail", f"perftest cannot send from the port {figure['port']} {towards}: {reading['error']}"
            )
        elif not figure["passed"]:
            message = (
                f"the port {figure['port']} sends {figure['gbit_per_second']:g} Gb/s {towards}, "
                f"where {figure['floor']:g} pass"
            )
            yield Finding("job.rail", message, expected=figure["floor"], found=figure["gbit_per_second"])


def _rails_of(survey: Surveyed) -> list[RdmaPort]:
    return rails(survey["facts"]["rdma"])


def _job(partner: str | None, address: str, near: Sequence[RdmaPort], far: Sequence[RdmaPort]) -> RailJob:
    """A port that has come up slow is judged by its partner's rate. One that is down at both ends has no cable."""
    used = [(one, other) for one, other in zip(near, far, strict=True) if is_active(other)]
    return {
        "partner": partner,
        "address": address,
        "ports": [one["name"] for one, _other in used],
        "partner_ports": [other["name"] for _one, other in used],
        "rates": [other["gbit_per_second"] if other["bus_id"] else None for _one, other in used],
    }


def _address_of(node: KubeObject) -> str | None:
    addresses = node.get("status", {}).get("addresses") or ()
    return next((entry["address"] for entry in addresses if entry["type"] == "InternalIP"), None)
