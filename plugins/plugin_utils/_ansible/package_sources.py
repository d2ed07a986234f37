"""Calling the modules that need the repositories' addresses, which may hold passwords."""

from __future__ import annotations

from collections.abc import Sequence

from ansible.utils.display import Display

from ...module_utils._base.record import NodeRecord
from ...module_utils._packages.job import PackageJob
from ...module_utils._packages.repositories import Repository
from .._hostplan.patch_plan import upgrade_job
from .action import HostAction, TaskArgs, TaskResult


def ask_for_upgrade(action: HostAction, facts: NodeRecord, state: str) -> TaskResult:
    module = "gpufleet.cluster.package_upgrade"
    return action.ask_node(module, state=state, job=upgrade_job(facts), proxies=proxies_of(action))


def install_packages(action: HostAction, part: str, job: PackageJob, probe: bool) -> TaskResult:
    """With `probe`, the node's package manager only simulates. Either way a set that does not resolve raises."""
    addresses = _addresses(action, job["repositories"])
    done = action.ask_node("gpufleet.cluster.package_install", part=part, job=job, probe=probe, **addresses)
    for note in done.get("notes", ()):
        Display().warning(f"{action.variables['inventory_hostname']}: {note}")
    return done


def proxies_of(action: HostAction) -> dict[str, str]:
    proxy, exceptions = action.settings["gpu_proxy"], action.settings["gpu_no_proxy"]
    return {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": exceptions or ""} if proxy else {}


def _addresses(action: HostAction, planned: Sequence[TaskArgs]) -> TaskArgs:
    return {
        "resolved": [Repository(**fields).resolved(action.settings)._asdict() for fields in planned],
        "proxies": proxies_of(action),
    }
