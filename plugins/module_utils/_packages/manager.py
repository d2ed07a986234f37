"""What the collection asks of a package manager. Each one is a subclass, listed in managers.py."""

from __future__ import annotations

import fcntl
import os
import re
import struct
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import ClassVar, NamedTuple

from .._base.errors import GpuError
from .._base.record import Package
from .._base.system_facts import read_text

LOCK_SECONDS = 900
FLOCK = "hhqqi"  # struct flock: type, whence, start, length and process
# From Ubuntu 24.04 needrestart would restart services, kubelet and Fabric Manager among them, after each run.
ENVIRONMENT = {"LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}


class Address(NamedTuple):
    """A repository, as a node reaches it. The addresses may hold a password."""

    name: str
    url: str
    key_url: str
    key_variable: str  # the one to name when the key cannot be fetched
    signs_metadata: bool = False
    only: str = ""


class Request(NamedTuple):
    """One transaction."""

    exact: Mapping[str, str]  # full versions by name; the first also sets the version of what they depend on
    others: Sequence[str] = ()
    remove: Sequence[str] = ()
    is_on_trial: bool = False  # a kernel that nothing may need yet, and that goes once nothing needs it


class Outcome(NamedTuple):
    """What the package manager says that it would do."""

    added: Mapping[str, str]  # versions by name, upgrades included
    removed: Sequence[str]


class Kernel(NamedTuple):
    release: str  # as uname gives it
    packages: Mapping[str, str]  # versions by name, of those that belong to this one kernel


class Unresolvable(GpuError):
    """The package manager finds no way to carry out a request. The message is its own."""


class PackageManager(ABC):
    name: ClassVar[str]
    version_separator: ClassVar[str]  # between a package's name and its version, on the command line
    lock_files: ClassVar[tuple[str, ...]]
    hold_support: ClassVar[tuple[str, ...]] = ()  # the packages that holding needs
    has_pinning_packages: ClassVar[bool] = False  # in NVIDIA's repository

    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root
        self.options: list[str] = []  # a rehearsal's, which point every command at scratch files

    @classmethod
    @abstractmethod
    def serves(cls, os_release: Mapping[str, str]) -> bool: ...

    @classmethod
    @abstractmethod
    def repository_paths(cls, name: str) -> tuple[str, str]:
        """Those of the repository's definition and of its key."""

    @abstractmethod
    def definition(self, address: Address, key_path: str) -> str | None:
        """None if the node has this repository already, and must not get it twice."""

    @abstractmethod
    def installed(self) -> dict[str, Package]: ...

    def all_versions(self, installed: Mapping[str, Package]) -> dict[str, str]:
        """For the change log."""
        return {name: package["version"] for name, package in installed.items()}

    @abstractmethod
    def set_held(self, names: Sequence[str], is_held: bool) -> None: ...

    @abstractmethod
    def refresh(self, components: Sequence[str]) -> None:
        """Fetch the indexes, with these components of the distribution's archive turned on."""

    @abstractmethod
    def rehearsal(self, keys: Mapping[Address, str]) -> AbstractContextManager[None]:
        """Within it the node seems to have these repositories, with these keys, and none of its settings change."""

    @abstractmethod
    def offered(self, names: Sequence[str], url: str = "") -> dict[str, list[str]]:
        """Full versions by name, the installed one among them. With `url`, no other repository counts."""

    @abstractmethod
    def fetchable(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Full versions by name, of those that a repository has."""

    @abstractmethod
    def simulate(self, request: Request, released: Sequence[str]) -> Outcome:
        """As if the packages in `released` were not held. Raises Unresolvable."""

    @abstractmethod
    def carry_out(self, request: Request) -> None: ...

    @abstractmethod
    def kernels_in(self, outcome: Outcome) -> list[str]:
        """The releases, as uname gives them, of the kernels that would be installed."""

    @abstractmethod
    def newest_kernel_in(self, outcome: Outcome) -> Kernel | None: ...

    @abstractmethod
    def simulate_upgrade(self, kept: Sequence[str]) -> Outcome:
        """Of every package but these, whether or not they are held. Raises Unresolvable."""

    @abstractmethod
    def upgrade(self, kept: Sequence[str]) -> None: ...

    @abstractmethod
    def removal_of(self, kernel: Kernel) -> Request: ...

    def has_package(self, name: str) -> bool:
        return any(self.offered([name]).values())

    def name_versions(self, versions: Mapping[str, str]) -> list[str]:
        return [f"{name}{self.version_separator}{version}" for name, version in versions.items()]

    def path(self, absolute: str) -> Path:
        return self.root / absolute.lstrip("/")

    def lock_holder(self) -> int | None:
        """Asking does not take the lock, which could fail another program."""
        for name in self.lock_files:
            with suppress(OSError), self.path(name).open("rb") as file:
                answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(FLOCK, fcntl.F_WRLCK, 0, 0, 0, 0))
                kind, *_range, process = struct.unpack(FLOCK, answer)
                if kind != fcntl.F_UNLCK:
                    return int(process)
        return None

    def wait_for_locks(self, seconds: float = LOCK_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while (process := self.lock_holder()) is not None:
            if time.monotonic() >= deadline:
                program = read_text(f"/proc/{process}/comm") or "Another program"
                raise GpuError(
                    f"{program} (pid {process}) has held {self.name}'s lock for {seconds:g} s. "
                    "Let it finish, then run again."
                )
            time.sleep(0.5)

    def ask(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env={**os.environ, **ENVIRONMENT},
            check=False,
        )

    def read(self, *command: str | Path) -> str:
        done = self.ask(*command)
        if done.returncode:
            raise GpuError(f"{command[0]} failed: {last_words(done)}")
        return done.stdout

    def change(self, *command: str | Path) -> None:
        """For a command that takes a lock. unattended-upgrades lets go between its steps, so it can get in first."""
        for _attempt in range(5):
            self.wait_for_locks()
            done = self.ask(*command)
            if not done.returncode:
                return
            if self.lock_holder() is None:
                break
        raise GpuError(f"{command[0]} failed: {last_words(done)}")


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    """A failing script's error is at the end of the output, and the package manager's own at the start of stderr."""
    output, errors = (without_passwords(" ".join(text.split())) for text in (done.stdout, done.stderr))
    return f"{output[-600:]} {errors[:900]}".strip()


def without_passwords(text: str) -> str:
    return re.sub(r"//[^/\s]*@", "//", text)


def link_files(source: Path, target: Path) -> None:
    """Those that the target does not have yet."""
    target.mkdir(parents=True, exist_ok=True)
    for file in source.glob("*"):
        if not (target / file.name).exists():
            (target / file.name).symlink_to(file)
