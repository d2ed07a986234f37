"""Running commands, waiting, and reporting progress."""

import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class LabError(Exception):
    """A failure whose message is meant for the person at the terminal."""


def run(*command: str | Path, stdin: str = "") -> str:
    """Return the command's output, or raise with what it printed."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        words = " ".join(map(str, command))
        raise LabError(f"`{words}` exited {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    """Poll until the condition is true. A failed command counts as not yet."""
    deadline = time.monotonic() + seconds
    last_error = ""
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except LabError as error:
            last_error = f"\n{error}"
        time.sleep(0.3)
    raise LabError(f"Waited {seconds:.0f} s for {what}.{last_error}")


def in_parallel(action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(max_workers=16) as pool:
        return list(pool.map(action, items))


@contextmanager
def step(title: str) -> Iterator[None]:
    print(f"lab: {title} ...", flush=True)
    started = time.monotonic()
    yield
    print(f"lab: {title}: {time.monotonic() - started:.0f} s", flush=True)


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    path.write_text(text)
