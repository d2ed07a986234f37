"""The work that each part of a node needs. The roles' tasks read it, so it is plain JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Generic, Literal, TypedDict, TypeVar

from ...module_utils._base.record import NodeRecord
from ...module_utils._base.system_facts import digest
from ...module_utils._mig.solver import Layout
from .package_plan import PackageJob

Part = Literal["driver", "toolkit", "mig", "rdma", "plugin"]
PARTS: tuple[Part, ...] = ("driver", "toolkit", "mig", "rdma", "plugin")

# In the order in which they run.
DriverStep = Literal[
    "enrol", "key", "files", "install", "hold", "load", "reload", "reboot", "persistence", "fabric", "settings"
]
ToolkitStep = Literal["install", "hold", "isolation", "low-level", "device-files", "smi-link", "configure", "restart"]
MigStep = Literal["layout", "files", "enable", "forget"]
RdmaStep = Literal["install", "files", "load", "soft-roce", "memlock", "subnet-manager"]

ACTIVATIONS: set[DriverStep] = {"load", "reload", "reboot"}  # the steps that start the driver afresh

Step = TypeVar("Step")
Details = TypeVar("Details")


class Work(TypedDict, Generic[Step, Details]):
    steps: dict[Step, str]  # the id that the tasks test, and what the plan prints
    files: dict[str, str]  # the content of those that differ, by path
    details: Details  # the tasks' arguments; each is there when a step needs it
    disrupts: list[str]  # the reasons that it needs consent, pods or no pods
    needs_idle_gpus: bool


class GpuSettingsJob(TypedDict):
    commands: list[list[str]]
    files: dict[str, str]
    links: dict[str, str]
    absent: list[str]


class DriverDetails(TypedDict, total=False):
    packages: PackageJob
    modules: str  # open or proprietary, where the collection chooses the driver
    load: list[str]
    reloads_systemd: bool
    initramfs_command: list[str] | None
    settings: GpuSettingsJob


class ToolkitDetails(TypedDict, total=False):
    packages: PackageJob
    config: str
    settings: dict[str, str]
    default_runtime: bool
    cdi: bool
    is_control_plane: bool
    link_command: list[str]
    links: dict[str, str]


class MigDetails(TypedDict, total=False):
    layouts: dict[str, Layout]
    has_cdi_unit: bool
    remove: list[str]
    links: dict[str, str]


class RdmaDetails(TypedDict, total=False):
    packages: PackageJob
    load: list[str]
    links: dict[str, str]
    soft_roce_command: list[str]


DriverWork = Work[DriverStep, DriverDetails]
ToolkitWork = Work[ToolkitStep, ToolkitDetails]
MigWork = Work[MigStep, MigDetails]
RdmaWork = Work[RdmaStep, RdmaDetails]


class HostWork(TypedDict):
    driver: DriverWork
    toolkit: ToolkitWork
    mig: MigWork
    rdma: RdmaWork


def works_of(work: HostWork) -> list[Work[Any, Any]]:
    return [work["driver"], work["toolkit"], work["mig"], work["rdma"]]


def no_work() -> Work[Any, Any]:
    return {"steps": {}, "files": {}, "details": {}, "disrupts": [], "needs_idle_gpus": False}


def want_files(
    work: DriverWork | MigWork | RdmaWork, facts: NodeRecord, files: Mapping[str, str], description: str
) -> None:
    work["files"] = {path: text for path, text in files.items() if facts["files"].get(path) != digest(text)}
    if work["files"]:
        work["steps"]["files"] = description
