"""What a command costs, and a table of such costs beside their baselines."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# A process starts with its parent's peak memory as its own, so the command gets a small parent.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_pid, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""
COLUMNS = "{:<62} {:>10} {:>10} {:>6} {:>7}  {}"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # with the children that it waited for
    peak_mib: float  # of the largest of those processes


def measure(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None, status: int = 0
) -> tuple[Cost, str]:
    """The cost and the standard output. `env` adds to this process's. Raise on any other exit status."""
    with tempfile.TemporaryDirectory() as folder:
        figures, output = Path(folder, "figures"), Path(folder, "output")
        with output.open("w") as file:
            done = subprocess.run(
                [sys.executable, "-I", "-S", "-c", LAUNCHER, figures, *command],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.PIPE,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                text=True,
                check=False,
            )
        text = output.read_text()
        if done.returncode != status:
            words = " ".join(map(str, command))
            raise ChildProcessError(f"`{words}` exited {done.returncode}:\n{text[-3000:]}{done.stderr[-3000:]}")
        return Cost(*map(float, figures.read_text().split())), text


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def print_heading() -> None:
    print(COLUMNS.format("WORK", "MEASURED", "BASELINE", "RATIO", "TARGET", "VERDICT"), flush=True)


def print_row(work: str, measured: float, baseline: float, unit: str, target: float | None = None) -> None:
    """`target` is the highest ratio that meets it. A row without one only informs."""
    ratio = measured / baseline
    figures = (f"{figure:.{2 if unit == 's' else 0}f} {unit}" for figure in (measured, baseline))
    verdict = ("", "") if target is None else (f"<= {target:g}", "met" if ratio <= target else "MISSED")
    print(COLUMNS.format(work, *figures, f"{ratio:.2f}", *verdict).rstrip(), flush=True)
