"""Running playbooks as a user does."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lab import layout
from lab.process import wait_until

BIN = Path(sys.executable).parent
STATE = tempfile.TemporaryDirectory(prefix="gpufleet-state-")  # in place of the user's, for the change log
# One host's finding, or one for several hosts, which are listed under it.
ENTRY = re.compile(
    r"(?m)^(?:(?P<host>\S+)|\d+ nodes(?:, such as \S+)?): \[(?P<layer>[\w-]+)(?P<warning>, warning)?\] "
    r".* \((?P<id>\S+)\)$(?P<hosts>(?:\n  \S.*)*)"
)


@dataclass
class Run:
    status: int
    output: str

    @property
    def text(self):
        """Ansible wraps long messages."""
        return " ".join(self.output.split())

    @property
    def changed(self):
        return {host: int(count) for host, count in re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+)", self.output)}

    @property
    def tasks(self):
        """By host, with those that were skipped."""
        recap = re.findall(r"(?m)^(\S+) +: ok=(\d+) .* skipped=(\d+)", self.output)
        return {host: int(ok) + int(skipped) for host, ok, skipped in recap}

    @property
    def plan(self):
        return re.search(r"(?ms)^PLAN$(.*?)^$", self.output.replace("PLAN\n", "PLAN\n ", 1))[1].strip()

    @property
    def errors(self):
        """The layer of each host's error, as the report prints it."""
        return {host: layer for host, layer, is_warning, _id in self._findings() if not is_warning}

    @property
    def ids(self):
        """The ids of each host's findings, warnings too."""
        ids = {}
        for host, _layer, _is_warning, finding_id in self._findings():
            ids.setdefault(host, set()).add(finding_id)
        return ids

    def _findings(self):
        for entry in ENTRY.finditer(self.output):
            hosts = [entry["host"]] if entry["host"] else entry["hosts"].replace(",", " ").split()
            for host in hosts:
                yield host, entry["layer"], bool(entry["warning"]), entry["id"]

    def passed(self):
        assert self.status == 0, self.output[-6000:]
        return self

    def failed(self, *phrases):
        assert self.status != 0, self.output[-6000:]
        for phrase in phrases:
            assert phrase in self.text, self.output[-6000:]
        return self

    def changed_nothing(self):
        assert self.changed, self.output[-6000:]
        assert not any(self.changed.values()), self.output[-6000:]
        return self


@contextmanager
def started(
    playbook, *options, hosts=None, env=None, cwd=layout.PROJECT, inventory=True, stderr=subprocess.STDOUT, **variables
):
    """`hosts` sets variables host by host, over the lab's inventory; other keywords set them for all."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as overlay:
        json.dump({"all": {"hosts": hosts or {}}}, overlay)
        overlay.flush()
        sources = ["-i", layout.PROJECT / "inventory"] if inventory else []
        if hosts:
            sources += ["-i", overlay.name]
        environment = {
            key: value for key, value in os.environ.items() if key not in ("KUBECONFIG", "ANSIBLE_COLLECTIONS_PATH")
        }
        if str(playbook).startswith("gpufleet.cluster."):
            environment["ANSIBLE_COLLECTIONS_PATH"] = str(layout.PROJECT / "collections")
        with subprocess.Popen(
            [BIN / "ansible-playbook", playbook, *sources, "-e", json.dumps(variables), *options],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            cwd=cwd,
            env={
                **environment,
                "PATH": f"{BIN}:{os.environ['PATH']}",
                "PYTHONUNBUFFERED": "1",
                "ANSIBLE_NOCOLOR": "1",
                **({} if "HOME" in (env or {}) else {"XDG_STATE_HOME": STATE.name}),
                **(env or {}),
            },
        ) as process:
            yield process


def play(playbook, *options, **keywords):
    with started(playbook, *options, **keywords) as process:
        output, _ = process.communicate()
    return Run(process.returncode, output)


def site(*options, **keywords):
    return play("site.yml", *options, **keywords)


def validate(*options, **keywords):
    return play("validate.yml", *options, **keywords)


def read_until(process, phrase):
    seen = []
    for line in process.stdout:
        seen.append(line)
        if phrase in line:
            return
    raise AssertionError(f"The run ended before {phrase!r}:\n{''.join(seen[-80:])}")


def kill_in(task, playbook, *options, once=lambda: True, **keywords):
    """Kill a run once that task has started and the condition holds."""
    with started(playbook, *options, env={"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true"}, **keywords) as run:
        read_until(run, f"{task}]")
        try:
            wait_until(lambda: run.poll() is not None or once(), f"the middle of {task!r}", 600)
            assert run.poll() is None, run.stdout.read()[-6000:]
        finally:
            if run.poll() is None:
                kill_tree(run.pid)


def kill_tree(pid):
    """Ansible's workers lead their own sessions, so a process group would miss them."""
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        children = [
            int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
        os.kill(pid, signal.SIGKILL)
        for child in children:
            kill_tree(child)


def typed(commands, home):
    """Run shell commands from the manual, in a home folder."""
    environment = {"HOME": home, "PATH": f"{BIN}:{layout.CONDA}/bin:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        ["bash", "-ec", f"exec < /dev/null 2>&1\n{commands}"],
        cwd=home,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    return Run(done.returncode, done.stdout)
