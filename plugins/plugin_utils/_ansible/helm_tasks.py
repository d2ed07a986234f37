"""Make the changes that go through the API, and prepare those that are Helm's for the tasks that follow."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from .._cluster.helm_source import chart_source, helm_program
from .._cluster.installation import Change
from .._intent.setting_types import ClusterSettings
from .action import TaskResult, private_file


def make_changes(
    changes: Sequence[Change], settings: ClusterSettings, kubeconfig: str | None, check_mode: bool
) -> TaskResult:
    result: TaskResult = {"changed": bool(changes), "changes": [change.title for change in changes], "releases": []}
    if check_mode:
        return result
    for change in changes:
        if change.make:
            change.make()
    if releases := [change for change in changes if change.release]:
        program = helm_program(settings)
        result["download"] = program["download"]
        result["releases"] = [
            # Values and addresses may hold credentials, so they travel in a file and not in the result.
            {
                "name": change.release,
                "arguments": private_file(json.dumps(_arguments(change, settings, kubeconfig, program))),
            }
            for change in releases
        ]
    return result


def _arguments(
    change: Change, settings: ClusterSettings, kubeconfig: str | None, program: dict[str, Any]
) -> dict[str, Any]:
    """For kubernetes.core.helm."""
    arguments = {
        "release_namespace": settings["nvidia_device_plugin_namespace"],
        "binary_path": program["path"],
        "kubeconfig": kubeconfig,
        "context": settings["gpu_kube_context"],
    }
    if change.values is not None:
        arguments |= {
            **chart_source(settings, change.role)[0],
            "values_files": [private_file(json.dumps(change.values))],
        }
        if program["force_conflicts"]:
            # Left to itself, Helm 4 applies a release from Helm 3 on the client, and then refuses the other flag.
            arguments |= {"force_conflicts": True, "server_side": "true"}
    return {key: value for key, value in arguments.items() if value is not None}
