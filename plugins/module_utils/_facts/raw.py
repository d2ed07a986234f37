"""What a node's own programs print, kept word for word so that it can be parsed again elsewhere."""

from __future__ import annotations

import base64
import gzip
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TypedDict

from .._base.record import Xid
from .._smi.command import Answer, Smi, SmiTimeout, run_within
from .kernel_log import OF_THE_DRIVER, KernelText

# A process's name can be its whole command line, and so hold a secret.
PROCESS_NAME = re.compile(r"(?<=<process_name>).*?(?=</process_name>\s*<)", re.DOTALL)
FOR_A_VENDOR = (("-L",), ("topo", "-m"), ("nvlink", "-e"))
LINES_AT_EACH_END = 10_000  # a failing card can log millions
LEFT_OUT = "[the lines in between were left out]"
BUG_REPORT, BUG_REPORT_SECONDS, MAX_BUG_REPORT = "nvidia-bug-report.sh", 900, 16 << 20


class SmiAnswer(TypedDict):
    status: int | None  # None if it gave no answer in time; the text then says so
    text: str


class RawOutput(TypedDict):
    is_root: bool
    nvidia_smi: dict[str, SmiAnswer]  # by its arguments
    kernel_log: str | None  # None where it is closed to this user
    kernel_history: str  # of all the boots that the journal has
    cleared_xids: list[Xid]


class BugReport(TypedDict):
    gzip: str | None  # in base64
    why_missing: str | None


class RecordingSmi(Smi):
    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.answers: dict[str, SmiAnswer] = {}

    def ask(self, *arguments: str) -> Answer:
        try:
            answer = super().ask(*arguments)
        except SmiTimeout as error:
            self.answers[" ".join(arguments)] = {"status": None, "text": str(error)}
            raise
        self.answers[" ".join(arguments)] = {"status": answer.status, "text": PROCESS_NAME.sub("", answer.text)}
        return answer


def read_raw(smi: RecordingSmi, kernel: KernelText | None, driver_works: bool) -> RawOutput:
    for arguments in FOR_A_VENDOR if driver_works else ():
        try:
            smi.ask(*arguments)
        except SmiTimeout:
            break
    return {
        "is_root": os.geteuid() == 0,
        "nvidia_smi": smi.answers,
        "kernel_log": _driver_s_lines(kernel.this_boot) if kernel else None,
        "kernel_history": _driver_s_lines(kernel.all_boots) if kernel else "",
        "cleared_xids": kernel.cleared if kernel else [],
    }


def make_bug_report(driver_hangs: bool) -> BugReport:
    if not shutil.which(BUG_REPORT):
        return {"gzip": None, "why_missing": "it is not installed"}
    with tempfile.TemporaryDirectory() as folder:
        command = [BUG_REPORT, "--output-file", f"{folder}/report", *(["--safe-mode"] if driver_hangs else [])]
        answer = run_within(BUG_REPORT_SECONDS, command)
        # The script compresses its report where it finds gzip. One that has hung leaves what it had so far.
        packed, plain = Path(folder, "report.gz"), Path(folder, "report")
        data = packed.read_bytes() if packed.exists() else gzip.compress(plain.read_bytes()) if plain.exists() else b""
    if not data:
        return {"gzip": None, "why_missing": answer.text[-200:] if answer else "it did not end in time"}
    if len(data) > MAX_BUG_REPORT:
        return {"gzip": None, "why_missing": f"its report is larger than {MAX_BUG_REPORT >> 20} MiB"}
    return {"gzip": base64.b64encode(data).decode(), "why_missing": None}


def _driver_s_lines(log: str) -> str:
    """Other lines may hold anything, such as the passwords on the kernel's command line."""
    lines = list(filter(re.compile(OF_THE_DRIVER).search, log.splitlines()))
    if len(lines) > 2 * LINES_AT_EACH_END:
        lines[LINES_AT_EACH_END:-LINES_AT_EACH_END] = [LEFT_OUT]
    return "\n".join(lines)
