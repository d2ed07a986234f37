"""The handlers that a container runtime runs with, and those that it would have after a restart."""

from __future__ import annotations

import glob
import http.client
import json
import re
import socket
import subprocess
from pathlib import Path
from typing import Any

from .._base.errors import GpuError
from .._base.record import Handlers, RuntimeFacts
from .._base.system_facts import read_text
from .cri import live_config
from .runtimes import CONTAINERD, CRIO, DOCKER, HANDLER, K0S_CONFIG, RANCHER, Runtime, detect, find_program

CRI_TABLE = re.compile(r"""plugins\.["']?(cri|io\.containerd\.(grpc\.v1\.cri|cri\.v1\.runtime))\b""")
FIRST_TO_MERGE_IMPORTS = (2, 1)


def read_runtime() -> RuntimeFacts:
    if not (runtime := detect()):
        message = "no container runtime is installed"
        return {"name": None, "handler": HANDLER, "live": None, "configured": None, "message": message}
    facts: RuntimeFacts = {
        "name": runtime.name,
        "handler": runtime.handler,
        "units": list(runtime.units),
        "socket": runtime.socket,
        "config": runtime.config,
        "kubelet_root": runtime.kubelet_root,
        "live": None,
        "configured": None,
        "message": "",
    }
    try:
        facts["live"] = live_handlers(runtime)
    except GpuError as error:
        facts["message"] = str(error)
    try:
        facts["configured"] = configured_handlers(runtime)
    except GpuError as error:
        facts["message"] = str(error)
    return facts


def has_handler(found: Handlers | None, handler: str = HANDLER, default: bool = False, cdi: bool = False) -> bool:
    if found is None or handler not in found["handlers"]:
        return False
    return (not default or found["default"] == handler) and (not cdi or bool(found["cdi"]))


def live_handlers(runtime: Runtime) -> Handlers:
    if runtime.name == DOCKER.name:
        try:
            info = json.loads(_get(runtime, "/info"))
            return {"handlers": sorted(info["Runtimes"]), "default": info["DefaultRuntime"], "cdi": None}
        except (ValueError, LookupError, TypeError) as error:  # as while it starts or stops
            raise GpuError(f"{runtime.name} lists no runtimes on {runtime.socket}") from error
    if runtime.name == CRIO.name:
        text = _get(runtime, "/config")
        found = _handlers_in(text)
        table = text.partition(f"[crio.runtime.runtimes.{found['default']}]")[2]
        return {
            **found,
            "cdi": True,
            "runtime_path": _setting(table, "runtime_path"),
            "monitor_path": _setting(table, "monitor_path"),
        }
    config = live_config(runtime.socket)
    settings = config.get("containerd") or {}
    runtimes = settings.get("runtimes") or {}
    return {
        "handlers": sorted(runtimes),
        "default": settings.get("defaultRuntimeName"),
        "cdi": config.get("enableCDI"),
        "systemd_cgroup": bool((runtimes.get("runc", {}).get("options") or {}).get("SystemdCgroup")),
    }


def configured_handlers(runtime: Runtime) -> Handlers:
    """`cdi` is False only where the config turns it off, or the system's containerd would."""
    if runtime.name == CONTAINERD.name:
        return _handlers_in(_containerd("--config", runtime.config, "config", "dump"))
    if runtime.name == DOCKER.name:
        config = parse_daemon_json(read_text(runtime.config))
        return {"handlers": sorted(config.get("runtimes", ())), "default": config.get("default-runtime"), "cdi": None}
    if runtime.name in RANCHER:
        return _rancher_handlers(runtime)
    folder = Path(runtime.config).parent
    drop_ins = sorted(glob.glob(f"{folder}/*")) if folder.suffix == ".d" else []
    files = ["/etc/crio/crio.conf", *drop_ins] if runtime.name == CRIO.name else drop_ins or [runtime.config]
    return _handlers_in("\n".join(map(read_text, files)))


