"""Calling the module package_repositories."""

from __future__ import annotations

from ...module_utils._packages.repositories import Repository
from .action import HostAction, TaskArgs, TaskResult


def add_repositories(action: HostAction, planned: list[TaskArgs], probe: bool) -> TaskResult:
    proxy, exceptions = action.settings["gpu_proxy"], action.settings["gpu_no_proxy"]
    return action.ask_node(
        "gpufleet.cluster.package_repositories",
        planned=planned,
        resolved=[Repository(**each).resolved(action.settings) for each in planned],
        proxies={"http_proxy": proxy, "https_proxy": proxy, "no_proxy": exceptions or ""} if proxy else {},
        probe=probe,
    )
