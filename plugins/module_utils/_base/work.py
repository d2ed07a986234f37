"""The work that one part of a node needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .system_facts import digest

Facts = Mapping[str, Any]

RECORDS = "/var/lib/gpufleet"  # what was done to a node, for uninstall.yml
HEADER = "# Managed by gpufleet.cluster (format 1)\n"


@dataclass
class Work:
    steps: dict[str, str] = field(default_factory=dict)  # id that the tasks test: what the plan prints
    files: dict[str, str] = field(default_factory=dict)  # path: content, of those that differ
    details: dict[str, Any] = field(default_factory=dict)  # arguments for the tasks
    disrupts: list[str] = field(default_factory=list)  # the reasons that it needs consent, pods or no pods
    needs_idle_gpus: bool = False

    def want_files(self, facts: Facts, files: Mapping[str, str], description: str) -> None:
        self.files = {path: text for path, text in files.items() if facts["files"].get(path) != digest(text)}
        if self.files:
            self.steps["files"] = description