def parse_daemon_json(text: str) -> dict[str, Any]:
    try:
        config = json.loads(text.removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise GpuError(f"{DOCKER.config} is not a JSON object: {error}") from error
    if not isinstance(config, dict) or not isinstance(config.get("runtimes") or {}, dict):
        raise GpuError(f"{DOCKER.config} is not a JSON object, or its runtimes are not one.")
    return {key: value for key, value in config.items() if key != "runtimes" or isinstance(value, dict)}


def file_to_edit(runtime: Runtime) -> tuple[str, int | None]:
    """Its path and, for a part of containerd's config, the version of the whole."""
    if runtime.name == "k0s" and runtime.config != K0S_CONFIG:
        return runtime.config, _config_version(read_text(K0S_CONFIG)) or 2
    text = _without_comments(read_text(runtime.config))
    listed = re.search(r"(?m)^[ \t]*imports\s*=\s*\[([^\]]*)", text) if runtime.name == CONTAINERD.name else None
    patterns = re.findall(r"""["']([^"']+)["']""", listed[1]) if listed else []
    imports = [path for each in patterns for path in sorted(glob.glob(str(Path(runtime.config).parent / each)))]
    with_cri = [path for path in imports if CRI_TABLE.search(_without_comments(read_text(path)))]
    # In older versions the last import with a CRI table replaces that table whole.
    if with_cri and _containerd_version() < FIRST_TO_MERGE_IMPORTS:
        dump = _containerd("--config", runtime.config, "config", "dump")  # some do not follow a relative wildcard
        if used := [path for path in with_cri if path in dump]:
            return used[-1], _config_version(text) or 1
    return runtime.config, None


def _rancher_handlers(runtime: Runtime) -> Handlers:
    folder = Path(runtime.config).parent
    for template in Path("/var/lib/rancher", folder.parent.name, "agent/etc/containerd").glob("config*.toml.tmpl"):
        if not re.search(r'template "base"|ExtraRuntimes|nvidia', read_text(template)):
            raise GpuError(f"{template} leaves out the runtimes that {runtime.name} finds. Have it extend `base`")
    settings = "\n".join(map(read_text, [folder.with_suffix(""), *sorted(folder.glob("*.y*ml"))]))
    defaults = re.findall(r"""(?m)^default-runtime: *["']?([\w-]+)""", settings)
    handlers = [HANDLER] if find_program("nvidia-container-runtime") else []
    return {"handlers": handlers, "default": defaults[-1] if defaults else None, "cdi": True}


def _handlers_in(toml: str) -> Handlers:
    """Nodes may have no TOML parser, and these files give each runtime a header."""
    text = _without_comments(toml)
    handlers = set(re.findall(r"""\.runtimes\.["']?([\w-]+)["']?[.\]]""", text))
    defaults = re.findall(r"""default_runtime(?:_name)?\s*=\s*["']([^"'\n]*)["']""", text)
    cdi = _setting(text, "enable_cdi") != "false"
    return {"handlers": sorted(handlers), "default": defaults[-1] if defaults else None, "cdi": cdi}


def _without_comments(toml: str) -> str:
    return re.sub(r"""("[^"\n]*"|'[^'\n]*')|#.*""", r"\1", toml)


def _setting(toml: str, key: str) -> str | None:
    match = re.search(rf"""(?m)^[ \t]*{key}\s*=\s*["']?([^\s"']*)""", toml)
    return match[1] if match else None


def _config_version(toml: str) -> int | None:
    """Only at the top, as a plugin's table may have a version too."""
    top = re.split(r"(?m)^[ \t]*\[", _without_comments(toml), maxsplit=1)[0]
    match = re.fullmatch(r"[0-9]{1,4}", _setting(top, "version") or "")
    return int(match[0]) if match else None


def _containerd(*arguments: str) -> str:
    """It reads the file itself, imports and all."""
    if not (program := find_program("containerd")):
        raise GpuError("the program containerd is not on root's path")
    if arguments[0] == "--config" and not Path(arguments[1]).exists():
        arguments = arguments[2:]
    try:
        done = subprocess.run([program, *arguments], capture_output=True, errors="replace", timeout=30, check=False)
    except subprocess.TimeoutExpired as error:
        raise GpuError(f"containerd {' '.join(arguments)} gave no answer in {error.timeout:g} s") from error
    if done.returncode:
        raise GpuError(f"containerd rejects its config: {done.stderr.strip()[-400:]}")
    return done.stdout


def _containerd_version() -> tuple[int, ...]:
    if not (match := re.search(r" v?(\d+)\.(\d+)", answer := _containerd("--version"))):
        raise GpuError(f"containerd --version names no version: {answer.strip():.100}")
    return tuple(map(int, match.groups()))


def _get(runtime: Runtime, path: str) -> str:
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        try:
            connection.sock.settimeout(10)
            connection.sock.connect(runtime.socket)
            connection.request("GET", path)
            return connection.getresponse().read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            raise GpuError(f"{runtime.name} does not answer on {runtime.socket} ({error})") from error
