"""Judging the first round, in which each node works alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._text.redaction import without_credentials
from ..finding import Finding
from ..registry.entry import Severity
from .nccl_log import SOCKETS, cure_for, network_of, why_sockets
from .pods import Attempt
from .results import CardFigure, Figure
from .script import Reading
from .seats import Seat
from .standards import SHARE_OF_PEERS, SHARE_ON_CPU, Standards, card_floor, card_kind, within_floor

NOT_MEASURED = "job.not-measured"


class Alone(NamedTuple):
    seat: Seat
    findings: list[Finding]
    cards: Sequence[CardFigure] = ()
    within: Figure | None = None
    reading: Reading | None = None  # of the pod whose cards can join a pair

    @property
    def network(self) -> str | None:
        return network_of(self.reading["log"]) if self.reading else None


def not_measured(reason: str) -> Finding:
    return Finding(NOT_MEASURED, f"it was not measured: {reason}")


def judge_alone(seats: Sequence[Seat], attempts: Mapping[str, Sequence[Attempt]], on_cpu: bool) -> list[Alone]:
    readings = [(node, each.reading) for node, of_node in attempts.items() for each in of_node if each.reading]
    share = SHARE_ON_CPU if on_cpu else SHARE_OF_PEERS
    products = ((card_kind(each, node), each["tflops"]) for node, reading in readings for each in reading["products"])
    sums = ((models_in(reading), reading["sum"]["gb_per_second"]) for _node, reading in readings if reading["sum"])
    of_cards, of_sums = Standards(products, share), Standards(sums, share)
    return [
        Alone(seat, [not_measured(seat.why_not)])
        if seat.why_not
        else _judge(seat, attempts[seat.node], of_cards, of_sums)
        for seat in seats
    ]


def models_in(reading: Reading) -> Hashable:
    return tuple(sorted(product["model"] for product in reading["products"]))


def stop_finding(reading: Reading, subject: str) -> Finding | None:
    if not (stop := reading["stop"]):
        return None
    message = without_credentials(stop["message"])
    if stop["kind"] == "no-gpu":
        return Finding("job.no-gpu", message)
    if stop["kind"] == "fewer-cards":
        return not_measured(f"{message}, as happens where cards are shared and no label says so")
    warning = next((f" ({line})" for line in reading["log"] if line.startswith("NCCL WARN")), "")
    if stop["kind"] == "hung":
        return Finding("job.hung", f"{subject} hung: {message}{warning}", cure_for(reading["log"]))
    return Finding("job.crashed", f"{subject} failed: {message}{warning}", cure_for(reading["log"]))


def describe_slow(figure: Figure, unit: str) -> str:
    peers = f", and its peers reach {figure['peers']:g}" if figure["peers"] else ""
    return f"{figure['value']:g} {unit}, where {figure['floor']:g} pass{peers}"


def _judge(seat: Seat, attempts: Sequence[Attempt], of_cards: Standards, of_sums: Standards) -> Alone:
    readings = [attempt.reading for attempt in attempts if attempt.reading]
    products = [product for reading in readings for product in reading["products"]]
    cards: list[CardFigure] = [
        {
            "name": f"GPU {number}",
            "model": each["model"],
            "tflops": of_cards.judge(card_kind(each, seat.node), each["tflops"], each["is_wrong"], card_floor(each)),
        }
        for number, each in enumerate(products)
    ]
    joining = (attempt.reading for request, attempt in zip(seat.requests, attempts, strict=True) if not request.is_mig)
    reading, within = next(joining, None), None
    if reading and (total := reading["sum"]):
        within = of_sums.judge(models_in(reading), total["gb_per_second"], total["is_wrong"], within_floor(reading))
    findings = [
        *_wrong_findings(cards, within, [product["uuid"] for product in products]),
        *filter(None, (stop_finding(each, "the test") for each in readings)),
        *_slow_findings(cards, within),
        *(_network_findings(seat, reading) if reading else ()),
        *_gaps(seat, attempts),
    ]
    return Alone(seat, findings, cards, within, reading)


def _wrong_findings(cards: Sequence[CardFigure], within: Figure | None, uuids: Sequence[str]) -> Iterator[Finding]:
    for card, uuid in zip(cards, uuids, strict=True):
        if card["tflops"]["is_wrong"]:
            yield Finding("job.wrong-product", f"{card['name']}{f' ({uuid})' if uuid else ''} gave a wrong product")
    if within and within["is_wrong"]:
        yield Finding("job.wrong-sum", "an all-reduce among the node's own cards gave a wrong sum")


def _slow_findings(cards: Sequence[CardFigure], within: Figure | None) -> Iterator[Finding]:
    for card in cards:
        if not (figure := card["tflops"])["passed"] and not figure["is_wrong"]:
            message = f"{card['name']} multiplies at {describe_slow(figure, 'TFLOPS')}"
            yield Finding("job.slow-card", message, expected=figure["floor"], found=figure["value"])
    if within and not within["passed"] and not within["is_wrong"]:
        message = f"an all-reduce among the node's own cards runs at {describe_slow(within, 'GB/s')}"
        yield Finding("job.slow-within", message, expected=within["floor"], found=within["value"])


def _network_findings(seat: Seat, reading: Reading) -> Iterator[Finding]:
    """An Ethernet card that could do RoCE may be there for other work."""
    is_meant_to = bool(seat.rdma) or any(port["is_infiniband"] for port in reading["ports"])
    if network_of(reading["log"]) == SOCKETS and (is_meant_to or reading["ports"]):
        cause, cure = why_sockets(reading)
        severity: Severity | None = None if is_meant_to else "warning"
        yield Finding("job.sockets", f"NCCL falls back to TCP, as {cause}", cure, "RDMA", SOCKETS, severity)


def _gaps(seat: Seat, attempts: Sequence[Attempt]) -> Iterator[Finding]:
    yield from (not_measured(attempt.why_not_run) for attempt in attempts if attempt.reading is None)
    shared = (each.reading for request, each in zip(seat.requests, attempts, strict=True) if not request.is_mig)
    uuids = [product["uuid"] for reading in shared if reading for product in reading["products"] if product["uuid"]]
    if len(set(uuids)) < len(uuids):
        yield not_measured("two of its pods got shares of one card, so another card was passed over")
