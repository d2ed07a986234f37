"""The container toolkit on a node."""

from __future__ import annotations

import re

from .._base.record import ToolkitFacts
from .._base.system_facts import read_text
from .._packages.installed import Packages
from .programs import find_program

CONFIG = "/etc/nvidia-container-runtime/config.toml"
ACCEPTS_VARIABLE = "accept-nvidia-visible-devices-envvar-when-unprivileged"
ACCEPTS_MOUNTS = "accept-nvidia-visible-devices-as-volume-mounts"
LOW_LEVEL = "runtimes"
MODE = "mode"


def read_toolkit(packages: Packages) -> ToolkitFacts:
    pattern = rf"(?m)^\s*({ACCEPTS_VARIABLE}|{ACCEPTS_MOUNTS}|{LOW_LEVEL}|{MODE})\s*=\s*([^#\n]*[^#\s])"
    base = packages.get("nvidia-container-toolkit-base")
    return {
        "version": base["version"] if base else None,
        "runtime": find_program("nvidia-container-runtime"),
        "settings": {ACCEPTS_VARIABLE: "true", ACCEPTS_MOUNTS: "false", **dict(re.findall(pattern, read_text(CONFIG)))},
    }


def accepts_variable(toolkit: ToolkitFacts) -> bool:
    """Whether any container may name its cards in NVIDIA_VISIBLE_DEVICES."""
    return toolkit["settings"][ACCEPTS_VARIABLE] != "false"


def accepts_mounts(toolkit: ToolkitFacts) -> bool:
    return toolkit["settings"][ACCEPTS_MOUNTS] == "true"
