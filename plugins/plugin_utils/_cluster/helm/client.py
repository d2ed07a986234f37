"""Running the helm program. Values may hold credentials, so they travel on its standard input."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import yaml

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import Document
from ..._k8s.client import Kube, poll
from ..._k8s.objects import KubeObject

DEADLINE_SECONDS = 600  # above the five minutes that Helm itself waits for a hook
READ_RETRY_SECONDS = 10
DEPLOYED, SUPERSEDED, FAILED, UNINSTALLING = "deployed", "superseded", "failed", "uninstalling"
CHECK_THE_CHART = "Check the variables for its chart, repository, version and values. "


class HelmError(GpuError):
    pass


class Revision(NamedTuple):
    number: int
    status: str  # one of the above, or pending-install, pending-upgrade or pending-rollback
    values: Document
    objects: list[KubeObject]


class Release(NamedTuple):
    name: str
    status: str  # of its newest revision
    current: Revision  # the deployed one or, with none, the newest


class Helm:
    def __init__(self, program: str, kube: Kube, namespace: str) -> None:
        self._program = program
        self._kube = kube
        self.namespace = namespace

    def releases(self, name_pattern: str) -> dict[str, Release]:
        states = ("--deployed", "--failed", "--pending", "--uninstalling")
        names = self._read("list", "--short", *states, f"--filter={name_pattern}").split()
        with ThreadPoolExecutor() as pool:
            return dict(zip(names, pool.map(self._release, names), strict=True))

    def history(self, name: str, statuses: Sequence[str]) -> Iterator[Revision]:
        """The revisions that have one of these statuses, newest first."""
        for entry in reversed(json.loads(self._read("history", name, "--output=json"))):
            if entry["status"] in statuses:
                yield self._revision(name, f"--revision={entry['revision']}")

    def render(self, name: str, chart: Sequence[str], values: Document) -> list[KubeObject]:
        """The objects that the release would have."""
        cluster = f"--kube-version={self._kube.call('GET', '/version')['gitVersion']}"
        return _objects(self._with_values("template", name, chart, values, "--no-hooks", cluster))

    def upgrade(self, name: str, chart: Sequence[str], values: Document) -> None:
        self._with_values("upgrade", name, chart, values, "--install", *self._client_side)

    def roll_back(self, name: str, revision: int) -> None:
        done = self._run(["rollback", name, str(revision), *self._client_side])
        _output(done, f"Helm could not roll the release {name} back to revision {revision}. ")

    def uninstall(self, name: str) -> None:
        _output(self._run(["uninstall", name]), f"Helm failed on the release {name}. ")

    @cached_property
    def _client_side(self) -> list[str]:
        """Helm 4 would apply on the server, and fail on each field that anyone else has written."""
        is_helm_3 = self._read("version", "--short").startswith("v3")
        return [] if is_helm_3 else ["--server-side=false"]

    def _release(self, name: str) -> Release:
        newest = self._revision(name)
        current = newest if newest.status == DEPLOYED else next(self.history(name, [DEPLOYED]), newest)
        return Release(name, newest.status, current)

    def _revision(self, name: str, *options: str) -> Revision:
        status = json.loads(self._read("status", name, "--output=json", *options))
        objects = _objects(status.get("manifest", ""))
        return Revision(status["version"], status["info"]["status"], status.get("config") or {}, objects)

    def _read(self, *arguments: str) -> str:
        """Helm does not try again after a hiccup of the API server."""
        done = poll(lambda: self._run(arguments), lambda done: done.returncode == 0, READ_RETRY_SECONDS)
        return _output(done, f"Helm cannot read the releases of the namespace {self.namespace}. ")

    def _with_values(self, command: str, name: str, chart: Sequence[str], values: Document, *options: str) -> str:
        done = self._run([command, name, *chart, "--values=-", *options], json.dumps(values))
        return _output(done, f"Helm failed on the release {name}. {CHECK_THE_CHART}")

    def _run(self, arguments: Sequence[str], text: str = "") -> subprocess.CompletedProcess[str]:
        command = [self._program, *arguments, f"--namespace={self.namespace}"]
        if self._kube.kubeconfig:
            command.append(f"--kubeconfig={self._kube.kubeconfig}")
        if self._kube.context:
            command.append(f"--kube-context={self._kube.context}")
        # These would send Helm to another cluster, or as another user.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_KUBE")}
        try:
            return subprocess.run(
                command,
                env=environment,
                input=text,
                capture_output=True,
                encoding="utf-8",
                timeout=DEADLINE_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:  # its text is the command, which may hold a repository's password
            raise HelmError(f"`helm {arguments[0]}` did not end in {DEADLINE_SECONDS} s.") from None
        except OSError as error:
            raise HelmError(f"The controller cannot run {self._program}: {error.strerror}.") from error


def without_password(text: str) -> str:
    return re.sub(r"://[^/ ]+@", "://", text)


def _output(done: subprocess.CompletedProcess[str], complaint: str) -> str:
    if done.returncode != 0:
        raise HelmError(complaint + without_password(done.stderr.strip())[:2000])
    return done.stdout


def _objects(manifest: str) -> list[KubeObject]:
    """From 4.2.1 on, Helm first says what it has pulled."""
    return [item for item in yaml.load_all(manifest, yaml.CSafeLoader) if isinstance(item, dict) and "kind" in item]
