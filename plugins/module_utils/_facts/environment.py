"""The CUDA settings in the system's environment files. Those files hold secrets too, so nothing else is kept."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._base.record import CudaInstallation, EnvironmentFacts, VisibleDevices
from .._base.system_facts import read_text

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
VARIABLES = (VISIBLE_DEVICES, "CUDA_HOME", "LD_LIBRARY_PATH")
# In the order in which a login reads them.
FILES = ("environment", "environment.d/*.conf", "profile", "bash.bashrc", "bashrc", "profile.d/*.sh")
REFERENCE = re.compile(r"\$\{?(CUDA_HOME|LD_LIBRARY_PATH)\b\}?")
# The idiom ${NAME:+:${NAME}}, which adds a colon only where there is something to join.
OPTIONAL_PART = re.compile(r"\$\{LD_LIBRARY_PATH:\+(:?\$\{?LD_LIBRARY_PATH\}?:?)\}")
MAX_LENGTH = 20_000
LITERAL = re.compile(r"[\w./,+ -]{0,2000}")
CUDA_FOLDER = re.compile(r"/(?:.*?/)??cuda(?:[-/]?\d+(?:\.\d+)*)?(?=/|$)")


def read_environment(etc: Path = Path("/etc")) -> EnvironmentFacts:
    values: dict[str, str] = {}
    origins: dict[tuple[str, str], str] = {}
    for file in (file for pattern in FILES for file in sorted(etc.glob(pattern))):
        for name, written in _assignments(read_text(file)):
            if written is None or "$(" in written or "`" in written:  # a command decides, and may hold a secret
                values.pop(name, None)
                continue
            value = OPTIONAL_PART.sub(r"\1", written)
            # A value that names itself twice doubles with each line.
            if len(value) + sum(len(values.get(named, "")) for named in REFERENCE.findall(value)) > MAX_LENGTH:
                values.pop(name, None)
                continue
            values[name] = REFERENCE.sub(lambda match: values.get(match[1], ""), value)
            for entry in values[name].split(":"):
                origins.setdefault((name, entry), str(file))
    # What only a shell could work out is left alone.
    entries = [(name, entry) for name in values for entry in values[name].split(":") if LITERAL.fullmatch(entry)]
    installations: dict[str, CudaInstallation] = {}
    visible: VisibleDevices | None = None
    for name, entry in entries:
        origin = origins[name, entry]
        if name == VISIBLE_DEVICES:
            visible = {"variable": name, "file": origin, "value": entry} if entry == values[name] else None
        elif folder := _cuda_folder(name, entry):
            installations.setdefault(folder, _installation(Path(folder), name, origin))
            installations[folder]["uses_compat"] |= Path(entry).name == "compat"
    return {"visible_devices": visible, "cuda_installations": list(installations.values())}


def _assignments(text: str) -> Iterator[tuple[str, str | None]]:
    """None unsets. An indented line is taken to be under a condition, which may not hold."""
    for line in text.splitlines():
        if line[:1].isspace() or not any(name in line for name in VARIABLES):
            continue
        with suppress(ValueError):  # a quote that closes on another line
            lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
            lexer.whitespace_split = True
            words = list(lexer)
            words = words[: words.index(";")] if ";" in words else words
            if words[:1] == ["unset"]:
                yield from ((name, None) for name in words if name in VARIABLES)
            elif words[:1] == ["export"] or len(words) == 1:
                pairs = (word.partition("=") for word in words)
                yield from ((name, value) for name, equals, value in pairs if equals and name in VARIABLES)


def _cuda_folder(variable: str, entry: str) -> str | None:
    if variable == "CUDA_HOME":
        return str(Path(entry)) if entry.startswith("/") else None
    match = CUDA_FOLDER.match(entry)
    return match[0] if match else None


def _installation(folder: Path, variable: str, file: str) -> CudaInstallation:
    exists, names = True, []  # a folder that is closed to this user is not known to be missing
    with suppress(OSError):
        exists = folder.is_dir()
        names = [path.name for place in ("lib*", "lib/*-linux-gnu") for path in folder.glob(f"{place}/libcudart.so.*")]
    majors = [int(match[1]) for name in names if (match := re.search(r"\.so\.(\d+)", name))]
    return {
        "variable": variable,
        "file": file,
        "path": str(folder),
        "exists": exists,
        "major": max(majors, default=None),
        "uses_compat": False,
    }
