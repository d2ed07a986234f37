"""The handlers that a container runtime runs with, and those that it would have after a restart."""

from __future__ import annotations

from .._base.errors import GpuError
from .._base.record import Handlers, RuntimeFacts
from .detection import detect
from .runtimes import HANDLER, Runtime


def read_runtime() -> RuntimeFacts:
    try:
        return _read(runtime) if (runtime := detect()) else _no_runtime("no container runtime is installed")
    except PermissionError:
        return _no_runtime("only root can read the container runtime")


def _no_runtime(message: str) -> RuntimeFacts:
    return {"name": None, "handler": HANDLER, "live": None, "configured": None, "message": message}


def _read(runtime: Runtime) -> RuntimeFacts:
    facts = runtime.facts()
    try:
        facts["live"] = runtime.live()
    except GpuError as error:
        facts["message"] = str(error)
    try:
        facts["configured"] = runtime.configured()
    except GpuError as error:
        facts["message"] = str(error)
    return facts


def has_handler(found: Handlers | None, handler: str = HANDLER, default: bool = False, cdi: bool = False) -> bool:
    if found is None or handler not in found["handlers"]:
        return False
    return (not default or found["default"] == handler) and (not cdi or bool(found["cdi"]))


def differing_cgroup_drivers(found: Handlers | None, handler: str) -> tuple[str, str] | None:
    """The handler's and the default handler's, if they differ. kubelet lays out cgroups for the default one."""
    if found is None:
        return None
    drivers = found.get("cgroup_drivers", {})
    own, usual = drivers.get(handler), drivers.get(found["default"] or "")
    return (own, usual) if own and usual and own != usual else None
