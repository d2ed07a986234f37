"""Which container runtime kubelet uses on this node. Docker brings a containerd, so what is installed proves little."""

from __future__ import annotations

import re

from .._base.system_facts import command_lines, read_text
from .runtimes import DISTRIBUTIONS, RUNTIMES, Containerd, Runtime


def detect() -> Runtime | None:
    kubelet = next(iter(command_lines("kubelet")), [])
    runtime = _distribution() or (_named_by(kubelet) if kubelet else _first_that_is_there())
    if runtime and (root := _flag(kubelet, "--root-dir")):
        runtime.kubelet_root = root
    return runtime


def containerd_as_started(socket: str = Containerd.socket) -> Containerd:
    paths = (_flag(words, "--config") or _flag(words, "-c") for words in command_lines("containerd"))
    runtime = Containerd()
    runtime.socket = socket
    runtime.config = next((path for path in paths if path.startswith("/etc/")), Containerd.config)
    return runtime


def _distribution() -> Runtime | None:
    return next((runtime for runtime in (kind() for kind in DISTRIBUTIONS) if runtime.settle()), None)


def _named_by(kubelet: list[str]) -> Runtime:
    config = read_text(_flag(kubelet, "--config"))
    configured = re.search(r"""(?m)^containerRuntimeEndpoint: *["']?([^\s"']+)""", config)
    endpoint = _flag(kubelet, "--container-runtime-endpoint") or (configured[1] if configured else "")
    for kind in RUNTIMES:
        if kind.endpoint_word and kind.endpoint_word in endpoint:
            return kind()
    return containerd_as_started(endpoint.removeprefix("unix://") or Containerd.socket)


def _first_that_is_there() -> Runtime | None:
    for kind in RUNTIMES:
        if kind not in DISTRIBUTIONS and kind().is_there():
            return containerd_as_started() if kind is Containerd else kind()
    return None


def _flag(words: list[str], name: str) -> str:
    parts = [part for word in words for part in word.split("=", 1)]
    return next((value for flag, value in zip(parts, parts[1:]) if flag == name), "")
