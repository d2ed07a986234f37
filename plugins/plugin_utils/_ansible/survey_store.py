"""The surveys of a run, kept in its temporary folder.

Ansible copies a registered value for every task and host that reads it, and a survey has hundreds of fields. So the
roles register only what their tasks read, and the actions find the whole here.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]

from .._hostplan.survey import Survey

FOLDER = Path(DEFAULT_LOCAL_TMP) / "gpufleet-surveys"


def store(survey: Survey) -> None:
    FOLDER.mkdir(exist_ok=True)
    _path(survey["host"]).write_text(json.dumps(survey))


def stored(host: str) -> Survey | None:
    path = _path(host)
    return json.loads(path.read_text()) if path.exists() else None


def brief(survey: Survey) -> dict[str, Any]:
    """The fields that the roles' tasks read."""
    if survey["kind"] == "without-ssh":
        return {"kind": survey["kind"]}
    if survey["kind"] != "surveyed":
        return {"kind": survey["kind"], "reason": survey["reason"]}
    facts, driver = survey["facts"], survey["facts"]["driver"]
    return {
        "kind": survey["kind"],
        "steps": survey["steps"],
        "work": survey["work"] if survey["steps"] else {part: {"steps": {}} for part in survey["work"]},
        "needs_idle_gpus": survey["needs_idle_gpus"],
        "allow_disruption": survey["allow_disruption"],
        "is_controller": survey["is_controller"],
        "drain": survey["drain"],
        "hooks": survey["hooks"],
        "reboot_timeout": survey["reboot_timeout"],
        "remove_packages": survey["remove_packages"],
        "facts": {
            "driver": {
                "has_persistence_daemon": driver["has_persistence_daemon"],
                "loaded_modules": driver["loaded_modules"],
            },
            "fabric": {"is_running": facts["fabric"]["is_running"]},
            "system": {"package_manager": facts["system"]["package_manager"]},
        },
    }


def _path(host: str) -> Path:
    return FOLDER / f"{quote(host, safe='')}.json"
