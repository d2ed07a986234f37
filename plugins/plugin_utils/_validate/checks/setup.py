"""Faults of what is set up around the driver: the next boot, the fabric, the toolkit and the runtime."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....module_utils._base.record import NodeRecord, RuntimeFacts, ToolkitFacts
from ....module_utils._packages.versions import upstream_version, version_order
from ....module_utils._runtime.facts import differing_cgroup_drivers, has_handler
from ....module_utils._runtime.runtimes import CONTAINERD, HANDLER
from ..._hostplan.driver_packages import next_kernel_lacks_module
from ..advice import RUN_SITE
from ..finding import Finding
from .fabric import fabric_findings

TOOLKIT_FLOOR = "1.19.1"  # fixes CVE-2026-24260


class HostScope(NamedTuple):
    """The parts that a node must have on the host itself."""

    runtime: bool = True
    toolkit: bool = True  # where a pod brings the toolkit, one may bring the driver too


WHOLE_HOST = HostScope()
HARDWARE_ONLY = HostScope(runtime=False, toolkit=False)  # new hardware is accepted before it has a container runtime


def setup_findings(record: NodeRecord, scope: HostScope = WHOLE_HOST) -> Iterator[Finding]:
    if scope.toolkit and "platform" in record:
        yield from _next_boot_findings(record)
    yield from fabric_findings(record)
    if scope.toolkit and "toolkit" in record:
        yield from _toolkit_findings(record["toolkit"])
    if scope.runtime and "runtime" in record:
        yield from _runtime_findings(record["runtime"])


def _next_boot_findings(record: NodeRecord) -> Iterator[Finding]:
    if lack := next_kernel_lacks_module(record):
        message = f"the kernel {record['system']['next_kernel']}, which will boot next, has {lack}"
        advice = (
            "Run site.yml before the next reboot or, for a driver from elsewhere, build its modules for that kernel."
        )
        yield Finding("driver.lost-at-boot", message, advice, severity="warning")


def _toolkit_findings(toolkit: ToolkitFacts) -> Iterator[Finding]:
    if not toolkit["runtime"]:
        yield Finding("toolkit.missing", "nvidia-container-runtime is not installed", RUN_SITE, "installed", "absent")
    version = upstream_version(toolkit.get("version") or TOOLKIT_FLOOR)
    if version_order(version) < version_order(TOOLKIT_FLOOR):
        message = f"toolkit {version} has known flaws that let a container reach the host"
        advice = f"Set nvidia_container_toolkit_version to {TOOLKIT_FLOOR} or later."
        yield Finding("toolkit.insecure", message, advice, TOOLKIT_FLOOR, version, "warning")


def _runtime_findings(runtime: RuntimeFacts) -> Iterator[Finding]:
    name, handler = runtime.get("name", CONTAINERD.name), runtime.get("handler", HANDLER)
    if runtime["live"] is None or runtime["configured"] is None:
        advice = (
            f"Read `journalctl -u {runtime.get('units', CONTAINERD.units)[0]}` on the node."
            if name
            else "Install containerd."
        )
        yield Finding("runtime.broken", runtime["message"], advice, "working", "broken")
    elif not has_handler(runtime["live"], handler):
        message = f"the running {name} has no {handler} handler"
        yield Finding("runtime.no-handler", message, RUN_SITE, handler, runtime["live"]["handlers"])
    elif not has_handler(runtime["configured"], handler):
        message = f"{name}'s config has no {handler} handler, so the next restart loses it"
        yield Finding("runtime.handler-not-saved", message, RUN_SITE, handler, runtime["configured"]["handlers"])
    elif drivers := differing_cgroup_drivers(runtime["live"], handler):
        message = f"{name}'s {handler} handler has the cgroup driver {drivers[0]}, and its default one {drivers[1]}"
        yield Finding("runtime.cgroup-driver-differs", message, RUN_SITE, drivers[1], drivers[0])
