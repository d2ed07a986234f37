"""What the inventory asks of a node's driver."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import choice, optional_choice, whole_number, word
from .._nvidia.driver_catalogue import SOURCES
from .setting_types import HostSettings

WHOLE_VERSION = re.compile(r"[0-9]{3}(\.[0-9]+)+")

Value = TypeVar("Value")

EVERY_GPU = -1
COMPUTE_MODES = ("default", "exclusive-process", "prohibited")


class DriverIntent(NamedTuple):
    source: str | None
    branch: str | None
    version: str | None
    modules: str | None
    adopt: bool
    fabric_manager: bool
    unattended_kernels: bool
    certificate: str | None  # the digest of the site's. Its key is read only by the step that installs it.
    module_options: Mapping[str, str]
    compute_modes: Mapping[int, str]  # by GPU index, or EVERY_GPU
    power_limits: Mapping[int, int]


def parse_driver(settings: HostSettings, certificate: str | None) -> DriverIntent:
    branch, version = settings["nvidia_driver_branch"], settings["nvidia_driver_version"]
    if WHOLE_VERSION.fullmatch(word(branch)) and word(branch)[3:].strip(".0"):
        raise GpuError(
            f"nvidia_driver_branch is {branch!r:.60}, which is a version. "
            f"Set it to {word(branch)[:3]}, or give nvidia_driver_version in quotes."
        )
    if branch is not None:
        branch = str(whole_number(word(branch).removeprefix("r"), "nvidia_driver_branch", 300, 999))
    if version is not None:
        version = word(version).removeprefix("v")
        if not re.fullmatch(r"[3-9]\d\d(\.\d+){1,2}", version, re.ASCII):
            raise GpuError(
                f"nvidia_driver_version is {version!r:.60}. Write it like 580.105.08, or set nvidia_driver_branch."
            )
        if branch not in (None, version[:3]):
            raise GpuError(f"nvidia_driver_version {version} is not of nvidia_driver_branch {branch}. Keep one.")
    return DriverIntent(
        source=optional_choice(settings["nvidia_driver_source"], "nvidia_driver_source", tuple(SOURCES)),
        branch=version[:3] if version else branch,
        version=version,
        modules=optional_choice(settings["nvidia_driver_modules"], "nvidia_driver_modules", ("open", "proprietary")),
        adopt=settings["nvidia_driver_adopt"],
        fabric_manager=settings["nvidia_driver_fabric_manager"],
        unattended_kernels=settings["nvidia_driver_unattended_kernels"],
        certificate=certificate,
        module_options=_module_options(settings["nvidia_driver_module_options"]),
        compute_modes=_per_gpu(settings["nvidia_driver_compute_mode"], "nvidia_driver_compute_mode", _compute_mode),
        power_limits=_per_gpu(settings["nvidia_driver_power_limit"], "nvidia_driver_power_limit", _watts),
    )


def _module_options(given: Mapping[Any, Any]) -> dict[str, str]:
    options = {}
    for name, value in given.items():
        text = str(int(value) if isinstance(value, bool) else value).strip()
        if not re.fullmatch(r"NVreg_\w+", str(name), re.ASCII) or not re.fullmatch(r"[\w.,:;=/+-]+", text, re.ASCII):
            raise GpuError(
                f"nvidia_driver_module_options has {name!r:.60}: {value!r:.60}. "
                "Write it like NVreg_EnableGpuFirmware: 0, with no spaces or quotes in the value."
            )
        options[name] = text
    return options


def _per_gpu(given: object, name: str, read: Callable[[object, str], Value]) -> dict[int, Value]:
    if not isinstance(given, Mapping):
        return {} if given is None else {EVERY_GPU: read(given, name)}
    return {
        whole_number(index, f"A GPU index in {name}", 0, 63): read(value, f"{name}[{index}]")
        for index, value in given.items()
    }


def _compute_mode(value: object, name: str) -> str:
    return choice(value, name, COMPUTE_MODES)


def _watts(value: object, name: str) -> int:
    return whole_number(word(value).removesuffix("w").strip(), name, 1, 5000)
