"""The text that gives each container runtime the nvidia handler, and the text that takes it away again."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...module_utils._base.stored import HEADER
from ...module_utils._base.system_facts import digest
from ...module_utils._base.values import merged
from ...module_utils._runtime.facts import has_handler, parse_daemon_json
from ...module_utils._runtime.runtimes import CRIO, DOCKER, HANDLER, RANCHER
from .containerd_toml import BINARY, with_nvidia, without_nvidia

State = Mapping[str, Any]  # as the module container_runtime reads it

MODULE = "gpufleet.cluster.container_runtime"


def wanted_text(state: State, default: bool, cdi: bool) -> str | None:
    runtime, text = state["runtime"], state["text"]
    enables_cdi = cdi and not (runtime["live"] or {}).get("cdi")
    # The handler may come from another of its files.
    if has_handler(runtime["configured"], runtime["handler"], default, cdi) and not enables_cdi:
        return text  # type: ignore[no-any-return]
    if runtime["name"] in RANCHER:
        return f"{HEADER}default-runtime: {HANDLER}\n" if default else text
    if runtime["name"] == CRIO.name:
        return _crio(runtime["live"] or {}, default)
    if runtime["name"] == DOCKER.name:
        config = merged({"runtimes": {HANDLER: {"path": BINARY}}}, parse_daemon_json(text or ""))
        return json.dumps(config | ({"default-runtime": HANDLER} if default else {}), indent=2) + "\n"
    is_new_part = text is None and state["version"]
    return with_nvidia(
        f"{HEADER}version = {state['version']}\n" if is_new_part else text or "",
        default,
        runtime["handler"],
        cdi=enables_cdi,
        version=state["version"],
        systemd_cgroup=bool(is_new_part and (runtime["live"] or {}).get("systemd_cgroup")),
    )


def original_text(state: State) -> str | None:
    """Without the collection's changes, and with any that were made since."""
    text, record, runtime = state["text"], state["record"], state["runtime"]
    if record is None or text is None:
        return text  # type: ignore[no-any-return]
    if digest(text) == record["written"] or text.startswith(HEADER):
        return record["original"]  # type: ignore[no-any-return]
    if runtime["name"] == DOCKER.name:
        return _docker_without_nvidia(parse_daemon_json(text), parse_daemon_json(record["original"] or ""))
    return without_nvidia(text, record["original"] or "", runtime["handler"], state["version"])


def _crio(live: State, default: bool) -> str:
    # CRI-O's packages keep conmon off the path, and it does not start with a handler that cannot find it.
    fields = {"runtime_path": BINARY, "runtime_type": "oci", "monitor_path": live.get("monitor_path")}
    handler = "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items() if value)
    chosen = f'[crio.runtime]\ndefault_runtime = "{HANDLER}"\n\n' if default else ""
    return f"{HEADER}{chosen}[crio.runtime.runtimes.{HANDLER}]\n{handler}"


def _docker_without_nvidia(config: dict[str, Any], before: Mapping[str, Any]) -> str:
    if HANDLER not in before.get("runtimes", ()):
        config.get("runtimes", {}).pop(HANDLER, None)
    if config.get("default-runtime") == HANDLER:
        config["default-runtime"] = before.get("default-runtime", "runc")
    return json.dumps(config, indent=2) + "\n"
