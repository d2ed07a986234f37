"""The plugin's config file, read as leniently and as strictly as the real one is."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from . import Refused


@dataclass
class Config:
    strategy: str = "none"
    method: str = "none"
    shares: list[tuple[str, int]] = field(default_factory=list)
    rename: bool = False
    one_only: bool = False
    list_strategies: list[str] = field(default_factory=list)
    passes_devices: bool = False

    def shares_of(self, resource: str) -> list[int]:
        return [replicas for name, replicas in self.shares if name == resource]


def load() -> Config:
    path = os.environ.get("CONFIG_FILE")
    return parse(yaml.safe_load(Path(path).read_text()) if path else None, os.environ)


def parse(document: dict[str, Any] | None, environment: Mapping[str, str]) -> Config:
    top = _folded(document)
    if top.get("version", "v1") != "v1":
        raise Refused(f"unknown version: {top['version']}")
    flags, sharing = _folded(top.get("flags")), _folded(top.get("sharing"))
    plugin = _folded(flags.get("plugin"))
    listed = environment.get("DEVICE_LIST_STRATEGY") or plugin.get("deviceliststrategy") or "envvar"
    config = Config(
        strategy=environment.get("MIG_STRATEGY") or flags.get("migstrategy", "none"),
        list_strategies=listed.split(",") if isinstance(listed, str) else listed,
        passes_devices=bool(plugin.get("passdevicespecs")),
    )
    if config.strategy not in ("none", "single", "mixed"):
        raise Refused(f"unknown MIG strategy: {config.strategy}")
    for key, method in (("timeslicing", "time-slicing"), ("mps", "mps")):
        if key in sharing:
            block = sharing[key]
            if not block.get("resources"):
                raise Refused("no resources specified")
            config.method, config.shares = method, [_share(entry) for entry in block["resources"]]
            config.rename = block.get("renameByDefault", False)
            config.one_only = block.get("failRequestsGreaterThanOne", method == "mps")
    return config


def _folded(mapping: dict[str, Any] | None) -> dict[str, Any]:
    return {key.lower(): value for key, value in (mapping or {}).items()}


def _share(entry: dict[str, Any]) -> tuple[str, int]:
    name = entry.get("name", "").removeprefix("nvidia.com/")
    if not re.fullmatch(r"[a-z0-9.-]+", name):
        raise Refused(f"incorrect format for resource name '{name}'")
    if not isinstance(entry.get("replicas"), int) or entry["replicas"] < 2:
        raise Refused("number of replicas must be >= 2")
    return name, entry["replicas"]
