"""Every process of the lab lives under a cgroup with the lab's name, so all can be found and ended."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from lab import layout
from lab.process import wait_until

ROOT = Path("/sys/fs/cgroup")
JOIN_THEN_RUN = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs"; shift; done; shift; exec "$@"'


def is_unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def spawn(name: str, command: list[str | Path], log: Path, pass_fds: tuple[int, ...] = ()) -> None:
    """Start a detached process in a cgroup of its own."""
    groups = [_create(parent, name) for parent in _parents()]
    with log.open("w") as output:
        subprocess.run(
            ["setsid", "--fork", "sh", "-ec", JOIN_THEN_RUN, "sh", *groups, "--", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            cwd=layout.PROJECT,
            check=True,
        )


def end_all() -> None:
    wait_until(_kill_and_remove, "the lab's processes to end", 60)


def _parents() -> list[Path]:
    if is_unified():
        # A cgroup that holds processes cannot hand controllers down, so the caller's will not do.
        return [ROOT]
    parents = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        hierarchy = ROOT / (controllers.removeprefix("name=") or "unified")
        if hierarchy.is_dir():
            parents.append(hierarchy / path.lstrip("/"))
    return parents


def _create(parent: Path, name: str) -> Path:
    group = parent / layout.NAME / name
    for child in (group.parent, group):
        if is_unified():
            controllers = (child.parent / "cgroup.controllers").read_text().split()
            (child.parent / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
        child.mkdir(exist_ok=True)
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if not is_unified() and (child / setting).exists():
                (child / setting).write_text((child.parent / setting).read_text())
    return group


def _kill_and_remove() -> bool:
    groups = [Path(path) for path, _, _ in os.walk(ROOT, topdown=False) if layout.NAME in Path(path).parts]
    for group in groups:
        # Processes and groups vanish while this runs; what is left is caught on the next pass.
        with suppress(OSError):
            for pid in (group / "cgroup.procs").read_text().split():
                if int(pid) > 0:
                    os.kill(int(pid), signal.SIGKILL)
            group.rmdir()
    return not groups
