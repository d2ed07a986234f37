"""Writing the reports on the controller."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NotRequired, TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.files import replace_file
from .._intent.setting_types import ClusterSettings
from .html import as_html
from .junit import as_junit
from .metrics import as_metrics
from .report_types import Report

VARIABLE = "gpu_validate_report_"
FORMATS: dict[str, Callable[[Report], str]] = {
    "json": lambda report: json.dumps(report, indent=1) + "\n",
    "junit": as_junit,
    "html": as_html,
    "metrics": as_metrics,
}
SHOW_USE = {"json", "html", "metrics"}
TIMES = re.compile(r"<time .*?</time>|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ|(?<=_timestamp_seconds )\d+")
# A log line may hold any of these. XML cannot, even escaped, and UTF-8 has no surrogates.
NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class Written(TypedDict):
    """Keys of a task's result."""

    changed: bool
    reports: dict[str, str]
    failed: NotRequired[bool]
    msg: NotRequired[str]


def report_paths(settings: ClusterSettings) -> dict[str, str]:
    """By format, those that are asked for."""
    given = {
        "json": settings["gpu_validate_report_json"],
        "junit": settings["gpu_validate_report_junit"],
        "html": settings["gpu_validate_report_html"],
        "metrics": settings["gpu_validate_report_metrics"],
    }
    return {name: os.path.abspath(os.path.expanduser(path)) for name, path in given.items() if path}


def render_report(report: Report, name: str) -> str:
    return NOT_TEXT.sub(" ", FORMATS[name](report))


def write_reports(report: Report, paths: Mapping[str, str], check_mode: bool) -> Written:
    """One bad path does not cost the other reports."""
    changed, problems = False, []
    for name, path in paths.items():
        try:
            if list(paths.values()).count(path) > 1:
                raise GpuError("Another report has the same path")
            changed |= _write(Path(path), render_report(report, name), check_mode)
        except (OSError, GpuError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            problems.append(f"{VARIABLE}{name} is {path}, which cannot be written on the controller: {reason}.")
    result: Written = {"changed": changed, "reports": dict(paths)}
    return {**result, "failed": True, "msg": " ".join(problems)} if problems else result


def _write(path: Path, text: str, check_mode: bool) -> bool:
    """Whether the file says something new. Its time is always renewed, and is no news."""
    if path.exists() and not path.is_file():
        raise GpuError("It is not a regular file")
    before = path.read_text("utf-8", errors="replace") if path.exists() else ""
    if not check_mode:
        replace_file(str(path), text)
    return TIMES.sub("", before) != TIMES.sub("", text)
