"""From the hosts' trials to passed, failed or not measured, card by card."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._base.record import NodeRecord
from ....module_utils._burn_in.readings import DcgmRun, DeviceReading
from ..._nvidia.xids import describe_xids
from ..checks.health import SLOWDOWN_CAUSES, UNREAD
from ..finding import Finding
from .bandwidth import WORDS, Peers, gpu_of, rating
from .dcgm_report import read_report
from .results import BurnIn, CardResult, Measurement, Outcome
from .trial import Skip, Trial

BUSY, NOT_MEASURED = "burn-in.busy", "burn-in.not-measured"


class Tried(NamedTuple):
    burn_in: BurnIn
    findings: list[Finding]


def judge_trials(trials: Mapping[str, Trial], asked_level: int | None) -> dict[str, Tried]:
    """By host. `asked_level` is gpu_burn_in_dcgm_level: where that is set, a host without dcgmi is not measured."""
    peers = Peers(
        (trial["before"], reading)
        for trial in trials.values()
        if trial["before"] and trial["readings"]
        for reading in trial["readings"]["devices"]
    )
    return {host: _judge(trial, peers, asked_level) for host, trial in trials.items()}


def conclude(findings: Sequence[Finding]) -> tuple[Outcome, str]:
    for finding in findings:
        if finding.severity == "error" and finding.id != NOT_MEASURED:
            return "failed", finding.message
    for finding in findings:
        if finding.id in (NOT_MEASURED, BUSY):
            return "not-measured", finding.message
    return "passed", ""


def _judge(trial: Trial, peers: Peers, asked_level: int | None) -> Tried:
    before, readings, after = trial["before"], trial["readings"], trial["after"]
    if before is None or readings is None:
        return _tried([], None, [_skip_finding(trial["skip"] or {"is_busy": False, "reason": "it was not tested"})])
    indexes = sorted({reading["index"] for reading in readings["devices"]})
    of_dcgm = list(_dcgm_findings(readings["dcgm"], indexes)) if readings["dcgm"] else []
    cards: list[CardResult] = []
    findings = [finding for index, finding in of_dcgm if index is None]
    for reading in readings["devices"]:
        measurements = list(peers.measurements(before, reading))
        own = [*_memory_findings(reading), *_stop_findings(reading), *_slow_findings(before, reading, measurements)]
        own += _health_findings(reading, before, after) if after else ()
        own += [finding for index, finding in of_dcgm if index == reading["index"]]
        cards.append(_card(reading, measurements, own))
        findings += own
    for gpu in before["gpus"]:
        if gpu["index"] not in indexes:
            findings.append(
                Finding(NOT_MEASURED, f"GPU {gpu['index']} was not measured: `nvidia-smi -L` leaves it out")
            )
    if after is None:
        findings.append(Finding(NOT_MEASURED, "the cards' health could not be read after the test"))
    if asked_level and not readings["dcgm"] and conclude(findings)[0] != "failed":
        findings.append(_no_dcgm(before))
    dcgm = conclude([finding for _index, finding in of_dcgm])[0] if readings["dcgm"] else None
    # The instances of one card share its health.
    return _tried(cards, dcgm, list({finding.message: finding for finding in findings}.values()))


def _tried(cards: list[CardResult], dcgm: Outcome | None, findings: list[Finding]) -> Tried:
    outcome, reason = conclude(findings)
    return Tried({"outcome": outcome, "reason": reason, "dcgm": dcgm, "cards": cards}, findings)


def _card(reading: DeviceReading, measurements: list[Measurement], findings: Sequence[Finding]) -> CardResult:
    outcome, reason = conclude(findings)
    return {
        "name": _name(reading),
        "index": reading["index"],
        "uuid": reading["uuid"],
        "model": f"{reading['model']} MIG {reading['profile']}" if reading["profile"] else reading["model"],
        "outcome": outcome,
        "reason": reason,
        "tested_mib": reading["figures"].get("tested_mib", 0),
        "measurements": measurements,
    }


def _name(reading: DeviceReading) -> str:
    return f"GPU {reading['index']} MIG {reading['instance']}" if reading["profile"] else f"GPU {reading['index']}"


def _skip_finding(skip: Skip) -> Finding:
    return Finding(BUSY if skip["is_busy"] else NOT_MEASURED, f"the node was not measured: {skip['reason']}")


def _no_dcgm(facts: NodeRecord) -> Finding:
    if any(gpu.get("mig_enabled") for gpu in facts["gpus"]):
        message = "dcgmi diag was not run, as it refuses most MIG layouts"
        return Finding("burn-in.dcgm-setup", message, "To run it, turn MIG off on the node first.")
    message = "the long test was not measured: gpu_burn_in_dcgm_level asks for it, and dcgmi is not installed"
    return Finding(NOT_MEASURED, message, "Set gpu_burn_in_install_dcgm to true.")


def _memory_findings(reading: DeviceReading) -> Iterator[Finding]:
    figures = reading["figures"]
    if count := figures.get("wrong_words"):
        words = "a wrong word" if count == 1 else f"{count} wrong words"
        message = f"{_name(reading)} gave back {words} from its memory: {figures.get('first_wrong')}"
        yield Finding("burn-in.memory", message, None, 0, count)
    if peers := figures.get("garbled_peers"):
        message = f"data that {_name(reading)} copied to GPU {', '.join(map(str, peers))} did not arrive intact"
        yield Finding("burn-in.peer-copy", message)


def _stop_findings(reading: DeviceReading) -> Iterator[Finding]:
    stop, name = reading["stop"], _name(reading)
    if stop is None:
        if not reading["figures"].get("tested_mib") and not reading["figures"].get("wrong_words"):
            yield Finding(NOT_MEASURED, f"{name} was not measured: it has no free memory")
    elif stop["kind"] == "hung":
        yield Finding("burn-in.hung", f"the test of {name} hung: {stop['message']}")
    elif stop["kind"] == "in-use":
        yield Finding(BUSY, f"{name} was not measured, as another program holds it or its memory: {stop['message']}")
    elif stop["kind"] == "unavailable":
        yield Finding(NOT_MEASURED, f"{name} was not measured, as CUDA cannot be given it: {stop['message']}")
    else:
        yield Finding("burn-in.cuda-error", f"{name} failed under the test: {stop['message']}")


def _slow_findings(facts: NodeRecord, reading: DeviceReading, measurements: Sequence[Measurement]) -> Iterator[Finding]:
    for measured in measurements:
        if measured["passed"]:
            continue
        rate, standards = measured["gb_per_second"], []
        if measured["median"]:
            standards.append(f"the median of its kind is {measured['median']:g}")
        if rated := rating(measured["name"], facts, reading):
            standards.append(f"it is rated for {rated:g}")
        message = f"{_name(reading)} is slow: it copies {WORDS[measured['name']]} at {rate:g} GB/s"
        finding = Finding("burn-in.slow", f"{message}, and {' and '.join(standards)}", None, measured["floor"], rate)
        if measured["name"] in ("to-card", "from-card") and not reading["figures"].get("is_near"):
            doubt = "; the copy may have come from another socket, as the node does not say which is the card's"
            finding = finding._replace(message=finding.message + doubt, severity="warning")
        yield finding


def _health_findings(reading: DeviceReading, before: NodeRecord, after: NodeRecord) -> Iterator[Finding]:
    name, earlier = f"GPU {reading['index']}", gpu_of(before, reading)
    bus_id = earlier.get("bus_id")
    # By its address: when a card is lost, the indexes of the others move.
    later = next((gpu for gpu in after["gpus"] if gpu.get("bus_id") == bus_id), None)
    if codes := sorted(_xid_counts(after, bus_id) - _xid_counts(before, bus_id)):
        xids = describe_xids({"bus_id": bus_id or "", "code": code, "count": 1} for code in codes)
        yield Finding("burn-in.new-error", f"{name} logged {xids} during the test", None, [], codes)
    if later is None:
        yield Finding("burn-in.new-error", f"the driver no longer lists {name} after the test")
        return
    health_before, health = earlier.get("health") or UNREAD, later.get("health") or UNREAD
    if (count := health["uncorrectable_ecc"]["volatile"] - health_before["uncorrectable_ecc"]["volatile"]) > 0:
        yield Finding(
            "burn-in.new-error", f"{name} had uncorrectable ECC errors during the test: {count}", None, 0, count
        )
    if slowdowns := health["slowdowns"]:
        message = f"{name} is throttled by {SLOWDOWN_CAUSES[slowdowns[0]]} after the test"
        yield Finding("burn-in.throttled", message, None, [], slowdowns)


def _xid_counts(facts: NodeRecord, bus_id: str | None) -> Counter[int]:
    log = facts.get("kernel_log")
    return Counter({xid["code"]: xid["count"] for xid in (log["xids"] if log else ()) if xid["bus_id"] == bus_id})


def _dcgm_findings(run: DcgmRun, indexes: Sequence[int]) -> Iterator[tuple[int | None, Finding]]:
    """Each with the index of its card, or None."""
    if run["status"] is None:
        yield (
            None,
            Finding("burn-in.hung", f"dcgmi diag hung at level {run['level']}", "Read /var/log/nvidia-dcgm there."),
        )
        return
    report = read_report(run)
    faulty = {complaint.card for complaint in report.complaints if not complaint.is_about_setup}
    for complaint in report.complaints:
        index = complaint.card if complaint.card in indexes else None
        subject = "the node" if complaint.card is None else f"GPU {complaint.card}"
        message = f"{subject} failed dcgmi's test {complaint.test}: {complaint.text}"
        yield index, Finding("burn-in.dcgm-setup" if complaint.is_about_setup else "burn-in.dcgm", message)
    for index in indexes:
        has_passed = index in report.passed or (run["level"] == 1 and None in report.passed)
        if not faulty & {index, None} and (report.trouble or not has_passed):
            why = " ".join(report.trouble.split())[:300].rstrip(".") or "it skipped every test of the card"
            advice = "Run `dcgmi diag -r 2` on the node. To do without it, set gpu_burn_in_dcgm_level to 0."
            yield index, Finding(NOT_MEASURED, f"GPU {index} was not measured by dcgmi: {why}", advice)
