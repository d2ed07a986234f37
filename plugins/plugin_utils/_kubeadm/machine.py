"""Running kubeadm and its helpers on a host."""

from __future__ import annotations

import base64
import re
from typing import Any, Protocol

from ...module_utils._base.errors import GpuError
from ...module_utils._facts.kubeadm import ADMIN, Membership
from ...module_utils._packages.job import PackageJob
from .._intent.setting_types import Settings

TOKEN = re.compile(r"\b([a-z0-9]{6})\.[a-z0-9]{16}\b")
# kubeadm and kubectl talk only to the cluster. kubeadm would also copy a proxy into the control plane's pods.
WITHOUT_PROXY = ("env", *(f"--unset={name}" for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")))
# A kubeadm outlives the run that was killed, so the next run's must wait for it.
ALONE = ("flock", "/run/gpufleet-kubeadm.lock")


class Machine(Protocol):
    @property
    def settings(self) -> Settings: ...

    @property
    def address(self) -> str: ...

    def read_membership(self) -> Membership: ...

    def install_kubernetes(self, job: PackageJob, probe: bool = False) -> dict[str, Any]: ...

    def run_module_quietly(self, name: str, /, **arguments: Any) -> dict[str, Any]: ...

    def ask_node(self, module: str, **arguments: Any) -> dict[str, Any]: ...


def run(machine: Machine, *command: str, stdin: str | None = None) -> str:
    argv = [*(ALONE if command[0] == "kubeadm" else ()), *WITHOUT_PROXY, *command]
    done = machine.run_module_quietly("ansible.legacy.command", argv=argv, stdin=stdin)
    if done.get("failed") or done["rc"]:
        said = TOKEN.sub(r"\1.****", done.get("stderr") or done["msg"])[-1500:]
        raise GpuError(f"{' '.join(command[:2])} failed: {said}")
    return str(done["stdout"])


def kubectl(machine: Machine, *arguments: str, stdin: str | None = None) -> str:
    """On the control plane."""
    return run(machine, "kubectl", arguments[0], f"--kubeconfig={ADMIN}", *arguments[1:], stdin=stdin)


def read_file(machine: Machine, path: str) -> bytes:
    return base64.b64decode(machine.ask_node("ansible.builtin.slurp", src=path)["content"])
