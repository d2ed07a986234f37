"""What a run has read of its hosts, as a bundle: for collect.yml, and for repair.yml before it wipes a card's state."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from ...module_utils._base.errors import GpuError
from ...module_utils._facts.raw import BUG_REPORT, BugReport
from .._evidence.archive import MAX_FILE_BYTES, write_archive
from .._evidence.bundle import Bundle, HostEvidence, as_files, without_secrets
from .._evidence.change_log import log_path
from .._hostplan.survey import Survey
from .._intent.portable import NO_INTENT
from .._intent.state_folder import state_folder
from .._report.report_types import TIME_FORMAT
from .context import Context, Host


def new_bundle(context: Context, surveys: Sequence[Survey]) -> Bundle:
    hosts = [_evidence_of(context, survey) for survey in surveys]
    return {"time": datetime.now(UTC).strftime(TIME_FORMAT), "hosts": hosts, "cluster": None, "why_no_cluster": None}


def save_evidence(context: Context, host: Host) -> Path:
    """As the host was last read. The bundle goes beside the change log."""
    name, settings = host.host_name, context.settings
    if settings["gpu_collect_bug_report"]:
        context.run.note("bug-report", host.run_module("gpu_facts", bug_report=True).get("bug_report"), name)
    bundle = new_bundle(context, [context.run.survey(name)])
    bundle["why_no_cluster"] = "repair.yml saved it"
    log = log_path(settings["gpu_change_log"])
    file = f"{quote(name, safe='')}-{datetime.now(UTC):%Y%m%d-%H%M%S.%f}.tar.gz"
    path = (log.parent if log else state_folder()) / "evidence" / file
    try:
        write_archive(path, as_files(without_secrets(bundle, ())))
    except (GpuError, OSError) as error:
        raise GpuError(
            f"The card's evidence cannot be saved: {error}. Set gpu_change_log to a file in another folder."
        ) from error
    return path


def _evidence_of(context: Context, survey: Survey) -> HostEvidence:
    run, name = context.run, survey["host"]
    evidence: HostEvidence = {
        "host": name,
        "state": "read",
        "reason": None,
        "address": run.recall("address", name),
        "intent": run.recall("intent", name) or NO_INTENT,
        "facts": None,
        "raw": None,
        "bug_report": None,
    }
    if survey["kind"] == "surveyed":
        report = _unpacked(context, name, run.recall("bug-report", name))
        return {**evidence, "facts": survey["facts"], "raw": run.recall("raw", name), "bug_report": report}
    if survey["kind"] == "without-ssh":
        return {**evidence, "state": "every-gpu-node" if survey["every_gpu_node"] else "not-asked"}
    is_declared = survey["kind"] == "out-of-service"
    return {**evidence, "state": "out-of-service" if is_declared else "unreachable", "reason": survey["reason"]}


def _unpacked(context: Context, host: str, report: BugReport | None) -> str | None:
    if report is None:
        return None
    why = report["why_missing"]
    if report["gzip"]:
        try:
            # The script appends one gzip member for each section, and one that was killed leaves the last unfinished.
            data, text = base64.b64decode(report["gzip"]), b""
            while data and len(text) < MAX_FILE_BYTES // 2:
                member = zlib.decompressobj(zlib.MAX_WBITS | 16)
                text += member.decompress(data, MAX_FILE_BYTES // 2 - len(text))
                data = member.unused_data
            return text.decode(errors="replace")
        except zlib.error as error:
            why = f"its report is damaged ({error})"
    context.warn(f"{host}: {BUG_REPORT} is not in the bundle: {why}")
    return None
