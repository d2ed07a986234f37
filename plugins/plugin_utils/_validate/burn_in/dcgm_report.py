"""The JSON of `dcgmi diag`, in the forms of DCGM 3 and DCGM 4."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ....module_utils._base.values import Document
from ....module_utils._burn_in.readings import DcgmRun

ROOTS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
SOFTWARE = "Deployment"  # the category whose tests touch no card
CONFIGURATION = 5  # the severity of what is set wrongly on a sound card, such as persistence mode off


class Complaint(NamedTuple):
    card: int | None  # its index; None if it is about the whole node
    test: str
    text: str
    is_about_setup: bool


@dataclass
class DcgmReport:
    complaints: list[Complaint] = field(default_factory=list)
    passed: set[int | None] = field(default_factory=set)  # the cards that passed a test of the hardware
    trouble: str = ""  # why the run proves nothing


def read_report(run: DcgmRun) -> DcgmReport:
    report = DcgmReport()
    try:
        document, _end = json.JSONDecoder().raw_decode(run["output"], run["output"].index("{"))
        root = next(document[key] for key in ROOTS if key in document)
        report.trouble = str(root.get("runtime_error") or "")
        for category in root.get("test_categories") or ():
            counts = category.get("category") != SOFTWARE or run["level"] == 1
            for test in filter(None, category.get("tests") or ()):
                _add_test(report, test, counts)
    except (ValueError, TypeError, AttributeError, StopIteration, RecursionError):
        return DcgmReport(trouble=f"dcgmi ended with status {run['status']} and no report: {run['output'][:200]}")
    # Its status is 0 for a run that skipped everything, and is otherwise explained by a complaint.
    if run["status"] and not report.complaints and not report.trouble:
        report.trouble = f"dcgmi ended with status {run['status']}"
    return report


def _add_test(report: DcgmReport, test: Document, counts: bool) -> None:
    results = list(filter(None, test.get("results") or ()))
    summary = test.get("test_summary") or {}
    if summary.get("status") == "Fail" and not any(result.get("status") == "Fail" for result in results):
        results.append(summary)
    for result in results:
        for index in _indexes(result):
            if result.get("status") in ("Fail", "Warn"):
                report.complaints += _complaints(index, str(test.get("name")), result.get("warnings"))
            elif result.get("status") == "Pass" and counts:
                report.passed.add(index)


def _indexes(result: Document) -> list[int | None]:
    if "entity_id" in result:
        return [int(result["entity_id"])] if result.get("entity_group", "GPU") == "GPU" else [None]
    listed = str(result.get("gpu_id", result.get("gpu_ids", ""))).split(",")
    # DCGM 3 writes -1, or the largest unsigned number, for no card.
    return [int(index) for index in listed if index.isdecimal() and len(index) < 4] or [None]


def _complaints(index: int | None, test: str, warnings: object) -> Iterator[Complaint]:
    for warning in warnings if isinstance(warnings, list) and warnings else [warnings or "no reason is given"]:
        details = warning if isinstance(warning, dict) else {"warning": warning}
        # DCGM 3 has the text of a software test under the plural.
        text = " ".join(str(details.get("warning") or details.get("warnings")).split())[:300]
        yield Complaint(index, test, text.rstrip("."), details.get("error_severity") == CONFIGURATION)
