"""Finding and asking the programs of a container runtime."""

from __future__ import annotations

import os
import re
import shutil
import subprocess

from .._base.errors import GpuError

ANSWER_SECONDS = 30


def find_program(name: str) -> str | None:
    """sudo's path lacks /usr/local on some systems."""
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/local/bin:/usr/local/sbin")


def output_of(name: str, *arguments: str, failure: str = "fails") -> str:
    if not (program := find_program(name)):
        raise GpuError(f"the program {name} is not on root's path")
    command = [program, *arguments]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=ANSWER_SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise GpuError(f"{name} {' '.join(arguments)} gave no answer in {error.timeout:g} s") from error
    if done.returncode:
        raise GpuError(f"{name} {failure}: {done.stderr.strip()[-400:]}")
    return done.stdout


def release_in(text: str) -> list[int]:
    """The first version number in the text, such as [1, 7, 24]. Empty if it has none."""
    match = re.search(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})", text)
    return [int(number) for number in match.groups()] if match else []


def systemctl(*arguments: str) -> bool:
    return not subprocess.run(["systemctl", *arguments], capture_output=True, check=False).returncode
